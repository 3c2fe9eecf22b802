"""What a round asks of the trainer, as the run folder keeps it. It names no path of any machine."""

from dataclasses import dataclass

from ..traces.folder import RunFolder
from ..traces.records import Role
from .plan import Course, Method, Training


@dataclass(frozen=True, slots=True)
class Order:
    """Train the adapter of version `start` on the logs of `rounds`, whose last names the result."""

    role: Role
    method: Method
    base: str
    rounds: tuple[int, ...]
    start: int | None
    settings: Training
    seed: int
    thinking: bool

    def course(self, folder: RunFolder) -> Course:
        logs = folder.lessons if self.method == "sft" else folder.groups
        return Course(
            self.role,
            self.method,
            self.base,
            tuple(logs(self.role, round).resolve() for round in self.rounds),
            self.settings,
            None if self.start is None else folder.adapter(self.role, self.start).resolve(),
            folder.adapter(self.role, self.rounds[-1]).resolve(),
            self.seed,
            self.thinking,
        )

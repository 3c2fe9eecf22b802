"""What a seat has to go on when it decides, and whether that fits its prompt."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..envs.table import Traits
from ..llm.metered import FEWEST_CHARACTERS
from ..skillbank.skill import PlanStep, Skill
from ..traces.errors import RunStoppedError
from ..traces.records import Step, View


@dataclass(frozen=True, slots=True)
class Situation:
    """What a seat has to go on, and the `budget` of tokens to say it in.

    `skill` is the active skill, `step` the plan step that is due, and `advice` the other skills
    to show. `turn` counts the moves of all seats so far. A state that does not fit the budget is
    an error, unless `may_clip` is set. With `lean`, a brief prompt has the state only where the
    plan leaves a choice, and leaves out a text world's earlier turns.
    """

    game: Traits
    view: View
    budget: int
    recent: Sequence[Step] = ()
    notes: Sequence[str] = ()
    skill: Skill | None = None
    step: PlanStep | None = None
    intention: str | None = None
    may_clip: bool = False
    advice: Sequence[Skill] = ()
    guard: bool = False
    turn: int = 0
    lean: bool = False

    def must_clip(self, excess: int) -> bool:
        """Whether there are `excess` characters. Unless that is allowed, it stops the run."""
        if excess > 0 and not self.may_clip:
            needed = self.budget + math.ceil(excess / FEWEST_CHARACTERS)
            raise RunStoppedError(
                f"A turn of {self.game.name} may need {needed:,} tokens, and max_prompt_tokens is "
                f"{self.budget:,}. Raise --max-prompt-tokens, or pass --clip-prompts to play "
                "without the middle of the state."
            )
        return excess > 0

"""The paper's figures, and when they may stand beside ours."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files

from ..graphs.config import Settings
from ..graphs.presets import has_the_papers_opponents

_TABLE = tomllib.loads(files(__package__).joinpath("paper.toml").read_text("utf-8"))


@dataclass(frozen=True, slots=True)
class Quoted:
    """A row of the paper's, which we did not measure."""

    agent: str
    mean: float
    ci95: tuple[float, float]


def quoted(settings: Settings, seats: int) -> tuple[Quoted, ...]:
    """None unless the agent was told no more than the paper's, and faced the same game."""
    opposed = seats == 1 or has_the_papers_opponents(settings.model_dump(mode="json"))
    if settings.facts != "paper" or settings.options or not opposed:
        return ()
    return tuple(
        Quoted(agent, mean, (round(mean - half, 3), round(mean + half, 3)))
        for agent, (mean, half) in _TABLE.get(settings.game, {}).items()
    )

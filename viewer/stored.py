"""The parts of a folder's stored records that the overview shows.

The full records live beside LangGraph and the models' clients, which take longer to import than
the overview takes to show. These read the same files, and pass over the other keys.
"""

from dataclasses import dataclass, field
from typing import Literal

from ..traces.statistics import Estimate
from ..training.plan import AdapterReport

Interval = tuple[float | None, float | None]


@dataclass(frozen=True, slots=True)
class Gate:
    confidence: float


@dataclass(frozen=True, slots=True)
class Settings:
    game: str
    agent: str
    model: str
    guard: str
    facts: str
    rounds: int | None = None
    arm: tuple[str, ...] = ()
    mining: Gate | None = None


@dataclass(frozen=True, slots=True)
class Manifest:
    command: Literal["evolve", "eval", "ablate"]
    games: tuple[Settings, ...]


@dataclass(frozen=True, slots=True)
class Round:
    round: int
    validation: Estimate
    scores: dict[int, float]
    change: Estimate | None
    kept: bool
    bank: int
    training: tuple[AdapterReport, ...] = ()


@dataclass(frozen=True, slots=True)
class Quoted:
    agent: str
    mean: float
    ci95: Interval


@dataclass(frozen=True, slots=True)
class Result:
    game: str
    agent: str
    episodes: int
    failed: int
    mean: float
    ci95: Interval
    scores: tuple[float, ...]
    seeds: tuple[int, ...]
    invalid_replies: int
    model_share: float
    model: str | None
    guard: bool | None
    in_sample: bool
    batch: str = ""
    quoted: tuple[Quoted, ...] = ()
    breakdown: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    conditions: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()
    baselines: tuple["Result", ...] = ()


@dataclass(frozen=True, slots=True)
class Difference:
    first: str
    second: str
    difference: float
    ci95: Interval
    pairs: int


@dataclass(frozen=True, slots=True)
class Results:
    """Of any command. `rounds` are those that had finished when the tests were played."""

    results: tuple[Result, ...]
    rounds: tuple[Round, ...] = ()
    differences: tuple[Difference, ...] = ()
    added: dict[str, Difference] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    stopped_early: str | None = None

    @property
    def rows(self) -> list[Result]:
        return [row for result in self.results for row in (*result.baselines, result)]

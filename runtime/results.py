"""Results. A failed episode is counted and never scored, and no figure goes without its n."""

from dataclasses import dataclass, field

from ..traces.folder import RunFolder
from ..traces.records import Facts, Role
from ..traces.statistics import Estimate
from .reports import Manifest, RoundReport


@dataclass(frozen=True, slots=True)
class Quoted:
    """A row of the paper's, which we did not measure."""

    agent: str
    mean: float
    ci95: tuple[float, float]


@dataclass(frozen=True, slots=True)
class Versions:
    """Of all that a score depends on. A user's code, a bank and adapters go by a digest."""

    game: str
    agent: str | None
    prompts: int | None
    bank: str | None
    adapters: str | None
    cosplay: str


@dataclass(frozen=True, slots=True)
class Result:
    """One agent on one game's test seeds.

    `model_share` is the share of decisions that a model made, as opposed to the guard or chance.
    `breakdown` splits the score by such facts as role. A game with few starts is `in_sample`.
    Under the `paper` preset, `departures` lists what differs from the paper's setting.
    `tokens` are the agent's own, and `seconds` is the sum over episodes, which may have overlapped.
    `arm` says what the agent learned without. `batch` is the folder that holds its episodes.
    `mean_with_failed` is how low and high the mean could be, had the `failed_seeds` finished.
    `conditions` says in sentences what a reader needs beside the figures, and `caveats` what
    else may have moved the mean.
    """

    game: str
    agent: str
    episodes: int
    failed: int
    mean: float
    ci95: tuple[float | None, float | None]
    scores: tuple[float, ...]
    seeds: tuple[int, ...]
    invalid_replies: int
    model_share: float
    model: str | None
    guard: bool | None
    style: str | None
    facts: str
    opponent: str | None
    opponent_invalid_replies: int
    bank_version: int | None
    adapters: tuple[str, ...]
    in_sample: bool
    options: Facts
    versions: Versions
    tokens: int
    seconds: float = field(compare=False)
    arm: tuple[str, ...] = ()
    quoted: tuple[Quoted, ...] = ()
    breakdown: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    other_models: dict[Role, str] = field(default_factory=dict)
    departures: tuple[str, ...] = ()
    baselines: tuple["Result", ...] = ()
    conditions: tuple[str, ...] = field(default=(), compare=False)
    batch: str = field(default="", compare=False)
    win_or_lose: bool = False
    failed_seeds: tuple[int, ...] = ()
    mean_with_failed: tuple[float, float] | None = None
    clipped_prompts: int = 0
    caveats: tuple[str, ...] = ()

    def by_seed(self) -> dict[int, float]:
        return dict(zip(self.seeds, self.scores, strict=True))


@dataclass(frozen=True, slots=True)
class Difference:
    """`second` minus `first`, paired by seed."""

    first: str
    second: str
    difference: float
    ci95: tuple[float | None, float | None]
    pairs: int


@dataclass(frozen=True, slots=True)
class Results:
    """Reads the `results.json` of any command. `rounds` had finished when the tests were played."""

    results: tuple[Result, ...] = ()
    rounds: tuple[RoundReport, ...] = ()
    differences: tuple[Difference, ...] = ()
    added: dict[str, Difference] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    stopped_early: str | None = None

    @property
    def rows(self) -> list[Result]:
        return [row for result in self.results for row in (*result.baselines, result)]

    def is_final(self, folder: RunFolder, manifest: Manifest) -> bool:
        """Whether the run has neither gone on since these tests, nor been given more rounds."""
        if folder.report(len(self.rounds), "round").exists():
            return False
        if manifest.command != "evolve" or self.stopped_early:
            return True
        return len(self.rounds) > int(manifest.games[0].get("rounds") or 0)

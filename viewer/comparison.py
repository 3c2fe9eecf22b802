"""The paired difference between two folders: the second less the first, seed by seed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from ..traces.errors import InputError
from ..traces.statistics import Estimate, paired_gap
from .folder import Folder
from .history import History
from .scores import scores
from .summary import Summary, summarise

# These are recorded as hashes, which would tell a reader nothing.
_VERSIONED = {
    "versions.agent": "the agent's code",
    "versions.bank": "the bank",
    "versions.adapters": "the adapters",
}


@dataclass(frozen=True, slots=True)
class Gap:
    """Between an agent of each folder, in those `batches`. `pairs` has the two scores by seed."""

    game: str
    on: str
    agents: tuple[str, str]
    batches: tuple[str, str]
    means: tuple[float, float]
    difference: Estimate
    pairs: dict[int, tuple[float, float]]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class Compared:
    """`refusal` says why there is no difference on test seeds."""

    gaps: list[Gap]
    refusal: str | None = None


def compared(first: Folder, second: Folder) -> Compared:
    summaries = summarise(first), summarise(second)
    if all(each.finished and each.command in ("eval", "evolve") for each in summaries):
        try:
            return Compared(list(_on_tests(first, second, summaries)))
        except InputError as error:
            return Compared([], str(error))
    try:
        return Compared([_so_far(first, second, summaries)])
    except InputError as error:
        return Compared([], str(error))


def _on_tests(first: Folder, second: Folder, summaries: Sequence[Summary]) -> Iterator[Gap]:
    """Give the figures that `cosplay compare` prints."""
    from ..evals.comparison import compare

    for found in compare(first.path, second.path).results:
        one, other = (next(r for r in s.headlines if r.game == found.game) for s in summaries)
        ours, theirs = one.by_seed(), other.by_seed()
        differs = (_VERSIONED.get(each.partition(":")[0], each) for each in found.differs)
        notes = [f"They differ in {'; '.join(differs) or 'nothing that is recorded'}."]
        if any(found.failed):
            notes.append(
                f"The first has {found.failed[0]} failed episodes and the second "
                f"{found.failed[1]}. The interval is widened for what those might have scored."
            )
        yield Gap(
            found.game,
            "test seeds",
            (one.agent, other.agent),
            (one.batch, other.batch),
            (found.first_mean, found.second_mean),
            Estimate(found.difference, *found.ci95, found.n[0]),
            {seed: (ours[seed], theirs[seed]) for seed in ours if seed in theirs},
            notes,
        )


def _so_far(first: Folder, second: Folder, summaries: Sequence[Summary]) -> Gap:
    """Two runs' latest validation, or two tasks' final tests."""
    for summary in summaries:
        if summary.command in ("ablate", "mine"):
            raise InputError(f"{summary.name} has no one agent to pair. Name an eval or a run.")
    if {summary.command for summary in summaries} not in ({"evolve"}, {"learn"}):
        raise InputError("Only two runs of one kind, or finished evals and runs, can be paired.")
    one, other = (summary.games[0] for summary in summaries)
    if (one.game, one.facts, one.options) != (other.game, other.facts, other.options):
        raise InputError("Their games, facts or options differ, so their scores cannot be paired.")
    is_task = summaries[0].command == "learn"
    batches = [
        next((b for b in each.batches if b.name in each.featured[-1:]), None) for each in summaries
    ]
    wanted = "test-" if is_task else "-validate"
    if not batches[0] or not batches[1] or not all(b and wanted in b.name for b in batches):
        raise InputError(f"Both need a {'final test' if is_task else 'validation'}. Wait for it.")
    ours, theirs = (
        {row.seed: row.score for row in scores(history, batch.name) if row.score is not None}
        for history, batch in ((History(first), batches[0]), (History(second), batches[1]))
    )
    if not (difference := paired_gap(ours, theirs)):
        raise InputError("They share no seed. Run both with the same seed.")
    pairs = {seed: (ours[seed], theirs[seed]) for seed in ours if seed in theirs}
    notes = [
        "Tasks are paired by their place in the list, which must be the same list in both runs."
        if is_task
        else "A run is unfinished. Validation steers a run, so this is not yet a test."
    ]
    if left_out := len({*batches[0].seeds, *batches[1].seeds}) - len(pairs):
        notes.append(f"{left_out} more failed on a side, or were played by only one.")
    return Gap(
        one.game,
        "test tasks" if is_task else "validation seeds",
        (batches[0].title, batches[1].title),
        (batches[0].name, batches[1].name),
        (fmean(a for a, _ in pairs.values()), fmean(b for _, b in pairs.values())),
        difference,
        pairs,
        notes,
    )

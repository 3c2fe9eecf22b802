"""The difference between two evals or runs, or between several training seeds of each."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import TypeAlias

from ..graphs.reports import Manifest
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.statistics import Estimate, estimate, paired, unpaired
from ..traces.storage import load
from .evolution import AFTER
from .results import Result

Folder: TypeAlias = str | os.PathLike[str]

# A score means something else when any of these differs.
_CONDITIONS = ("facts", "options", "opponent", "versions.game")
# These say what was measured. They may differ between the sides, and must not within one.
_TREATMENTS = ("agent", "model", "other_models", "guard", "style", "arm", "versions.prompts")
_LEARNED = ("versions.bank", "versions.adapters")


@dataclass(frozen=True, slots=True)
class Contrast:
    """Second minus first, on one game. The interval is across `n` seeds, or across runs.

    `unpaired` counts the episodes that failed, or that only one side played.
    """

    game: str
    first: float
    second: float
    difference: float
    ci95: tuple[float | None, float | None]
    across: str
    n: tuple[int, int]
    unpaired: int
    differs: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Comparison:
    """`left_out` has the games that only some of the folders have."""

    results: tuple[Contrast, ...]
    left_out: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Saved:
    results: tuple[Result, ...]


def compare(first: Folder | Sequence[Folder], second: Folder | Sequence[Folder]) -> Comparison:
    """Each side is the folder of an eval or of a finished run, or several such."""
    sides = [_side(each) for each in (first, second)]
    every = [games for side in sides for games in side.values()]
    shared = [game for game in every[0] if all(game in games for games in every)]
    if not shared:
        listing = "; ".join(f"{p} has {', '.join(g)}" for side in sides for p, g in side.items())
        raise InputError(f"No game is in all of them: {listing}. Evaluate each on the same game.")
    contrasts = (
        _contrast(*({p: g[game] for p, g in side.items()} for side in sides)) for game in shared
    )
    left_out = {game for games in every for game in games} - {*shared}
    return Comparison(tuple(contrasts), tuple(sorted(left_out)))


def gap(first: Sequence[dict[int, float]], second: Sequence[dict[int, float]]) -> Estimate | None:
    """From each run's scores by seed. None if the sides played nothing alike."""
    runs = [*first, *second]
    if len(runs) == 2:
        return estimate(gaps) if (gaps := paired(*runs)) else None
    if common := set.intersection(*map(set, runs)):
        return unpaired(
            *(_values([[run[s] for s in common] for run in side]) for side in (first, second))
        )
    # Each training seed has test seeds of its own, so pair the runs that share them.
    twins = [gaps for a in first for b in second if (gaps := paired(a, b))]
    if len(twins) == len(first) == len(second):
        return estimate([fmean(gaps) for gaps in twins])
    return unpaired(*(_values([list(run.values()) for run in side]) for side in (first, second)))


def _values(runs: Sequence[Sequence[float]]) -> Sequence[float]:
    """The runs' means. A lone run is as uncertain as its episodes."""
    return runs[0] if len(runs) == 1 else [fmean(run) for run in runs]


def _contrast(first: dict[Path, Result], second: dict[Path, Result]) -> Contrast:
    _require_alike([*first.items(), *second.items()], _CONDITIONS, "Evaluate them alike.")
    for side in (first, second):
        _require_alike(
            list(side.items()), _TREATMENTS, "The runs of one side may differ only in seed."
        )
    ours, theirs = ([result.by_seed() for result in side.values()] for side in (first, second))
    one, other = (next(iter(side.values())) for side in (first, second))
    if (found := gap(ours, theirs)) is None:
        raise InputError(f"They share no seed of {one.game}. Evaluate both with the same --seed.")
    unused = sum(result.failed for result in [*first.values(), *second.values()])
    sizes, single = (len(ours), len(theirs)), len(ours) == len(theirs) == 1
    start = fmean(fmean(run.values()) for run in ours)
    if single:
        start = fmean(ours[0][seed] for seed in ours[0].keys() & theirs[0].keys())
        unused, sizes = unused + one.episodes + other.episodes - 2 * found.n, (found.n, found.n)
    return Contrast(
        one.game,
        start,
        start + found.mean,
        found.mean,
        (found.low, found.high),
        "seeds" if single else "runs",
        sizes,
        unused,
        tuple(
            f"{key}: {a} and {b}" for key, a, b in _differences(one, other, _TREATMENTS + _LEARNED)
        ),
    )


def _require_alike(results: Sequence[tuple[Path, Result]], keys: Sequence[str], fix: str) -> None:
    (home, one), *others = results
    for path, other in others:
        for key, a, b in _differences(one, other, keys):
            raise InputError(f"In {one.game}, {key} is {a} in {home} and {b} in {path}. {fix}")


def _differences(
    one: Result, other: Result, keys: Sequence[str]
) -> Iterator[tuple[str, object, object]]:
    for key in keys:
        a, b = map(attrgetter(key), (one, other))
        if a != b:
            yield (
                key,
                a or ("off" if a is False else "none"),
                b or ("off" if b is False else "none"),
            )


def _side(folders: Folder | Sequence[Folder]) -> dict[Path, dict[str, Result]]:
    """By folder and game, the agent's own result."""
    paths = [
        Path(each) for each in ([folders] if isinstance(folders, str | os.PathLike) else folders)
    ]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Give each side one or more folders, and none of them twice.")
    return {path: _results(path) for path in paths}


def _results(path: Path) -> dict[str, Result]:
    folder = RunFolder(path)
    if not folder.results.is_file() or not folder.manifest.is_file():
        raise InputError(
            f"{path} has no results. Name the folder of an eval or run that has finished."
        )
    command, results = load(folder.manifest, Manifest).command, load(folder.results, _Saved).results
    if command == "ablate":
        raise InputError(f"{path} is an ablation, which has many agents. Name an eval or a run.")
    if command == "evolve":
        named = {result.agent: result for result in results}
        results = (named.get(AFTER) or named["follower"],)
    return {result.game: result for result in results}

"""The difference between two evals or runs, or between several training seeds of each."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import TypeAlias

from ..graphs.manifest import Manifest
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.statistics import Estimate, crossed_gap, estimate, paired, paired_gap, unpaired_gap
from ..traces.storage import load
from .evolution import AFTER
from .results import Result

Folder: TypeAlias = str | os.PathLike[str]
Scores: TypeAlias = dict[int, float]

# A score means something else when any of these differs.
_CONDITIONS = ("facts", "options", "opponent", "versions.game")
# These say what was measured. They may differ between the sides, and must not within one.
_TREATMENTS = (
    *("agent", "model", "other_models", "guard", "style", "arm"),
    *("versions.agent", "versions.prompts"),
)
_LEARNED = ("versions.bank", "versions.adapters")


@dataclass(frozen=True, slots=True)
class Contrast:
    """Second minus first, on one game. The interval is across `n` seeds, or across runs.

    `unpaired` counts the episodes that failed, or that only one side played.
    """

    game: str
    first_mean: float
    second_mean: float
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
    rounds: tuple[object, ...] = ()


def compare(first: Folder | Sequence[Folder], second: Folder | Sequence[Folder]) -> Comparison:
    """Each side is the folder of an eval or of a finished run, or several such."""
    sides = [_side(each) for each in (first, second)]
    if (sizes := sorted(map(len, sides)))[0] == 1 < sizes[1]:
        raise InputError("One run shows nothing of the luck of training. Give each side several.")
    if sizes[0] > 1 and set.intersection(*({path.resolve() for path in side} for side in sides)):
        raise InputError("A folder is on both sides. Give each side runs of its own.")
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


def gap(first: Sequence[Scores], second: Sequence[Scores]) -> Estimate | None:
    """From each run's scores, on the seeds that count. None if two lone runs share no seed."""
    if len(first) == len(second) == 1:
        return paired_gap(first[0], second[0])
    if seeds := _common_seeds([*first, *second]):
        return crossed_gap(*([[run[s] for s in seeds] for run in side] for side in (first, second)))
    # Each training seed has test seeds of its own, so pair the runs that share them.
    twins = [gaps for a in first for b in second if (gaps := paired(a, b))]
    if len(twins) == len(first) == len(second):
        return estimate([fmean(gaps) for gaps in twins])
    return unpaired_gap(_means(first), _means(second))


def _common_seeds(runs: Sequence[Scores]) -> list[int]:
    return sorted(set.intersection(*map(set, runs)))


def _means(runs: Sequence[Scores]) -> list[float]:
    return [fmean(run.values()) for run in runs]


def _counted(own: Sequence[Scores], others: Sequence[Scores]) -> list[Scores]:
    """A side's runs, with only the seeds on which they meet the other side, if they do."""
    common = _common_seeds([*own, *others])
    met = [common or [s for s in run if any(s in other for other in others)] or run for run in own]
    return [{seed: run[seed] for seed in seeds} for run, seeds in zip(own, met, strict=True)]


def _contrast(first: dict[Path, Result], second: dict[Path, Result]) -> Contrast:
    _require_alike([*first.items(), *second.items()], _CONDITIONS, "Evaluate them alike.")
    for side in (first, second):
        _require_alike([*side.items()], _TREATMENTS, "One side's runs may differ only in seed.")
    ours, theirs = ([result.by_seed() for result in side.values()] for side in (first, second))
    ours, theirs = _counted(ours, theirs), _counted(theirs, ours)
    one, other = (next(iter(side.values())) for side in (first, second))
    if (found := gap(ours, theirs)) is None:
        raise InputError(f"They share no seed of {one.game}. Evaluate both with the same --seed.")
    played = sum(result.episodes + result.failed for result in [*first.values(), *second.values()])
    differences = _differences(one, other, _TREATMENTS + _LEARNED)
    return Contrast(
        game=one.game,
        first_mean=fmean(_means(ours)),
        second_mean=fmean(_means(theirs)),
        difference=found.mean,
        ci95=(found.low, found.high),
        across="seeds" if len(ours) == 1 else "runs",
        n=(found.n, found.n) if len(ours) == 1 else (len(ours), len(theirs)),
        unpaired=played - sum(map(len, [*ours, *theirs])),
        differs=tuple(f"{key}: {a} and {b}" for key, a, b in differences),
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
            yield key, _shown(a), _shown(b)


def _shown(value: object) -> object:
    return ("on" if value else "off") if isinstance(value, bool) else value or "none"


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
    manifest, saved = load(folder.manifest, Manifest), load(folder.results, _Saved)
    command, results = manifest.command, saved.results
    if command == "ablate":
        raise InputError(f"{path} is an ablation, which has many agents. Name an eval or a run.")
    if command == "evolve":
        if len(saved.rounds) <= manifest.games[0]["rounds"]:
            raise InputError(f"{path} has gone on since it was tested. Resume it to its end.")
        named = {result.agent: result for result in results}
        results = (named.get(AFTER) or named["follower"],)
    return {result.game: result for result in results}

"""The difference between two evals or runs, or between several training seeds of each."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import TypeAlias

from ..runtime.reports import read_manifest
from ..runtime.results import Result, Results
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.seeds import seeds_for
from ..traces.storage import load
from .evolution import AFTER
from .gaps import counted, gap_between, means

Folder: TypeAlias = str | os.PathLike[str]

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

    `unpaired` counts the episodes that failed, or that only one side played. Where either side
    has `failed` episodes, the interval is widened to cover whatever those might have scored.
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
    failed: tuple[int, int] = (0, 0)


@dataclass(frozen=True, slots=True)
class Comparison:
    """`left_out` has the games that only some of the folders have."""

    results: tuple[Contrast, ...]
    left_out: tuple[str, ...]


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


def _contrast(first: dict[Path, Result], second: dict[Path, Result]) -> Contrast:
    _require_alike([*first.items(), *second.items()], _CONDITIONS, "Evaluate them alike.")
    for side in (first, second):
        _require_alike([*side.items()], _TREATMENTS, "One side's runs may differ only in seed.")
    ours, theirs = ([result.by_seed() for result in side.values()] for side in (first, second))
    ours, theirs = counted(ours, theirs), counted(theirs, ours)
    one, other = (next(iter(side.values())) for side in (first, second))
    if (found := gap_between([*first.values()], [*second.values()])) is None:
        raise InputError(f"They share no seed of {one.game}. Evaluate both with the same --seed.")
    played = sum(result.episodes + result.failed for result in [*first.values(), *second.values()])
    differences = _differences(one, other, _TREATMENTS + _LEARNED)
    return Contrast(
        game=one.game,
        first_mean=fmean(means(ours)),
        second_mean=fmean(means(theirs)),
        difference=found.mean,
        ci95=(found.low, found.high),
        across="seeds" if len(ours) == 1 else "runs",
        n=(found.n, found.n) if len(ours) == 1 else (len(ours), len(theirs)),
        unpaired=played - sum(map(len, [*ours, *theirs])),
        differs=tuple(f"{key}: {a} and {b}" for key, a, b in differences),
        failed=(sum(r.failed for r in first.values()), sum(r.failed for r in second.values())),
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
    paths = [Path(folders)] if isinstance(folders, str | os.PathLike) else [*map(Path, folders)]
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("Give each side one or more folders, and none of them twice.")
    return {path: _results(path) for path in paths}


def _results(path: Path) -> dict[str, Result]:
    folder = RunFolder(path)
    if not folder.results.is_file() or not folder.manifest.is_file():
        raise InputError(
            f"{path} has no results. Name the folder of an eval or run that has finished."
        )
    manifest = read_manifest(folder)
    if manifest.command == "ablate":
        raise InputError(f"{path} is an ablation, which has many agents. Name an eval or a run.")
    if manifest.command not in ("eval", "evolve"):
        raise InputError(f"{path} has no scores in a game. Name an eval, or a run of `evolve`.")
    saved = load(folder.results, Results)
    if not saved.is_final(folder, manifest):
        raise InputError(f"{path} has gone on since it was tested. Resume it to its end.")
    results, named = saved.results, {result.agent: result for result in saved.results}
    if manifest.command == "evolve":
        results = (named.get(AFTER) or named["follower"],)
    seeds = (seeds_for("test", game["seed"]) for game in manifest.games)
    return {r.game: _with_failed_seeds(r, s) for r, s in zip(results, seeds, strict=True)}


def _with_failed_seeds(result: Result, seeds: Sequence[int]) -> Result:
    """The first release stored only how many episodes had failed."""
    failed = set(seeds[: result.episodes + result.failed]).difference(result.seeds)
    return replace(result, failed_seeds=tuple(sorted(failed)) if result.failed else ())

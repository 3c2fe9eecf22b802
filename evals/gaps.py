"""The difference between results, with an interval that favours neither side's survivors."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import TypeAlias

from ..runtime.results import Difference, Result
from ..traces.statistics import Estimate, crossed_gap, estimate, paired, paired_gap, unpaired_gap

Scores: TypeAlias = dict[int, float]


def difference(first: Result, second: Result) -> Difference | None:
    """None if the two finished no seed in common."""
    if (found := gap_between([first], [second])) is None:
        return None
    return Difference(first.agent, second.agent, found.mean, (found.low, found.high), found.n)


def gap_between(first: Sequence[Result], second: Sequence[Result]) -> Estimate | None:
    """Second minus first, on the episodes that finished.

    The interval also covers the two extremes: that one side's failed episodes would have had the
    worst score and the other's the best, and the reverse.
    """
    every = [*first, *second]
    wins = any(result.win_or_lose for result in every)
    found = gap([r.by_seed() for r in first], [r.by_seed() for r in second], wins)
    if found is None or not any(result.failed_seeds for result in every):
        return found
    worst, best = extremes([score for result in every for score in result.scores], wins)
    cases = [
        gap(_filled(first, best), _filled(second, worst), wins),
        gap(_filled(first, worst), _filled(second, best), wins),
    ]
    ends = [end for case in (found, *cases) if case for end in (case.low, case.high)]
    if worst == best or None in ends:
        return replace(found, low=None, high=None)
    known = [end for end in ends if end is not None]
    return replace(found, low=min(known), high=max(known))


def extremes(scores: Sequence[float], win_or_lose: bool) -> tuple[float, float]:
    """The worst and the best that a failed episode is taken to have been able to score."""
    return (0, 1) if win_or_lose else (min(scores), max(scores))


def gap(
    first: Sequence[Scores], second: Sequence[Scores], win_or_lose: bool = False
) -> Estimate | None:
    """From each run's scores. None if two lone runs share no seed."""
    first, second = counted(first, second), counted(second, first)
    if len(first) == len(second) == 1:
        return paired_gap(first[0], second[0], win_or_lose)
    if seeds := _common_seeds([*first, *second]):
        return crossed_gap(*([[run[s] for s in seeds] for run in side] for side in (first, second)))
    # Each training seed has test seeds of its own, so pair the runs that share them.
    twins = [gaps for a in first for b in second if (gaps := paired(a, b))]
    if len(twins) == len(first) == len(second):
        return estimate([fmean(gaps) for gaps in twins])
    return unpaired_gap(means(first), means(second))


def counted(own: Sequence[Scores], others: Sequence[Scores]) -> list[Scores]:
    """A side's runs, with only the seeds on which they meet the other side, if they do."""
    common = _common_seeds([*own, *others])
    met = [common or [s for s in run if any(s in other for other in others)] or run for run in own]
    return [{seed: run[seed] for seed in seeds} for run, seeds in zip(own, met, strict=True)]


def means(runs: Sequence[Scores]) -> list[float]:
    return [fmean(run.values()) for run in runs]


def _common_seeds(runs: Sequence[Scores]) -> list[int]:
    return sorted(set.intersection(*map(set, runs)))


def _filled(results: Sequence[Result], score: float) -> list[Scores]:
    return [result.by_seed() | dict.fromkeys(result.failed_seeds, score) for result in results]

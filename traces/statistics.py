"""Means with intervals. Every interval that cosplay reports or acts on comes from here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean of `n` values. Values that show no spread give no interval: its bounds are None."""

    mean: float
    low: float | None
    high: float | None
    n: int

    def above(self, value: float) -> bool:
        return self.low is not None and self.low > value

    def below(self, value: float) -> bool:
        return self.high is not None and self.high < value


def estimate(values: Sequence[float], confidence: float = 0.95) -> Estimate:
    """The mean, with Student's t interval."""
    from scipy.special import stdtrit

    mean, n = fmean(values), len(values)
    if math.isclose(min(values), max(values), rel_tol=_ROUNDING):
        return Estimate(mean, None, None, n)
    half = float(stdtrit(n - 1, (1 + confidence) / 2)) * stdev(values) / math.sqrt(n)
    return Estimate(mean, mean - half, mean + half, n)


def clearly_above(values: Sequence[float], level: float, confidence: float) -> bool:
    """For decisions, which cannot abstain: several equal values count as their common value."""
    found = estimate(values, confidence)
    return found.above(level) if found.low is not None else found.n > 1 and found.mean > level


def clearly_below(values: Sequence[float], level: float, confidence: float) -> bool:
    return clearly_above([-value for value in values], -level, confidence)


def estimate_score(scores: Sequence[float], win_or_lose: bool = False) -> Estimate:
    """The mean with its 95% interval: Wilson's if the game says that it is won or lost."""
    if len(scores) < 2 or not win_or_lose:
        return estimate(scores)
    from scipy.stats import binomtest

    interval = binomtest(int(sum(scores)), len(scores)).proportion_ci(method="wilson")
    return Estimate(fmean(scores), float(interval.low), float(interval.high), len(scores))


def share_by_group(groups: Sequence[Sequence[bool]]) -> Estimate | None:
    """The share that is true, with Wilson's 95% interval, where the values of a group go together.

    The values count for fewer, as far as the groups differ by more than chance. If all the values
    are equal, that cannot be told, and each group counts as one.
    """
    if not (groups := [group for group in groups if group]):
        return None
    count, z = sum(map(len, groups)), NormalDist().inv_cdf(0.975)
    share = sum(map(sum, groups)) / count
    spread = sum((sum(group) - share * len(group)) ** 2 for group in groups) / count**2
    spread *= len(groups) / max(len(groups) - 1, 1)
    n = min(share * (1 - share) / spread, count) if spread > _ROUNDING else len(groups)
    centre = (share + z**2 / (2 * n)) / (1 + z**2 / n)
    half = z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    return Estimate(share, max(round(centre - half, 6), 0), min(round(centre + half, 6), 1), count)


def paired_gap(
    first: Mapping[int, float], second: Mapping[int, float], win_or_lose: bool = False
) -> Estimate | None:
    """Second minus first, on the seeds that both have. For wins, by Bonett and Price's interval."""
    if not (gaps := paired(first, second)):
        return None
    if len(gaps) < 2 or not win_or_lose:
        return estimate(gaps)
    up, down = ((gaps.count(gap) + 1) / (len(gaps) + 2) for gap in (1, -1))
    half = NormalDist().inv_cdf(0.975) * math.sqrt((up + down - (up - down) ** 2) / (len(gaps) + 2))
    return Estimate(fmean(gaps), max(up - down - half, -1), min(up - down + half, 1), len(gaps))


def more_often_than(share: float, count: int, trials: int) -> bool:
    """Whether `count` in `trials` would come about less than once in 1,000 times at that share."""
    from scipy.special import bdtrc

    return count > share * trials and bool(bdtrc(count - 1, trials, share) < 0.001)


def unpaired_gap(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The second's mean minus the first's, with Welch's interval."""
    gap, n = fmean(second) - fmean(first), min(len(first), len(second))
    return _within(gap, [_error(first), _error(second)], n)


def crossed_gap(first: Sequence[Sequence[float]], second: Sequence[Sequence[float]]) -> Estimate:
    """Each side has a row for each run, and all have a column for each seed.

    Both the runs and the seeds are a sample, so the interval allows for the luck of both.
    """
    import numpy as np

    sides = np.array(first), np.array(second)
    errors = [_error(side.mean(axis=1).tolist()) for side in sides]
    by_seed = (sides[1].mean(axis=0) - sides[0].mean(axis=0)).tolist()
    if len(by_seed) > 1:
        # What is peculiar to one run on one seed is in the runs' errors already.
        counted = sum(
            float((side - side.mean(axis=0)).var(axis=1, ddof=1).sum())
            / ((len(side) - 1) * side.size)
            for side in sides
        )
        error, freedom = _error(by_seed)
        errors.append((max(error - counted, 0), freedom))
    return _within(fmean(by_seed), errors, min(map(len, sides)))


def _error(values: Sequence[float]) -> tuple[float, int]:
    """The variance of their mean, and its degrees of freedom."""
    return stdev(values) ** 2 / len(values), len(values) - 1


def _within(mean: float, errors: Sequence[tuple[float, int]], n: int) -> Estimate:
    """The 95% interval for a sum of independent errors, by Satterthwaite's rule."""
    from scipy.special import stdtrit

    total = sum(error for error, _ in errors)
    if math.sqrt(total) <= _ROUNDING * abs(mean):
        return Estimate(mean, None, None, n)
    freedom = total**2 / sum(error**2 / degrees for error, degrees in errors)
    half = float(stdtrit(freedom, 0.975)) * math.sqrt(total)
    return Estimate(mean, mean - half, mean + half, n)


def paired(first: Mapping[int, float], second: Mapping[int, float]) -> list[float]:
    """Second minus first, for each seed that both have a score on."""
    return [second[seed] - score for seed, score in first.items() if seed in second]


def cautious_gaps(old: Mapping[int, float], new: Mapping[int, float]) -> list[float]:
    """New minus old, where a seed that only the old finished counts as the worst score seen.

    Leaving such seeds out would favour a change that crashes wherever it is losing.
    """
    worst = min([*old.values(), *new.values()], default=0)
    return [new.get(seed, worst) - score for seed, score in old.items()]

"""Means with intervals. Every interval that cosplay reports or acts on comes from here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev


@dataclass(frozen=True, slots=True)
class Estimate:
    """A mean of `n` values. One value gives no interval, so its bounds are None."""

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
    if n < 2:
        return Estimate(mean, None, None, n)
    half = float(stdtrit(n - 1, (1 + confidence) / 2)) * stdev(values) / math.sqrt(n)
    return Estimate(mean, mean - half, mean + half, n)


def estimate_score(scores: Sequence[float]) -> Estimate:
    """The mean with its 95% interval: Wilson's when every score is a win or a loss."""
    if len(scores) < 2 or not set(scores) <= {0, 1}:
        return estimate(scores)
    from scipy.stats import binomtest

    interval = binomtest(int(sum(scores)), len(scores)).proportion_ci(method="wilson")
    return Estimate(fmean(scores), float(interval.low), float(interval.high), len(scores))


def unpaired(first: Sequence[float], second: Sequence[float]) -> Estimate:
    """The second's mean minus the first's, with Welch's 95% interval."""
    from scipy.special import stdtrit

    gap, n = fmean(second) - fmean(first), min(len(first), len(second))
    if n < 2:
        return Estimate(gap, None, None, n)
    errors = [(stdev(side) ** 2 / len(side), len(side) - 1) for side in (first, second)]
    total = sum(error for error, _ in errors)
    freedom = total**2 / sum(error**2 / degrees for error, degrees in errors) if total else 1
    half = float(stdtrit(freedom, 0.975)) * math.sqrt(total)
    return Estimate(gap, gap - half, gap + half, n)


def paired(first: Mapping[int, float], second: Mapping[int, float]) -> list[float]:
    """Second minus first, for each seed that both have a score on."""
    return [second[seed] - score for seed, score in first.items() if seed in second]

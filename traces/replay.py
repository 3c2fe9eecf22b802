"""The replay buffer: which past episodes stay in play, so that a bad patch erases no evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

FAILURE_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class Kept:
    """An episode in the run folder."""

    batch: str
    seed: int
    score: float


def refill(buffer: Sequence[Kept], arrivals: Sequence[Kept], capacity: int) -> tuple[Kept, ...]:
    """The best episodes so far and the latest poor ones, oldest first. Ties go to the newer."""
    everything = list(dict.fromkeys([*buffer, *arrivals]))
    if len(everything) <= capacity:
        return tuple(everything)
    newest_first = everything[::-1]
    failures = int(capacity * FAILURE_SHARE)
    best = sorted(newest_first, key=lambda kept: -kept.score)[: capacity - failures]
    rest = [kept for kept in newest_first if kept not in best]
    middle = median(kept.score for kept in rest)
    chosen = {*best, *[kept for kept in rest if kept.score <= middle][:failures]}
    return tuple(kept for kept in everything if kept in chosen)

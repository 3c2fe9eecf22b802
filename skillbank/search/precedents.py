"""What earlier trials of changes to one bank rule out, and which deserves another look."""

from collections import Counter
from collections.abc import Container, Sequence

from ...traces.statistics import clearly_above
from .gate import Trial

MOST_LOOKS, WORTH_ANOTHER_LOOK = 4, 0.8


def exhausted(trials: Sequence[Trial]) -> set[str]:
    """The conducts that were rejected, or have been tried too often."""
    looks = Counter(trial.new for trial in trials)
    return {t.new for t in trials if t.verdict == "rejected" or looks[t.new] >= MOST_LOOKS}


def most_hopeful(trials: Sequence[Trial], barred: Container[str]) -> Trial | None:
    """The undecided change that most deserves more evidence, if any leans the right way."""
    hopeful = [
        trial
        for trial in {trial.new: trial for trial in trials}.values()
        if trial.verdict == "undecided"
        and trial.new not in barred
        and clearly_above(trial.differences, 0, WORTH_ANOTHER_LOOK)
    ]
    return max(hopeful, key=lambda trial: trial.gain.mean, default=None)

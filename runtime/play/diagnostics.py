"""What a batch of episodes shows to be amiss, in words that end with the fix."""

import math
from dataclasses import dataclass, field

from ...agents.readability import UnusableRepliesError, likely_cause
from ...traces.errors import RunStoppedError
from ...traces.statistics import more_often_than
from ..progress import Progress
from .jobs import Outcome

UNREADABLE_ALARM = 0.2
LEARNING_FAILURES = 0.5
"""The share of a batch that may fail where its scores are only learned from, never reported."""
TRIAL_FAILURES = 0.9
_FEWEST_TO_STOP, _NEARLY_ALL = 3, 0.8


class EpisodesFailedError(RunStoppedError):
    """More of a batch failed than may."""


@dataclass(slots=True)
class BatchCheck:
    """Watches a batch of `size` episodes, of which the share `allowed` may fail."""

    name: str
    size: int
    allowed: float
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def errors(self) -> list[str]:
        return [outcome.error for outcome in self.outcomes if outcome.error]

    def stop_early(self) -> None:
        """Stop paying for episodes once nearly all of them fail."""
        failed, done = len(self.errors), len(self.outcomes)
        hopeless = failed > _NEARLY_ALL * done and more_often_than(self.allowed, failed, done)
        if hopeless and failed >= _FEWEST_TO_STOP and done < self.size:
            raise self._failure(f"{failed} of the first {done}")

    def finish(self, progress: Progress) -> None:
        """Stop if too many episodes failed. Warn of fewer, and of unreadable replies."""
        failed, outcomes = len(self.errors), self.outcomes
        if failed == self.size or failed / self.size > self.allowed:
            raise self._failure(f"{failed} of {self.size}")
        if failed:
            progress.warn(f"{failed} of {self.size} episodes failed: {self.errors[0]}")
        if faults := [fault for outcome in outcomes for fault in outcome.faults.items()]:
            moves = f"{sum(n for _, n in faults)} of {sum(o.decisions for o in outcomes)} moves"
            progress.warn(f"A sensor failed at {moves} in {self.name}, first {faults[0][0]}")
        invalid = sum(outcome.invalid_replies for outcome in outcomes)
        replies = sum(outcome.replies for outcome in outcomes)
        if invalid > UNREADABLE_ALARM * replies:
            cut_off = sum(outcome.cut_off_replies for outcome in outcomes)
            cause = likely_cause(cut_off, sum(o.empty_replies for o in outcomes), invalid)
            unreadable = f"{invalid} of {replies} replies in {self.name} were unreadable"
            if 2 * sum(o.fallbacks for o in outcomes) > sum(o.decisions for o in outcomes):
                raise UnusableRepliesError(f"{unreadable}, so most moves were random. {cause}")
            progress.warn(f"{unreadable}. {cause}")
        if invalid := sum(outcome.opponent_invalid_replies for outcome in outcomes):
            progress.warn(f"{invalid} of the opponents' replies in {self.name} were unreadable.")

    def _failure(self, how_many: str) -> EpisodesFailedError:
        failed, kept = len(self.errors), len(self.outcomes) - len(self.errors)
        fix = "Put that right, and run the command again"
        if kept and len(self.outcomes) == self.size:
            share = math.ceil(100 * failed / self.size) / 100
            fix += f", or allow failures with --max-failures {share:g}"
        saved = f"The {kept} that finished are saved" if kept else "No episode finished"
        return EpisodesFailedError(
            f"{how_many} episodes of {self.name} failed, even when tried again: "
            f"{self.errors[0].rstrip('.')}. {saved}, and there is no result yet. {fix}."
        )

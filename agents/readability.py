"""Stops a run whose model is mostly unreadable, since random moves would pass for its play."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..traces.errors import RunStoppedError
from ..traces.records import Call
from ..traces.statistics import more_often_than


class UnusableRepliesError(RunStoppedError):
    """The replies so far are worthless, so none of them is kept for a resumed run."""


@dataclass(slots=True)
class Readability:
    """Counts the questions that one model was asked in play, and those that it left unanswered."""

    asked: int = 0
    unanswered: int = 0

    def count(self, calls: Sequence[Call]) -> None:
        """Count one question, given the calls that tried it."""
        last = calls[-1]
        self.asked += 1
        self.unanswered += not last.readable
        if not last.readable and more_often_than(0.5, self.unanswered, self.asked):
            cause = likely_cause(last.cut_off, not last.reply and not last.cut_off, 1)
            raise UnusableRepliesError(
                f"A model's replies to {self.unanswered} of {self.asked} questions "
                f"were unreadable, so its score would be that of random play. The last was "
                f"{last.reply[-200:]!r}. {cause}"
            )


def likely_cause(cut_off: int, empty: int, unreadable: int) -> str:
    """What most of the unreadable replies had in common, and the fix."""
    other = unreadable - cut_off - empty
    if cut_off >= max(empty, other):
        return "Replies are cut off. Raise max_tokens or set `thinking = false`, in a new folder."
    if empty >= other:
        return "Replies are empty, as when a server hides a refusal. Try `cosplay check`."
    return "Replies name no legal answer. Try --style brief, or a stronger model."

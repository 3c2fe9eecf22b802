"""What a batch of episodes shows to be amiss, in words that end with the fix."""

from collections.abc import Sequence

from ..skillbank.skill import Bank
from ..traces.errors import RunStoppedError
from ..traces.records import Episode
from .jobs import Outcome
from .progress import Progress

UNREADABLE_ALARM = 0.2


def check_batch(
    batch: str, outcomes: Sequence[Outcome], max_failures: float, progress: Progress
) -> None:
    """Stop if too many episodes failed, and warn of fewer, and of unreadable replies."""
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if len(errors) == len(outcomes):
        raise RunStoppedError(f"No episode of {batch} finished. {errors[0]}")
    if len(errors) > max_failures * len(outcomes):
        raise RunStoppedError(
            f"{len(errors)} of {len(outcomes)} episodes of {batch} failed. "
            f"{errors[0].rstrip('.')}. Put that right, or raise `max_failures`."
        )
    if errors:
        progress.warn(f"{len(errors)} of {len(outcomes)} episodes failed: {errors[0]}")
    invalid = sum(outcome.invalid_replies for outcome in outcomes)
    replies = sum(outcome.replies for outcome in outcomes)
    if invalid > UNREADABLE_ALARM * replies:
        progress.warn(
            f"{invalid} of {replies} replies in {batch} were unreadable, so many moves were "
            f"random. {_likely_cause(outcomes)}"
        )
    if invalid := sum(outcome.opponent_invalid_replies for outcome in outcomes):
        progress.warn(f"{invalid} of the opponents' replies in {batch} were unreadable.")


def check_facts(bank: Bank, game: str, episodes: Sequence[Episode], progress: Progress) -> None:
    """Warn of a brought skill whose conditions cannot hold, as after a slip of the pen."""
    views = [step.view for episode in episodes for step in episode.steps]
    for skill in bank.skills:
        if strangers := skill.strangers(views):
            progress.warn(
                f"{skill.name} uses the fact {strangers[0]!r}, which {game} has not "
                "shown. See the facts with `cosplay play`, and correct the bank."
            )
        for condition in skill.mistyped(views):
            progress.warn(
                f"In {skill.name}, `{condition}` mixes words with numbers, so it never holds. "
                "See the facts with `cosplay play`, and correct the bank."
            )


def _likely_cause(outcomes: Sequence[Outcome]) -> str:
    cut_off = sum(outcome.cut_off_replies for outcome in outcomes)
    empty = sum(outcome.empty_replies for outcome in outcomes)
    other = sum(outcome.invalid_replies for outcome in outcomes) - cut_off - empty
    if cut_off >= max(empty, other):
        return (
            f"{cut_off} were cut off. Raise max_tokens or set `thinking = false`, in a new folder."
        )
    if empty >= other:
        return f"{empty} were empty, as when a server hides a refusal. Try `cosplay check`."
    return f"{other} named no legal answer. Try --style brief, or a stronger model."

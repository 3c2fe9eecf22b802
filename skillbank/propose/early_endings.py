"""Proposes another move for the states in which play keeps coming to an early end.

Credit needs contrast, and there is none at an obstacle that no episode has yet got past. Where the
moves differ in only a few ways, each of those can simply be tried.
"""

from collections.abc import Iterator, Sequence

from ...traces.records import Episode, Facts, Step
from .. import edits
from ..conditions import Comparison
from ..edits import Candidate
from ..evidence.vocabulary import move_conditions, plain, separating
from ..guard import fitting
from ..skill import Bank

LAST_MOVES = 2
FEWEST_ENDINGS = 4
MOST_WAYS = 10
COVER = 0.6


def propose(bank: Bank, episodes: Sequence[Episode]) -> Iterator[Candidate]:
    """New skills for one of the last moves of these episodes, where a skill chose that move."""
    if len({len(episode.steps) for episode in episodes}) < 2:  # None ended early.
        return
    for back in range(1, LAST_MOVES + 1):
        last = [episode.steps[-back] for episode in episodes if len(episode.steps) >= back]
        fatal = [step for step in last if step.choice.skill and step.choice.by != "random"]
        survived = [step.view.facts for episode in episodes for step in episode.steps[:-back]]
        if len(fatal) >= FEWEST_ENDINGS:
            yield from _alternatives(bank, fatal, survived)


def _alternatives(
    bank: Bank, fatal: Sequence[Step], survived: Sequence[Facts]
) -> Iterator[Candidate]:
    ways = plain(move_conditions(move.facts for step in fatal for move in step.view.moves))
    if len(ways) > MOST_WAYS or not (tests := _around([s.view.facts for s in fatal], survived)):
        return
    there = [step for step in fatal if all(test.holds(step.view.facts) for test in tests)]
    seen = [[[step.choice.move] for step in there]]
    for way in ways:
        if (moves := [fitting([way], step.view) for step in there]) not in seen:
            seen.append(moves)
            yield edits.introduce(bank, tests, [[way]], support=0)


def _around(inside: Sequence[Facts], outside: Sequence[Facts]) -> list[Comparison]:
    """Up to two tests that hold for many of `inside`, and together for few of `outside`."""
    tests = separating(inside, outside, COVER)
    inside, outside = (
        [state for state in states if all(test.holds(state) for test in tests)]
        for states in (inside, outside)
    )
    return tests and tests + separating(inside, outside, 1)

"""Finds plans of several steps: runs of moves that pay together where none pays alone."""

from collections.abc import Iterator

import numpy as np

from .. import edits
from ..edits import Candidate
from ..evidence.credit import Experience, Floats, luck
from ..evidence.vocabulary import (
    chosen_and_chance,
    holding,
    move_conditions,
    plain,
    state_conditions,
)
from ..skill import Bank

LONGEST = 5
BEAM = 300
MAX_CONDITIONS = 48
MIN_INSTANCES = 3
MIN_SUPPORT = 3.0
PER_LENGTH = 2


def propose(bank: Bank, experience: Experience) -> Iterator[Candidate]:
    """Beam search, from a run's last move backwards, for the runs that end best."""
    steps, clock = experience.steps, experience.clock
    views = [step.view for step in steps]
    moves = (move.facts for view in views for move in view.moves)
    conditions = plain(move_conditions(moves, experience.states))
    if not conditions:
        return
    chosen, share = chosen_and_chance(conditions, views, [step.choice.move for step in steps])
    # A condition that every legal move fits says nothing about the move that was made.
    chosen &= share < 1
    distinct = np.sort(np.unique(chosen, axis=1, return_index=True)[1])
    kept = sorted(distinct, key=lambda column: not chosen[:, column].any())[:MAX_CONDITIONS]
    conditions, fit = [conditions[column] for column in kept], chosen[:, kept].astype(float)

    credit = experience.advantages - experience.advantages.mean(axis=0)
    credit = credit / np.maximum(credit.std(axis=0), 1e-9)
    runs: list[tuple[int, ...]] = [(column,) for column in range(len(conditions))]
    ends = fit
    bar = max(MIN_SUPPORT, _support(ends, np.ones((len(steps), 1)), credit).max())
    for back in range(1, LONGEST):
        earlier = np.roll(fit, back, axis=0) * (clock >= back)[:, None]
        support = _support(ends, earlier, credit)
        best = np.argsort(-support, axis=None, kind="stable")[:BEAM]
        tails, heads = np.unravel_index(best, support.shape)
        runs = [(int(head), *runs[tail]) for tail, head in zip(tails, heads, strict=True)]
        ends = ends[:, tails] * earlier[:, heads]
        varied = [index for index, run in enumerate(runs) if len(set(run)) > 1]
        for index in varied[:PER_LENGTH]:
            if (strength := float(support.flat[best[index]])) > bar:
                chance = luck(len(conditions) ** (back + 1))
                plan = [[conditions[column]] for column in runs[index]]
                yield edits.introduce(bank, (), plan, strength - chance)
                rows = np.flatnonzero(ends[:, index])
                starts = [experience.states[row - back] for row in rows]
                if tests := state_conditions(starts):
                    holds = holding(tests, starts)
                    within = _support(holds, np.ones((len(rows), 1)), credit[rows])[:, 0]
                    if within.max() > strength:
                        scope = [tests[within.argmax()]]
                        yield edits.introduce(bank, scope, plan, within.max() - chance)


def _support(one: Floats, other: Floats, credit: Floats) -> Floats:
    """The z-score of the credit at the steps in both of two sets, for every pair of sets."""
    count = one.T @ other
    totals = [one.T @ (other * column[:, None]) for column in credit.T]
    return np.where(count >= MIN_INSTANCES, np.max(totals, axis=0) / np.sqrt(count.clip(1)), 0.0)

"""Grows a bank from saved episodes, with no game to try a change in.

In place of the gate, a change must be found twice: convincingly in one half of the episodes, and
again in the other. That keeps out noise, but it measures no score, so the skills are not gated.
"""

from collections.abc import Container, Mapping, Sequence
from itertools import chain

import numpy as np

from ...traces.records import Episode, Step
from ...traces.seeds import derive
from ..edits import Edit
from ..evidence.contracts import with_contract
from ..evidence.credit import Experience, z_scores
from ..evidence.segments import segment
from ..guard import fitting
from ..propose.mining import propose
from ..skill import Bank

CONVINCING, CONFIRMING = 3.0, 2.0
"""The support, in standard errors, that a change needs in one half and in the other."""

CANDIDATES = 64
MAX_CHANGES = 8


def mine_episodes(batches: Mapping[str, Sequence[Episode]]) -> Bank:
    """The skills that these episodes of one game support, with contracts. There may be none."""
    episodes = list(chain(*batches.values()))
    # Episodes with one seed share their luck, so they stay together. Seats rotate with the seed,
    # so its parity would give each half a seat of its own.
    seeds = sorted({episode.seed for episode in episodes}, key=derive)
    halves = [
        Experience.of([episode for episode in episodes if episode.seed in half])
        for half in (set(seeds[::2]), set(seeds[1::2]))
    ]
    bank = Bank()
    visited = {bank.policy_id()}
    while len(visited) <= MAX_CHANGES and (edit := _replicated(bank, halves, visited)):
        bank = edit.bank
        visited.add(bank.policy_id())
    stretches = segment(bank, batches)
    # The drafts on the way were never in any bank, so they are no lineage.
    skills = (with_contract(bank, skill, stretches) for skill in bank.skills)
    return Bank(skills=tuple(s.model_copy(update={"version": 1, "parents": ()}) for s in skills))


def _replicated(bank: Bank, halves: Sequence[Experience], visited: Container[str]) -> Edit | None:
    """The growing edit with the most support, among those that both halves propose and favour."""
    first, second = (
        {
            edit.bank.policy_id(): edit
            for edit in propose(bank, half, CANDIDATES)
            if not edit.shrinks
        }
        for half in halves
    )
    totals = {}
    for policy_id in first:
        if policy_id in second and policy_id not in visited:
            weaker, stronger = sorted([first[policy_id].support, second[policy_id].support])
            if stronger >= CONVINCING and weaker >= CONFIRMING:
                totals[policy_id] = stronger + weaker
    ranked = (
        first[policy_id] for policy_id in sorted(totals, key=lambda policy_id: -totals[policy_id])
    )
    better = (e for e in ranked if all(_edge(bank, e.bank, half) >= CONFIRMING for half in halves))
    return next(better, None)


def _edge(old: Bank, new: Bank, experience: Experience) -> float:
    """In standard errors, how much better the moves did that the new bank would make more often.

    Support shows that a condition tells something, but not that it beats the plan it displaces.
    """
    shift = np.array([_chance(new, step) - _chance(old, step) for step in experience.steps])
    credit = experience.advantages - experience.advantages.mean(axis=0)
    return float(z_scores((shift[:, None] * credit)[:, None], np.ones((len(shift), 1)))[0, 0])


def _chance(bank: Bank, step: Step) -> float:
    """That the follower would have made this step's move."""
    skill = bank.in_charge(step.view)
    kept = fitting(skill.plan[0].move if skill else (), step.view)
    return (step.choice.move in kept) / len(kept)

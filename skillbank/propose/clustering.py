"""Clusters the segments that no skill explains, and turns what the good ones share into skills.

This is how a bank picks up what a capable player does of its own accord. The pool spans rounds,
because the replay buffer's episodes are segmented along with the new ones.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from .. import edits
from ..edits import Candidate
from ..evidence.segments import NEW, Decoded
from ..evidence.vocabulary import chosen_and_chance, move_conditions, plain, separating
from ..skill import Bank

MAX_POOL = 200
MIN_MEMBERS = 5
MIN_OVERLAP = 0.4
SHARED = 0.7
UNLIKELY = 0.1
MOST_CONDITIONS = 3


def propose(bank: Bank, segments: Sequence[Decoded]) -> Iterator[Candidate]:
    from scipy.cluster.hierarchy import fcluster, linkage

    new = [segment for segment in segments if segment.skill == NEW and len(segment.steps) > 1]
    pool = sorted(new, key=lambda segment: -segment.value)[: min(len(new) // 2, MAX_POOL)]
    steps = [step for segment in pool for step in segment.steps]
    moves = (move.facts for step in steps for move in step.view.moves)
    conditions = plain(move_conditions(moves, (step.view.facts for step in steps)))
    if len(pool) < MIN_MEMBERS or not conditions:
        return

    # A segment's signature is the conditions that all its moves fit, when chance would not have.
    views, made = [step.view for step in steps], [step.choice.move for step in steps]
    chosen, chance = chosen_and_chance(conditions, views, made)
    starts = np.cumsum([0, *(len(segment.steps) for segment in pool[:-1])])
    luck = np.multiply.reduceat(chance, starts)
    signatures = np.logical_and.reduceat(chosen, starts) & (luck < UNLIKELY)
    marked = np.flatnonzero(signatures.any(axis=1))
    if len(marked) < MIN_MEMBERS:
        return
    tree = linkage(signatures[marked], "average", "jaccard")
    clusters = fcluster(tree, 1 - MIN_OVERLAP, "distance")

    for cluster in np.unique(clusters):
        members = marked[clusters == cluster]
        shares = signatures[members].mean(axis=0)
        shared = [c for c in np.argsort(-shares, kind="stable") if shares[c] >= SHARED]
        if len(members) < MIN_MEMBERS or not shared:
            continue
        by_chance = np.where(luck < UNLIKELY, luck, 0)[:, shared[0]].sum()
        by_fact = {conditions[column].fact: conditions[column] for column in reversed(shared)}
        move = [conditions[c] for c in shared if conditions[c] is by_fact[conditions[c].fact]]
        inside = [pool[index].before for index in members]
        outside = [segment.before for index, segment in enumerate(pool) if index not in members]
        support = float((len(members) - by_chance) / np.sqrt(by_chance + 1))
        if support > 2:
            requires = separating(inside, outside, cover=0.9)
            yield edits.introduce(bank, requires, [move[:MOST_CONDITIONS]], support)

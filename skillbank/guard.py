"""How well moves fit a plan step. Conditions apply in order, so earlier ones count for more."""

from collections.abc import Sequence
from typing import TypeAlias

from ..traces.records import View
from .conditions import MoveCondition
from .weights import Weights

Rules: TypeAlias = Sequence[MoveCondition | Weights]


def fitting(conditions: Rules, view: View) -> list[int]:
    """The indices of the moves that fit. Never empty: a condition that none meets is skipped."""
    moves, state = view.moves, view.known
    kept = list(range(len(moves)))
    for condition in conditions:
        costs = [condition.cost(moves[index].facts, state) for index in kept]
        least = min(costs)
        kept = [index for index, cost in zip(kept, costs, strict=True) if cost == least]
    return kept


def following(conditions: Rules, view: View) -> list[float]:
    """Each move's fit, from 1 for those that the guard keeps down to 0 for the worst."""
    state = view.known
    costs = [tuple(c.cost(move.facts, state) for c in conditions) for move in view.moves]
    ranks = {cost: rank for rank, cost in enumerate(sorted(set(costs)))}
    return [1 - ranks[cost] / max(len(ranks) - 1, 1) for cost in costs]

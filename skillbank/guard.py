"""How well moves fit a plan step. Conditions apply in order, so earlier ones count for more."""

from collections.abc import Sequence
from typing import TypeAlias

from ..traces.records import Facts, View
from .conditions import MoveCondition
from .weights import Weights

Rules: TypeAlias = Sequence[MoveCondition | Weights]


def fitting(conditions: Rules, view: View) -> list[int]:
    """The indices of the moves that fit. Never empty: a condition that none meets is skipped."""
    moves, state = view.moves, view.known
    kept = list(range(len(moves)))
    for condition in conditions:
        if len(kept) == 1:
            break
        costs = _costs(condition, [moves[index].facts for index in kept], state)
        least = min(costs)
        kept = [index for index, cost in zip(kept, costs, strict=True) if cost == least]
    return kept


def following(conditions: Rules, view: View) -> list[float]:
    """Each move's fit, from 1 for those that the guard keeps down to 0 for the worst."""
    facts, state = [move.facts for move in view.moves], view.known
    columns = [_costs(condition, facts, state) for condition in conditions]
    costs = [tuple(column[row] for column in columns) for row in range(len(facts))]
    ranks = {cost: rank for rank, cost in enumerate(sorted(set(costs)))}
    return [1 - ranks[cost] / max(len(ranks) - 1, 1) for cost in costs]


def _costs(rule: MoveCondition | Weights, moves: Sequence[Facts], state: Facts) -> list[float]:
    if isinstance(rule, Weights):
        return rule.costs(moves, state)
    return [rule.cost(move, state) for move in moves]

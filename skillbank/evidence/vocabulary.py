"""The conditions worth considering, read off the values that facts were seen to take."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...traces.records import TEXT, Fact, Facts, View
from ..conditions import Comparison, Extreme, MoveCondition, MoveTest, Relation, reads_back

FEW_VALUES = 16
MAX_RELATIONS = 24


def state_conditions(states: Iterable[Facts], cuts: int = 19) -> list[Comparison]:
    """Tests that split these states: their common values, and thresholds on numbers."""
    rows = list(states)
    return [
        test
        for fact, values in columns(rows).items()
        if fact != TEXT
        for test in _tests(fact, values, cuts, sometimes_absent=len(values) < len(rows))
        if reads_back(test)
    ]


def move_conditions(moves: Iterable[Facts], states: Iterable[Facts] = ()) -> list[MoveTest]:
    """Tests that split these moves. Extremes come first, to win ties: they carry over best."""
    conditions: list[MoveTest] = []
    relations: list[tuple[float, Relation]] = []
    parameters = {name: _typed(values) for name, values in columns(states).items()}
    for fact, values in columns(moves).items():
        seen = _typed(values)
        if len(seen) > 1 and is_numeric(values):
            conditions += [Extreme(fact, "lowest"), Extreme(fact, "highest")]
        conditions += _tests(fact, values, cuts=5)
        relations += [
            (len(seen & others) / len(seen | others), Relation(fact, "==", name))
            for name, others in parameters.items()
            if len(seen & others) > max(1, len(seen | others) / 2 - 1)
        ]
    relations.sort(key=lambda entry: -entry[0])
    conditions += [relation for _, relation in relations[:MAX_RELATIONS]]
    return list(filter(reads_back, conditions))


def separating(inside: Sequence[Facts], outside: Sequence[Facts], cover: float) -> list[Comparison]:
    """The test that holds for a share `cover` of `inside` and least often `outside`, if any."""
    tests = state_conditions([*inside, *outside])
    if not (tests and inside and outside):
        return []
    covers = holding(tests, inside).mean(axis=0) >= cover
    leaks = np.where(covers, holding(tests, outside).mean(axis=0), 1)
    return [tests[leaks.argmin()]] if leaks.min() < cover / 2 else []


def sharpened(condition: MoveCondition) -> MoveCondition:
    """The extreme that a threshold leans to. A threshold shows up first, but says less."""
    if isinstance(condition, Comparison) and condition.operator in ("<=", ">="):
        return Extreme(condition.fact, "lowest" if condition.operator == "<=" else "highest")
    return condition


def plain(conditions: Iterable[MoveTest]) -> list[MoveTest]:
    """Without the thresholds, of which a move fits too many to tell what its player was after."""
    return [c for c in conditions if isinstance(c, Extreme) or c.operator == "=="]


def holding(tests: Sequence[Comparison], states: Sequence[Facts]) -> NDArray[np.float64]:
    """By state and test: 1 where it holds, and 0 where it does not."""
    table = np.zeros((len(states), len(tests)), order="F")
    for column, costs in enumerate(_costs(tests, [(state, state) for state in states])):
        table[:, column] = 1 - costs
    return table


def fits(
    conditions: Sequence[MoveTest], views: Sequence[View], pools: Sequence[Sequence[int]]
) -> NDArray[np.bool_]:
    """Whether each move fits each condition within its pool, with all pools end to end as rows."""
    pairs = [
        (view.moves[index].facts, state)
        for view, pool in zip(views, pools, strict=True)
        for state in [view.known]
        for index in pool
    ]
    sizes = np.array([len(pool) for pool in pools], int)
    starts = np.cumsum(sizes) - sizes
    table = np.zeros((len(pairs), len(conditions)), bool)
    for column, costs in enumerate(_costs(conditions, pairs)):
        table[:, column] = costs == np.repeat(np.minimum.reduceat(costs, starts), sizes)
    return table


def pool_sums(table: NDArray[Any], starts: NDArray[np.int64]) -> NDArray[np.float64]:
    """By pool and column. A column at a time, since a table of moves is too large as floats."""
    sums = np.zeros((len(starts), table.shape[1]))
    for column in range(table.shape[1]):
        sums[:, column] = np.add.reduceat(table[:, column], starts, dtype=float)
    return sums


def chosen_and_chance(
    conditions: Sequence[MoveTest], views: Sequence[View], moves: Sequence[int]
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """By step and condition: whether the move made fit, and the share of legal moves that did."""
    table = fits(conditions, views, [range(len(view.moves)) for view in views])
    sizes = np.array([len(view.moves) for view in views], int)
    starts = np.cumsum(sizes) - sizes
    return table[starts + moves], pool_sums(table, starts) / sizes[:, None]


def columns(rows: Iterable[Facts]) -> dict[str, list[Fact]]:
    values: dict[str, list[Fact]] = {}
    for row in rows:
        for fact, value in row.items():
            values.setdefault(fact, []).append(value)
    return values


def is_numeric(values: Sequence[Fact]) -> bool:
    return set(map(type, values)) <= {int, float}


def thresholds(values: Sequence[Fact], cuts: int) -> list[Fact]:
    """Every value where they are few, and otherwise evenly spaced quantiles, in order."""
    ordered = sorted(values)
    if len(set(ordered)) <= cuts:
        return list(dict.fromkeys(ordered))
    picks = (ordered[len(ordered) * (2 * cut + 1) // (2 * cuts)] for cut in range(cuts))
    return list(dict.fromkeys(float(f"{v:.3g}") if type(v) is float else v for v in picks))


def _typed(values: Iterable[Fact]) -> set[tuple[bool, Fact]]:
    """The distinct values, with `true` apart from 1."""
    return {(type(value) is bool, value) for value in set(values)}


def _costs(
    conditions: Sequence[MoveTest], pairs: Sequence[tuple[Facts, Facts]]
) -> Iterator[NDArray[np.float64]]:
    """For each condition, by pair of move and state. Each distinct value is judged only once."""

    @lru_cache(maxsize=1)  # The conditions on one fact come together.
    def twins(fact: str, other: str) -> tuple[list[int], NDArray[np.intp]]:
        first: dict[object, int] = {}
        values = ((move.get(fact), state.get(other)) for move, state in pairs)
        rows = [first.setdefault(value, row) for row, value in enumerate(values)]
        return list(first.values()), np.searchsorted(list(first.values()), rows)

    for condition in conditions:
        rows, kinds = twins(condition.fact, getattr(condition, "other", ""))
        yield np.array([condition.cost(*pairs[row]) for row in rows], float)[kinds]


def _tests(
    fact: str, values: Sequence[Fact], cuts: int, *, sometimes_absent: bool = False
) -> list[Comparison]:
    counts = Counter(values)
    if len(counts) < 2 and not sometimes_absent:
        return []
    common = [Comparison(fact, "==", value) for value, _ in counts.most_common(FEW_VALUES)]
    if len(counts) <= 2 or not is_numeric(values):
        return common
    levels = thresholds(values, cuts)
    return [
        *(Comparison(fact, "<=", level) for level in levels if level != max(counts)),
        *(Comparison(fact, ">=", level) for level in levels if level != min(counts)),
        *(common if len(counts) <= FEW_VALUES else []),
    ]

"""Which moves turned out better than their states led one to expect. Knows no game."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..traces.records import Episode, Fact, Facts
from .conditions import Comparison, Extreme, MoveCondition

Floats: TypeAlias = NDArray[np.float64]

DISCOUNT = 0.93
MAX_VALUES = 8
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
RIDGE = 10.0


def advantages(episodes: Sequence[Episode]) -> Floats:
    """Two estimates for every step of every episode, as two columns.

    The first compares the discounted return with a baseline regressed on the state facts: it sees
    late rewards but is noisy. The second looks one step ahead: it is sharp but trusts the baseline.
    """
    steps = [step for episode in episodes for step in episode.steps]
    clock = np.array([index for episode in episodes for index in range(len(episode.steps))])
    last = np.append(clock[1:] == 0, True)
    rewards = np.array([step.reward for step in steps])
    returns = rewards.copy()
    for index in np.flatnonzero(~last)[::-1]:
        returns[index] += DISCOUNT * returns[index + 1]

    values = _regress(_features([step.view.facts for step in steps], clock), returns)
    ahead = np.where(last, 0, np.roll(values, -1))
    return np.column_stack([returns - values, rewards + DISCOUNT * ahead - values])


def state_conditions(states: Iterable[Facts]) -> list[Comparison]:
    """Tests that split these facts: values where they are few, and thresholds on numbers."""
    return [test for fact, values in _columns(states).items() for test in _tests(fact, values)]


def move_conditions(moves: Iterable[Facts]) -> list[MoveCondition]:
    """The same for moves, after the extremes, which win ties because they carry over best."""
    conditions: list[MoveCondition] = []
    for fact, values in _columns(moves).items():
        if len(set(values)) > 1 and _is_numeric(values):
            conditions += [Extreme(fact, "lowest"), Extreme(fact, "highest")]
        conditions += _tests(fact, values)
    return conditions


def _tests(fact: str, values: Sequence[Fact]) -> list[Comparison]:
    counts = Counter(values)
    if len(counts) < 2:
        return []
    common = [Comparison(fact, "==", value) for value, _ in counts.most_common(MAX_VALUES)]
    if len(counts) == 2 or not _is_numeric(values):
        return common
    ordered = sorted(values)
    cuts = dict.fromkeys(ordered[int(share * len(ordered))] for share in QUANTILES)
    return [
        *(Comparison(fact, "<=", cut) for cut in cuts if cut != ordered[-1]),
        *(Comparison(fact, ">=", cut) for cut in cuts if cut != ordered[0]),
        *(common if len(counts) <= 2 * MAX_VALUES else []),
    ]


def _columns(rows: Iterable[Facts]) -> dict[str, list[Fact]]:
    columns: dict[str, list[Fact]] = {}
    for row in rows:
        for fact, value in row.items():
            columns.setdefault(fact, []).append(value)
    return columns


def _is_numeric(values: Sequence[Fact]) -> bool:
    return set(map(type, values)) <= {int, float}


def _features(states: Sequence[Facts], clock: NDArray[np.int64]) -> Floats:
    numeric = [fact for fact, values in _columns(states).items() if _is_numeric(values)]
    return np.array(
        [
            clock,
            clock**2,
            *([state.get(fact, 0) for state in states] for fact in numeric),
            *([test.holds(state) for state in states] for test in state_conditions(states)),
        ],
        dtype=float,
    ).T


def _regress(features: Floats, targets: Floats) -> Floats:
    """The fitted values of a ridge regression."""
    spread = features.std(axis=0)
    scaled = (features - features.mean(axis=0)) / np.where(spread > 0, spread, 1)
    penalised = scaled.T @ scaled + RIDGE * np.eye(scaled.shape[1])
    fitted: Floats = scaled @ np.linalg.solve(penalised, scaled.T @ targets) + targets.mean()
    return fitted

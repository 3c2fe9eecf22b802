"""Which moves turned out better than their states led one to expect. Knows no game."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...traces.records import Episode, Facts, Step
from ..memory import lasting_facts
from .vocabulary import columns, holding, is_numeric, state_conditions

Floats: TypeAlias = NDArray[np.float64]

DISCOUNT = 0.93
RIDGE = 10.0
TRUST = 2.0


@dataclass(frozen=True, slots=True)
class Experience:
    """The steps of many episodes, end to end, each with what is known about it.

    `states` holds a step's facts and the remembered ones worth mining, and `clock` its number in
    its episode. `advantages` has three columns, each against a baseline regressed on the state:
    the return to the end, which sees the latest rewards but is noisy; the discounted return; and
    one step's look ahead, which is sharp but trusts the baseline.
    """

    steps: list[Step]
    states: list[Facts]
    clock: NDArray[np.int64]
    advantages: Floats

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> Self:
        steps = [step for episode in episodes for step in episode.steps]
        lasting = lasting_facts(episodes)
        states = [
            step.view.facts
            | {name: v for name, v in step.view.remembered.items() if name in lasting}
            for step in steps
        ]
        clock = np.array([n for episode in episodes for n in range(len(episode.steps))], np.int64)
        rewards = np.array([step.reward for step in steps], float)
        credit = _advantages(states, clock, rewards) if steps else np.zeros((0, 3))
        return cls(steps, states, clock, credit)

    def only(self, rows: Sequence[int]) -> Self:
        steps, states = [self.steps[row] for row in rows], [self.states[row] for row in rows]
        return type(self)(steps, states, self.clock[list(rows)], self.advantages[list(rows)])


def z_scores(effects: Floats, subsets: Floats) -> Floats:
    """How far each effect's sum is above zero in each subset of the steps, on its best estimate.

    `effects` is by step, effect and estimate, `subsets` by step and subset, and the result by
    subset and effect.
    """
    total = np.tensordot(subsets.T, effects, axes=1)
    spread = np.sqrt(np.tensordot(subsets.T, effects**2, axes=1))
    scores = total / np.maximum(spread, 1e-9)
    # A move that only shifts the next state's facts can fool the baseline, and the more surely
    # the more steps there are. So the look ahead may only strengthen what real returns show.
    real = scores[:, :, :2].max(axis=2)
    best: Floats = np.minimum(scores.max(axis=2), real + TRUST)
    return best


def luck(tries: int) -> float:
    """About the highest z-score that so many tries reach by chance."""
    return math.sqrt(2 * math.log(max(tries, 1)))


def _advantages(states: Sequence[Facts], clock: NDArray[np.int64], rewards: Floats) -> Floats:
    last = np.append(clock[1:] == 0, True)
    returns = np.column_stack([rewards, rewards])
    for index in np.flatnonzero(~last)[::-1]:
        returns[index] += (1, DISCOUNT) * returns[index + 1]
    values = _regress(_features(states, clock), returns)
    ahead = np.where(last, 0, np.roll(values[:, 1], -1))
    return np.column_stack([returns - values, rewards + DISCOUNT * ahead - values[:, 1]])


def _features(states: Sequence[Facts], clock: NDArray[np.int64]) -> Floats:
    numeric = [fact for fact, values in columns(states).items() if is_numeric(values)]
    tests = state_conditions(states, cuts=5)
    return np.array(
        [
            clock,
            clock**2,
            clock == clock.max(),
            *([state.get(fact, 0) for state in states] for fact in numeric),
            *holding(tests, states).T,
        ],
        dtype=float,
    ).T


def _regress(features: Floats, targets: Floats) -> Floats:
    """The fitted values of a ridge regression."""
    spread = features.std(axis=0)
    scaled = (features - features.mean(axis=0)) / np.where(spread > 0, spread, 1)
    penalised = scaled.T @ scaled + RIDGE * np.eye(scaled.shape[1])
    fitted: Floats = scaled @ np.linalg.solve(penalised, scaled.T @ targets) + targets.mean(axis=0)
    return fitted

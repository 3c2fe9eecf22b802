"""Sorts steps by the skill in charge, and weighs what each says about each move condition."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...traces.records import Facts
from ..conditions import Comparison, MoveCondition, MoveTest, StateCondition
from ..guard import Rules, fitting, following
from ..skill import Bank, Skill
from .credit import Experience, Floats
from .vocabulary import fits, move_conditions, pool_sums, sharpened

MIN_STEPS = 10


class Contrasts(NamedTuple):
    """`effects` is by step, condition and advantage estimate; `states` is by step."""

    states: list[Facts]
    conditions: list[MoveTest]
    effects: Floats


@dataclass(frozen=True)
class Situation:
    """The steps that a one-step skill, or none, is in charge of."""

    skill: Skill | None
    requires: tuple[StateCondition, ...]
    experience: Experience

    @property
    def plan(self) -> tuple[MoveCondition, ...]:
        return self.skill.plan[0].move if self.skill else ()

    @property
    def rules(self) -> Rules:
        return self.skill.plan[0].rules if self.skill else ()

    @cached_property
    def front(self) -> Contrasts:
        """A condition in front chooses among all moves, so is judged where the plan did not."""
        pools = [
            list(range(count)) if step.choice.by == "random" or len(fit) == count else []
            for step, fit in zip(self.experience.steps, self._fitting, strict=True)
            for count in [len(step.view.moves)]
        ]
        return self._weigh(pools, known=self.rules)

    @cached_property
    def back(self) -> Contrasts:
        """A condition behind chooses among the moves that fit the plan, so is judged on those."""
        return self._weigh(self._fitting)

    @cached_property
    def _fitting(self) -> list[list[int]]:
        return [fitting(self.rules, step.view) for step in self.experience.steps]

    def _weigh(self, pools: list[list[int]], known: Rules = ()) -> Contrasts:
        rows = [
            row
            for row, step in enumerate(self.experience.steps)
            if len(pools[row]) > 1 and step.choice.move in pools[row]
        ]
        if len(rows) < MIN_STEPS:
            return Contrasts([], [], np.zeros((0, 0, 1)))
        used, pools = self.experience.only(rows), [pools[row] for row in rows]
        views = [step.view for step in used.steps]
        sizes = np.array([len(pool) for pool in pools])
        starts = np.cumsum(sizes) - sizes
        picks = starts + [p.index(s.choice.move) for s, p in zip(used.steps, pools, strict=True)]

        def surprise(fit: NDArray[Any]) -> Floats:
            """How much better each pick fits than the average of its pool."""
            excess: Floats = fit[picks] - pool_sums(fit, starts) / sizes[:, None]
            return excess

        credit = used.advantages - used.advantages.mean(axis=0)
        moves = (view.moves[i].facts for view, pool in zip(views, pools, strict=True) for i in pool)
        # In front of the plan, what leans the way of its first condition would change nothing.
        conditions = [
            condition
            for condition in move_conditions(moves, used.states)
            if not {condition, sharpened(condition)} & set(known[:1])
        ]
        fit = fits(conditions, views, pools)
        excess = surprise(fit)
        if known:
            # Take out what the plan already explains, or its near copies would top the list.
            planned = np.concatenate([following(known, view) for view in views])[:, None]
            explained = surprise(planned)
            credit = credit - explained @ np.linalg.lstsq(explained, credit)[0]
            # Nor does a condition get credit where the plan's own moves all meet it.
            excess *= pool_sums((planned == 1) & ~fit, starts) > 0
        return Contrasts(used.states, conditions, excess[:, :, None] * credit[:, None])


def situations(bank: Bank, experience: Experience, per: str | None) -> list[Situation]:
    """Steps that no skill covers are kept apart by the value of the state fact `per`."""
    rows: dict[tuple[str | None, tuple[StateCondition, ...]], list[int]] = {}
    for row, step in enumerate(experience.steps):
        skill, facts = bank.in_charge(step.view), step.view.facts
        if skill is None:
            scope = (Comparison(per, "==", facts[per]),) if per and per in facts else ()
            rows.setdefault((None, scope), []).append(row)
        elif len(skill.plan) == 1:
            rows.setdefault((skill.name, skill.requires), []).append(row)
    return [
        Situation(bank[name] if name else None, requires, experience.only(own))
        for (name, requires), own in rows.items()
    ]

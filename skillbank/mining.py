"""Proposes changes to a bank from episodes alone. It only proposes: the gate decides.

Where a move was picked from a pool, some of the pool fit a condition and the rest did not. If the
picks that fit went on to do better than those that did not, the condition is worth trying.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, permutations, zip_longest
from typing import NamedTuple

import numpy as np

from ..traces.records import Episode, Step
from . import edits
from .conditions import Comparison, Extreme, MoveCondition
from .credit import Floats, advantages, move_conditions, state_conditions
from .edits import Edit
from .guard import fitting, following
from .skill import Bank, Skill

MIN_STEPS = 10
MAX_CONDITIONS = 6
MAX_PRECONDITIONS = 3
PAIRED_FACTS = 4
IDLE_SHARE = 0.02


class _Evidence(NamedTuple):
    steps: list[Step]
    conditions: list[MoveCondition]
    effects: Floats


@dataclass(frozen=True)
class _Situation:
    """The steps that one skill, or none, is in charge of, with their advantages."""

    skill: Skill | None
    requires: tuple[Comparison, ...]
    steps: list[Step]
    advantages: Floats

    @property
    def plan(self) -> tuple[MoveCondition, ...]:
        return self.skill.plan[0].move if self.skill else ()

    @cached_property
    def front(self) -> _Evidence:
        return _weigh(self, in_front=True)

    @cached_property
    def back(self) -> _Evidence:
        return _weigh(self, in_front=False)


def propose(
    bank: Bank,
    episodes: Sequence[Episode],
    limit: int,
    *,
    tried: Container[str] = (),
    per: str | None = None,
) -> list[Edit]:
    """The best-supported ways to grow the bank, leaving out banks whose conduct was `tried`.

    With `per`, every skill requires one value of that state fact, which keeps a bank for each.
    """
    situations = list(_situations(bank, episodes, per))
    # Support means something else in each family, so they are ranked apart and take turns.
    families = [
        sorted(chain(*(family(bank, s) for s in situations)), key=lambda edit: -edit.support)
        for family in (_extensions, _rearrangements, _special_cases)
    ]
    fresh = [(edit for edit in family if edit.bank.conduct() not in tried) for family in families]
    extensions, rearrangements, special_cases = fresh
    turns = zip_longest(extensions, rearrangements, extensions, special_cases)
    distinct: dict[str, Edit] = {}
    for edit in filter(None, chain.from_iterable(turns)):
        distinct.setdefault(edit.bank.conduct(), edit)
    return list(distinct.values())[:limit]


def propose_cuts(bank: Bank, episodes: Sequence[Episode], tried: Container[str] = ()) -> list[Edit]:
    """Removals of the skills and conditions that almost never make a difference to a move."""
    steps = [step for episode in episodes for step in episode.steps]
    in_charge = [next(bank.applicable(step.view.facts), None) for step in steps]
    cuts = []
    for skill in bank.skills:
        menus = [s.view.moves for s, owner in zip(steps, in_charge, strict=True) if owner is skill]
        plan = skill.plan[0].move
        if not menus:
            cuts.append(edits.retire(bank, skill))
        elif len(plan) > 1:
            kept = [fitting(plan, moves) for moves in menus]
            for index in range(len(plan)):
                rest = plan[:index] + plan[index + 1 :]
                changed = sum(fitting(rest, m) != k for m, k in zip(menus, kept, strict=True))
                if changed < IDLE_SHARE * len(menus):
                    cuts.append(edits.replan(bank, skill, rest))
    return [cut for cut in cuts if cut.bank.conduct() not in tried]


def _situations(bank: Bank, episodes: Sequence[Episode], per: str | None) -> Iterator[_Situation]:
    steps = [step for episode in episodes for step in episode.steps]
    if not steps:
        return
    credit = advantages(episodes)
    rows: dict[tuple[str | None, tuple[Comparison, ...]], list[int]] = {}
    for row, step in enumerate(steps):
        facts = step.view.facts
        if len(step.view.moves) == 1:
            continue
        if skill := next(bank.applicable(facts), None):
            rows.setdefault((skill.name, skill.requires), []).append(row)
        else:
            scope = (Comparison(per, "==", facts[per]),) if per and per in facts else ()
            rows.setdefault((None, scope), []).append(row)
    for (name, requires), own in rows.items():
        yield _Situation(
            bank[name] if name else None, requires, [steps[i] for i in own], credit[own]
        )


def _extensions(bank: Bank, situation: _Situation) -> Iterator[Edit]:
    """One more condition at either end of the plan, or one that is in it moved to an end."""
    plan, skill = situation.plan, situation.skill
    for in_front in (True, False) if skill else (True,):
        for condition, support in _promising(situation.front if in_front else situation.back):
            rest = [other for other in plan if other != condition]
            move = (condition, *rest) if in_front else (*rest, condition)
            if not skill:
                yield edits.add(bank, situation.requires, move, support)
            elif move != plan and len(move) <= MAX_CONDITIONS:
                yield edits.replan(bank, skill, move, support)


def _rearrangements(bank: Bank, situation: _Situation) -> Iterator[Edit]:
    """Ways out of the dead ends that adding one condition at a time runs into.

    A new skill may start with two conditions, since some help only together. An old one may have
    any condition put first or left out, since the one found first need not matter most.
    """
    plan, skill = situation.plan, situation.skill
    if not skill:
        # An extreme comes before a threshold on the same fact.
        by_fact: dict[str, tuple[MoveCondition, float]] = {}
        for condition, support in _promising(situation.front):
            by_fact.setdefault(condition.fact, (condition, support))
        leaders = sorted(by_fact.values(), key=lambda entry: -entry[1])[:PAIRED_FACTS]
        for (first, one), (second, other) in permutations(leaders, 2):
            yield edits.add(bank, situation.requires, (first, second), (one + other) / 2)
    elif len(plan) > 1:
        for condition in reversed(plan):
            rest = [other for other in plan if other != condition]
            if condition != plan[0]:
                yield edits.replan(bank, skill, (condition, *rest))
            yield edits.replan(bank, skill, rest)


def _special_cases(bank: Bank, situation: _Situation) -> Iterator[Edit]:
    """A condition that comes first only in some states: the best for each state fact."""
    steps, conditions, effects = situation.front
    tests = state_conditions(step.view.facts for step in steps)
    full = len(situation.requires) >= MAX_PRECONDITIONS or len(situation.plan) >= MAX_CONDITIONS
    if full or not (tests and conditions):
        return
    holds = np.array([[test.holds(step.view.facts) for test in tests] for step in steps], float)
    inside, outside = _support(effects, holds), _support(effects, 1 - holds)
    # What helps outside these states as well belongs in the general plan.
    support = inside - outside.clip(min=0)
    for index in _best_per_fact(tests, support.max(axis=1)):
        best = conditions[support[index].argmax()]
        if situation.plan[:1] != (best,):
            move = [best, *(condition for condition in situation.plan if condition != best)]
            requires = [*situation.requires, tests[index]]
            yield edits.add(bank, requires, move, float(support[index].max()), situation.skill)


def _weigh(situation: _Situation, *, in_front: bool) -> _Evidence:
    """Each usable step's evidence for each condition, by step, condition and advantage estimate.

    A condition in front chooses among all moves, so it is judged on the moves made without the
    plan. One behind chooses among the moves that fit the plan, and is judged within those.
    """
    plan = situation.plan
    usable = []
    for row, step in enumerate(situation.steps):
        pool = fitting(() if in_front else plan, step.view.moves)
        free = not (in_front and plan) or step.choice.by == "random"
        if free and len(pool) > 1 and step.choice.move in pool:
            usable.append((row, step, pool))
    if len(usable) < MIN_STEPS:
        return _Evidence([], [], np.zeros((0, 0, 2)))

    rows, steps, pools = (list(column) for column in zip(*usable, strict=True))
    moves = [step.view.moves[index].facts for _, step, pool in usable for index in pool]
    sizes = np.array([len(pool) for pool in pools])
    starts = np.cumsum(sizes) - sizes
    picks = starts + [pool.index(step.choice.move) for _, step, pool in usable]

    def surprise(fit: Floats) -> Floats:
        """How much better the pick fits than the average of its pool."""
        excess: Floats = fit[picks] - np.add.reduceat(fit, starts) / sizes
        return excess

    credit = situation.advantages[rows] - situation.advantages[rows].mean(axis=0)
    if in_front and plan:
        # Take out what the plan already explains, or its near copies would top the list.
        known = surprise(np.concatenate([following(plan, s.view.moves) for s in steps]))[:, None]
        credit = credit - known @ np.linalg.lstsq(known, credit)[0]

    conditions = move_conditions(moves)
    effects = np.zeros((len(steps), len(conditions), 2))
    for index, condition in enumerate(conditions):
        costs = np.array([condition.cost(facts) for facts in moves], float)
        fits = costs == np.repeat(np.minimum.reduceat(costs, starts), sizes)
        effects[:, index] = surprise(fits.astype(float))[:, None] * credit
    return _Evidence(steps, conditions, effects)


def _promising(evidence: _Evidence) -> Iterator[tuple[MoveCondition, float]]:
    """For each fact, its better extreme, and then any other test that has more support still."""
    _, conditions, effects = evidence
    support = _support(effects, np.ones((len(effects), 1)))[0]
    extremes = np.where([isinstance(c, Extreme) for c in conditions], support, 0)
    best = [*_best_per_fact(conditions, extremes), *_best_per_fact(conditions, support)]
    return ((conditions[index], float(support[index])) for index in dict.fromkeys(best))


def _support(effects: Floats, subsets: Floats) -> Floats:
    """The z-score of each condition within each subset of the steps, on its better estimate."""
    total = np.tensordot(subsets.T, effects, axes=1)
    spread = np.sqrt(np.tensordot(subsets.T, effects**2, axes=1))
    scores: Floats = (total / np.maximum(spread, 1e-9)).max(axis=2)
    return scores


def _best_per_fact(conditions: Sequence[MoveCondition], support: Floats) -> list[int]:
    best: dict[str, int] = {}
    for index in np.argsort(-support.round(6), kind="stable"):
        if support[index] > 0:
            best.setdefault(conditions[index].fact, int(index))
    return list(best.values())

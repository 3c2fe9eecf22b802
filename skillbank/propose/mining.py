"""Proposes changes to a bank from episodes alone. It only proposes: the gate decides.

Where a move was picked from a pool, some of the pool fit a condition and the rest did not. If the
picks that fit went on to do better than those that did not, the condition is worth trying.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, combinations, islice, permutations, zip_longest

import numpy as np

from ...traces.records import View
from .. import edits
from ..conditions import Comparison, Either, Extreme, MoveCondition, MoveTest, tests_in
from ..edits import Candidate
from ..evidence.credit import Experience, Floats, luck, z_scores
from ..evidence.situations import Contrasts, Situation, situations
from ..evidence.vocabulary import (
    columns,
    holding,
    is_numeric,
    sharpened,
    state_conditions,
    thresholds,
)
from ..guard import fitting
from ..skill import Bank

LONGEST_PLAN = 6
MOST_PRECONDITIONS = 3
PAIRED_FACTS, PAIRED_STATE_FACTS = 4, 12
RETUNING_CUTS, RETUNING_STEPS = 50, (1, -1, 3, -3)


def propose(
    bank: Bank,
    experience: Experience,
    limit: int,
    *,
    tried: Container[str] = (),
    per: str | None = None,
    more: Iterable[Iterable[Candidate]] = (),
) -> list[Candidate]:
    """The best-supported changes, leaving out those that lead to a policy already `tried`.

    With `per`, a new skill requires one value of that state fact, which keeps a bank for each.
    `more` holds further families of changes, found by other means.
    """
    found = situations(bank, experience, per)
    families = [
        *(
            [candidate for situation in found for candidate in family(bank, situation)]
            for family in (_extensions, _special_cases, _rearrangements)
        ),
        _retunings(bank, experience, per),
        *more,
    ]
    # Families take turns, since support means something else in each. What luck could explain
    # waits, because in a slow game only a few candidates are screened.
    fresh = [[e for e in family if e.bank.policy_id() not in tried] for family in families]
    fresh = [sorted(family, key=lambda candidate: -candidate.support) for family in fresh]
    likely = [iter(fresh[0]), *((e for e in family if e.support >= 0) for family in fresh[1:])]
    # Extensions pay most often, so their iterator is listed twice, which gives it two turns.
    turns = chain.from_iterable(zip_longest(*likely, likely[0]))
    rest = chain.from_iterable(zip_longest(*fresh))
    distinct: dict[str, Candidate] = {}
    for candidate in filter(None, chain(turns, rest)):
        distinct.setdefault(candidate.bank.policy_id(), candidate)
    views = [step.view for step in experience.steps]
    return list(islice(_distinct_in_play(distinct.values(), bank, views), limit))


def _distinct_in_play(
    candidates: Iterable[Candidate], bank: Bank, views: Sequence[View]
) -> Iterator[Candidate]:
    """Keep the candidates that would have played differently from the bank and from each other."""

    def allowing(bank: Bank) -> Callable[[int], int]:
        """By row, a hash of the moves allowed. The lists themselves would fill the memory."""

        @cache
        def allowed(row: int) -> int:
            skill = bank.in_charge(views[row])
            steps = [step.rules for step in skill.plan] if skill else [()]
            return hash(tuple(tuple(fitting(move, views[row])) for move in steps))

        return allowed

    kept, rows = [allowing(bank)], range(len(views))
    for candidate in candidates:
        allowed = allowing(candidate.bank)
        if all(any(allowed(row) != other(row) for row in rows) for other in kept):
            kept.append(allowed)
            yield candidate


def _extensions(bank: Bank, situation: Situation) -> Iterator[Candidate]:
    """One more condition: first, last, or second, since a long plan leaves no ties to break."""
    plan, skill = situation.plan, situation.skill
    if not skill:
        for condition, support in _promising(situation.front):
            yield edits.cover(bank, situation.requires, [condition], support)
    elif len(plan) < LONGEST_PLAN:
        for condition, support in _promising(situation.front):
            yield edits.replan(bank, skill, _led_by(condition, plan), support)
            if len(plan) > 1 and condition != plan[0]:
                yield edits.replan(bank, skill, _inserted(condition, plan, 1), support)
        for condition, support in _promising(situation.back):
            if condition not in plan:
                yield edits.replan(bank, skill, [*plan, condition], support)


def _special_cases(bank: Bank, situation: Situation) -> Iterator[Candidate]:
    """A condition that comes first only in some states."""
    room = MOST_PRECONDITIONS - len(situation.requires)
    if len(situation.plan) >= LONGEST_PLAN:
        return
    for tests, best, support in _niches(situation.front):
        for first in dict.fromkeys([sharpened(best), best]) if len(tests) <= room else ():
            move = _led_by(first, situation.plan)
            if not situation.skill:
                yield edits.cover(bank, [*situation.requires, *tests], move, support)
            else:
                yield edits.split(bank, situation.skill, tests, move, support)


def _niches(evidence: Contrasts) -> Iterator[tuple[list[Comparison], MoveTest, float]]:
    """Where a condition helps and nowhere else: by each state fact, and by the best pair."""
    states, conditions, effects = evidence
    tests = state_conditions(states)
    if not (tests and conditions):
        return

    def support(holds: Floats) -> Floats:
        contrast: Floats = z_scores(effects, holds) - z_scores(effects, 1 - holds).clip(min=0)
        return contrast.round(6)

    holds = holding(tests, states)
    alone = support(holds)
    for index in _best_per_fact(tests, alone.max(axis=1)):
        strength = float(alone[index].max()) - luck(alone.size)
        yield [tests[index]], conditions[alone[index].argmax()], strength

    # Two facts may matter only together, so pairs are drawn from the evenest splits, not the best.
    evenness = np.minimum(holds.mean(axis=0), 1 - holds.mean(axis=0))
    halves = [tests[index] for index in _best_per_fact(tests, evenness)[:PAIRED_STATE_FACTS]]
    sides = [*halves, *(test.opposite() for test in halves)]
    if pairs := [[a, b] for a, b in combinations(sides, 2) if a.fact != b.fact]:
        truth = dict(zip(sides, holding(sides, states).T, strict=True))
        together = support(np.column_stack([truth[a] * truth[b] for a, b in pairs]))
        pair, column = np.unravel_index(together.argmax(), together.shape)
        if together.max() > alone.max() + 1:
            yield pairs[pair], conditions[column], float(together.max()) - luck(together.size)


def _rearrangements(bank: Bank, situation: Situation) -> Iterator[Candidate]:
    """Ways out of the dead ends that adding one condition at a time runs into.

    A new skill may start with two conditions, since some help only together. An old one may have
    any condition sharpened, moved up or left out, since the one found first need not matter most.
    """
    plan, skill = situation.plan, situation.skill
    if not skill:
        by_fact: dict[str, tuple[MoveCondition, float]] = {}
        for condition, support in _promising(situation.front):
            by_fact.setdefault(condition.fact, (condition, support))
        leaders = sorted(by_fact.values(), key=lambda entry: -entry[1])[:PAIRED_FACTS]
        for (first, one), (second, other) in permutations(leaders, 2):
            yield edits.cover(bank, situation.requires, (first, second), (one + other) / 2)
        return
    for sharp in map(sharpened, plan):
        if sharp not in plan:
            yield edits.replan(bank, skill, _led_by(sharp, plan))
    for old in reversed(plan):
        for place in range(plan.index(old)):
            yield edits.replan(bank, skill, _inserted(old, plan, place))
    for old in reversed(plan) if len(plan) > 1 else ():
        yield edits.replan(bank, skill, [other for other in plan if other != old])


def _retunings(bank: Bank, experience: Experience, per: str | None) -> Iterator[Candidate]:
    """Each precondition moved a little or dropped, and each skill left out in case it does harm."""
    seen = columns(experience.states)
    for skill in bank.skills:
        for test in (t for t in skill.requires if isinstance(t, Comparison) and t.fact != per):
            others = [other for other in skill.requires if other != test]
            values = seen.get(test.fact)
            if values and is_numeric(values) and test.operator not in ("==", "!="):
                levels = thresholds(values, RETUNING_CUTS)
                here = bisect_left(levels, test.value)
                for step in (step for step in RETUNING_STEPS if 0 <= here + step < len(levels)):
                    moved = Comparison(test.fact, test.operator, levels[here + step])
                    yield edits.rescope(bank, skill, [*others, moved], support=1 / abs(step))
            yield edits.rescope(bank, skill, others)
        if len(bank.skills) > 1 or skill.evidence.gain is None:
            yield edits.retire(bank, skill)


def _led_by(first: MoveCondition, plan: Sequence[MoveCondition]) -> list[MoveCondition]:
    """The plan with a condition in front, and without those that it leaves nothing to decide."""
    settles = isinstance(first, Extreme) or (
        not isinstance(first, Either) and first.operator == "=="
    )
    settled = {test.fact for test in tests_in([first]) if settles}
    return [first, *(c for c in plan if c != first and {t.fact for t in tests_in([c])} != settled)]


def _inserted(new: MoveCondition, plan: Sequence[MoveCondition], place: int) -> list[MoveCondition]:
    return [*plan[:place], *_led_by(new, plan[place:])]


def _promising(evidence: Contrasts) -> Iterator[tuple[MoveTest, float]]:
    """For each fact, its better extreme, and after those any test with more support still."""
    _, conditions, effects = evidence
    support = z_scores(effects, np.ones((len(effects), 1)))[0]
    extremes = np.where([isinstance(c, Extreme) for c in conditions], support, 0)
    best = [*_best_per_fact(conditions, extremes), *_best_per_fact(conditions, support)]
    rivals = Counter((c.fact, isinstance(c, Extreme)) for c in conditions)
    for index in dict.fromkeys(best):
        condition = conditions[index]
        tries = rivals[condition.fact, isinstance(condition, Extreme)]
        yield condition, float(support[index]) - luck(tries // 2)


def _best_per_fact(conditions: Sequence[MoveTest], support: Floats) -> list[int]:
    best: dict[str, int] = {}
    for index in np.argsort(-support.round(6), kind="stable"):
        if support[index] > 0:
            best.setdefault(conditions[index].fact, int(index))
    return list(best.values())

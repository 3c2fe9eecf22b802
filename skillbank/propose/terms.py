"""Reads off logged play which terms are worth a weight, and in which situations."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from ...traces.records import Fact, View
from ..conditions import Comparison
from ..edits import SPAN
from ..evidence.credit import Floats
from ..evidence.vocabulary import columns, holding, state_conditions
from ..guard import fitting
from ..naming import slug, unique
from ..skill import Bank, PlanStep, Skill
from ..weights import Term, Weights

RICH = 3
"""A menu whose moves differ in so many numbers needs no help from the state's facts."""
FEW_KINDS, MOST_TERMS = 5, 16
FITTED_VIEWS, SHRINKAGE = 600, 0.01


def terms_for(views: Sequence[View]) -> list[Term]:
    """Each number on which moves differ, and each of a few words.

    Where moves differ in little, as a yes and a no do, what counts is when to make them.
    """
    numbers, words = _differences(views)
    terms = [*numbers, *words]
    if len(numbers) < RICH:
        terms += [Term(term.of, test) for test in _evenest_tests(views) for term in terms]
    return terms[:MOST_TERMS]


def spreads(terms: Sequence[Term], step: PlanStep, views: Sequence[View]) -> tuple[Floats, Floats]:
    """By term: how far it varies among the moves that the step leaves, and how often it does."""
    variances = np.zeros((max(len(views), 1), len(terms)))
    for row, view in enumerate(views):
        state, moves = view.known, [view.moves[index].facts for index in fitting(step.move, view)]
        variances[row] = np.var([term.values(moves, state) for term in terms], axis=-1)
    varies = (variances > 0).sum(axis=0)
    return np.sqrt(variances.sum(axis=0) / np.maximum(varies, 1)), varies / len(variances)


def fresh(bank: Bank, views: Sequence[View], per: str | None) -> Bank | None:
    """The bank with a skill of weights for each situation, in place of its mined ones.

    A situation is a kind of menu, for one value of the fact `per`. If no menu has several numbers
    to trade against each other, conditions can say all that weights could, and there is no bank.
    """
    views = [view for view in views if len(view.moves) > 1]
    facts = [fact for fact in dict.fromkeys([per, _menu_fact(views)]) if fact]
    groups: dict[tuple[Comparison, ...], list[View]] = {}
    for view in views:
        scope = (Comparison(fact, "==", view.facts[fact]) for fact in facts if fact in view.facts)
        groups.setdefault(tuple(scope), []).append(view)
    if not any(len(_differences(group)[0]) >= RICH for group in groups.values()):
        return None
    kept, skills = [skill for skill in bank.skills if not skill.mined], list[Skill]()
    for requires in sorted(groups, key=lambda tests: (-len(tests), str(tests))):
        name = slug("-".join(["weigh", *(str(test.value) for test in requires)]))
        if terms := terms_for(groups[requires]):
            step = PlanStep(prefer=_imitating(bank, terms, groups[requires]), repeat=SPAN)
            name = unique(name if requires else "weigh-moves", [*kept, *skills])
            skills.append(
                Skill(name=name, summary="", requires=requires, plan=(step,), origin="statistics")
            )
    return bank.with_skills([*skills, *kept])


def _imitating(bank: Bank, terms: Sequence[Term], views: Sequence[View]) -> Weights:
    """Fit weights to the moves that the bank's plans begin with, so that tuning starts near it.

    The fit is a softmax over each menu, with an L2 penalty. A bank with no rules gives all zeros.
    """
    from scipy.optimize import minimize

    menus, picks = [], []
    for view in views[:: len(views) // FITTED_VIEWS + 1]:
        skill, moves = bank.in_charge(view), [move.facts for move in view.moves]
        menu = np.array([term.values(moves, view.known) for term in terms], dtype=float).T
        menus.append(menu := menu - menu.mean(axis=0))
        picks.append(menu[fitting(skill.step_at(0).rules if skill else (), view)].mean(axis=0))
    starts, rows = np.cumsum([0, *map(len, menus[:-1])]), np.concatenate(menus)
    spread, picked = np.maximum(rows.std(axis=0), 1e-12), np.mean(picks, axis=0)

    def loss(scaled: Floats) -> float:
        weights = scaled / spread
        surprise = np.logaddexp.reduceat(rows @ weights, starts).mean() - picked @ weights
        return float(surprise + SHRINKAGE * scaled @ scaled)

    scaled = minimize(loss, np.zeros(len(terms))).x.round(1)
    pairs = zip(terms, (scaled / spread).tolist(), strict=True)
    return Weights(tuple(pair for pair in pairs if pair[1]) or ((terms[0], 0.0),))


def _differences(views: Sequence[View]) -> tuple[list[Term], list[Term]]:
    varying = {
        fact
        for view in views
        for fact, values in columns(move.facts for move in view.moves).items()
        if len(set(values)) > 1
    }
    numbers, words = list[Term](), list[Term]()
    for fact, values in columns(move.facts for view in views for move in view.moves).items():
        if fact in varying and not any(isinstance(value, str) for value in values):
            numbers.append(Term(fact))
        elif fact in varying and len(kinds := dict.fromkeys(values)) <= FEW_KINDS:
            words += [Term(Comparison(fact, "==", kind)) for kind in sorted(kinds, key=str)[1:]]
    return numbers, words


def _evenest_tests(views: Sequence[View]) -> list[Comparison]:
    """For each state fact, the test that splits these states most evenly."""
    states = [view.facts for view in views]
    tests = [test for test in state_conditions(states, cuts=5) if test.operator != "<="]
    unevenness = abs(holding(tests, states).mean(axis=0) - 0.5) if tests else []
    best: dict[str, Comparison] = {}
    for index in np.argsort(unevenness, kind="stable"):
        if tests[index].operator != "==" or type(tests[index].value) in (str, bool):
            best.setdefault(tests[index].fact, tests[index])
    for test in tests:  # A number with two values has no thresholds.
        best.setdefault(test.fact, test)
    return list(best.values())


def _menu_fact(views: Sequence[View]) -> str | None:
    """The state fact that best tells which facts the moves will have, if menus differ in that."""
    menus = [frozenset(view.moves[0].facts) for view in views]

    def accuracy(values: Sequence[Fact | None]) -> float:
        commonest = {
            v: menu for (v, menu), _ in Counter(zip(values, menus, strict=True)).most_common()[::-1]
        }
        return fmean([commonest[v] == menu for v, menu in zip(values, menus, strict=True)] or [1])

    scores = {
        fact: accuracy([view.facts.get(fact) for view in views])
        for fact, values in columns(view.facts for view in views).items()
        if isinstance(values[0], str) and len(set(values)) <= 2 * FEW_KINDS
    }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] > max(accuracy([None] * len(views)), 0.9) else None

"""Keeps a bank small: proposes to retire, merge or simplify whatever makes no difference."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean

from ...traces.records import Step, View
from .. import edits
from ..edits import Candidate
from ..evidence.vocabulary import separating
from ..guard import fitting
from ..naming import Conditions
from ..skill import Bank, Skill

IDLE = 0.02
ALIKE = 0.85


def propose(bank: Bank, steps: Sequence[Step], per: str | None = None) -> list[Candidate]:
    """The largest cuts first. `steps` should span the replay buffer as well as recent play.

    Skills for different values of the fact `per` are never merged.
    """
    views, owners = [step.view for step in steps], [bank.guide(step) for step in steps]
    covered = {
        skill.name: [view for view, owner in zip(views, owners, strict=True) if owner is skill]
        for skill in bank.skills
    }
    used = [skill for skill in bank.skills if covered[skill.name]]
    cuts = [
        edits.retire(bank, skill, dormant=not any(skill.applies(view.known) for view in views))
        for skill in bank.skills
        if skill not in used
    ]
    for upper, lower in combinations(used, 2):
        both = covered[upper.name] + covered[lower.name]
        sides = {view.facts.get(per) for view in both} if per else ()
        if len(sides) < 2 and _play_alike(upper, lower, both):
            kept, other = sorted((lower, upper), key=lambda skill: -len(covered[skill.name]))
            shared = [test for test in upper.requires if test in lower.requires]
            higher = bank.skills[: bank.skills.index(lower) + 1]
            rest = [v.known for v, owner in zip(views, owners, strict=True) if owner not in higher]
            rest = [state for state in rest if all(test.holds(state) for test in shared)]
            requires = [*shared, *separating([view.known for view in both], rest, cover=1)]
            cuts.append(edits.merge(bank, kept, other, requires))
    cuts += [cut for skill in used for cut in _simplifications(bank, skill, covered[skill.name])]
    return cuts


def _simplifications(bank: Bank, skill: Skill, views: Sequence[View]) -> Iterator[Candidate]:
    plan = skill.plan[0].move
    for condition in plan if len(skill.plan) == 1 and len(plan) > 1 else ():
        rest = [other for other in plan if other != condition]
        if _agreement(plan, rest, _where_it_narrows([condition], views)) > 1 - IDLE:
            yield edits.replan(bank, skill, rest)


def _play_alike(one: Skill, other: Skill, views: Sequence[View]) -> bool:
    """Prose alone cannot be compared, so such skills are never merged."""
    return len(one.plan) == len(other.plan) and all(
        first.move
        and second.move
        and _agreement(first.move, second.move, _where_it_narrows(first.move + second.move, views))
        >= ALIKE
        for first, second in zip(one.plan, other.plan, strict=True)
    )


def _where_it_narrows(conditions: Conditions, views: Sequence[View]) -> list[View]:
    """A condition may matter on one turn of a game, and must not be judged on all the others."""
    return [view for view in views if len(fitting(conditions, view)) < len(view.moves)]


def _agreement(one: Conditions, other: Conditions, views: Sequence[View]) -> float:
    return fmean([fitting(one, view) == fitting(other, view) for view in views] or [True])

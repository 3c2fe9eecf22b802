"""The life of the active skill. The follower and the decision agent share these rules."""

from itertools import takewhile
from typing import TypedDict

from ..traces.records import Ending, Facts, Segment, View
from .conditions import tests_in
from .skill import Bank, PlanStep, Skill

PATIENCE = 4
"""A last plan step of at least this many moves is open-ended. It ends early on success, or
after this many moves without a reward."""


class Activation(TypedDict):
    """A skill in progress. It is plain JSON, so it can live in graph state.

    `facts` holds the starting values that its contract speaks of. `passed_over` names the skills
    of higher priority that applied at its start, and so do not interrupt it.
    """

    skill: str
    start: int
    facts: Facts
    passed_over: list[str]


def begin(bank: Bank, skill: str, step: int, view: View) -> Activation:
    known = view.known
    watched = {test.fact for test in tests_in(bank[skill].ensures)}
    facts = {name: value for name, value in known.items() if name in watched}
    return Activation(skill=skill, start=step, facts=facts, passed_over=_above(bank, skill, known))


def current_step(bank: Bank, active: Activation, step: int) -> PlanStep:
    return bank[active["skill"]].step_at(step - active["start"])


def review(bank: Bank, active: Activation, step: int, view: View) -> Segment | None:
    """The finished segment, if the skill ends before this step. A view with no moves is the end."""
    skill, known = bank[active["skill"]], view.known
    made, last = step - active["start"], skill.plan[-1].repeat
    open_ended = made - (skill.length - last) if last >= PATIENCE else 0
    ending: Ending
    if made >= skill.length:
        ending = "done"
    elif not view.moves:
        ending = "game-over"
    elif skill.aborts(known):
        ending = "aborted"
    elif not skill.applies(known):
        ending = "inapplicable"
    elif open_ended > 0 and _succeeded(skill, active["facts"], known):
        ending = "succeeded"
    elif min(open_ended, view.dry_spell) >= PATIENCE:
        ending = "stalled"
    elif set(_above(bank, skill.name, known)) - set(active["passed_over"]):
        ending = "outranked"
    else:
        return None
    return close(bank, active, step, view, ending)


def close(bank: Bank, active: Activation, step: int, view: View, ending: Ending) -> Segment:
    """End the skill, and check its contract."""
    passed = bank[active["skill"]].delivered(active["facts"], view.known)
    return Segment(active["skill"], active["start"], step, ending, passed)


def _succeeded(skill: Skill, before: Facts, now: Facts) -> bool:
    """The contract holds, and would not have held had nothing happened."""
    return bool(skill.delivered(before, now)) and not skill.delivered(before, before)


def _above(bank: Bank, name: str, facts: Facts) -> list[str]:
    """The applicable skills of higher priority."""
    higher = takewhile(lambda skill: skill.name != name, bank.skills)
    return [skill.name for skill in higher if skill.applies(facts)]

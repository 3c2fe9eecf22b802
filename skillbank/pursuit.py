"""The life of the active skill. The follower and the decision agent share these rules."""

from itertools import takewhile
from typing import TypedDict

from ..traces.records import Ending, Facts, Segment
from .skill import Bank, PlanStep


class Pursuit(TypedDict):
    """A skill in progress. It is plain JSON, so it can live in graph state."""

    skill: str
    start: int
    facts: Facts
    passed_over: list[str]


def begin(bank: Bank, skill: str, step: int, facts: Facts) -> Pursuit:
    return Pursuit(skill=skill, start=step, facts=facts, passed_over=_rivals(bank, skill, facts))


def current_step(bank: Bank, pursuit: Pursuit, step: int) -> PlanStep:
    return bank[pursuit["skill"]].step_at(step - pursuit["start"])


def review(bank: Bank, pursuit: Pursuit, step: int, facts: Facts, *, over: bool) -> Segment | None:
    """The finished segment, with its contract checked, if the skill ends before this step."""
    skill = bank[pursuit["skill"]]
    ending: Ending
    if step - pursuit["start"] >= skill.length:
        ending = "done"
    elif over:
        ending = "game-over"
    elif skill.aborts(facts):
        ending = "aborted"
    elif not skill.applies(facts):
        ending = "inapplicable"
    elif set(_rivals(bank, skill.name, facts)) - set(pursuit["passed_over"]):
        ending = "outranked"
    else:
        return None
    passed = skill.delivered(pursuit["facts"], facts)
    return Segment(skill.name, pursuit["start"], step, ending, passed)


def _rivals(bank: Bank, name: str, facts: Facts) -> list[str]:
    """The applicable skills of higher priority."""
    higher = takewhile(lambda skill: skill.name != name, bank.skills)
    return [skill.name for skill in higher if skill.applies(facts)]

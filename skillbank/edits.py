"""Changes to a bank. A mined skill's name and prose are written from its conditions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal

from ..traces.statistics import Estimate
from .conditions import Comparison, Extreme, MoveCondition
from .segments import SPAN
from .skill import Bank, PlanStep, Skill


@dataclass(frozen=True, slots=True)
class Edit:
    """A proposed change, with the bank that it leads to.

    `support` is the strength of the evidence in the traces, in standard errors.
    """

    kind: Literal["add", "refine", "simplify", "retire"]
    skill: Skill
    bank: Bank
    support: float = 0.0

    @property
    def shrinks(self) -> bool:
        return self.kind in ("simplify", "retire")

    def credited(self, gain: Estimate) -> Bank:
        """The resulting bank, with the measured gain recorded on the skill."""
        if self.shrinks:
            return self.bank
        evidence = self.skill.evidence.model_copy(update={"gain": gain})
        measured = self.skill.model_copy(update={"evidence": evidence})
        return Bank(skills=tuple(measured if s is self.skill else s for s in self.bank.skills))

    def __str__(self) -> str:
        plan = ", ".join(str(test) for step in self.skill.plan for test in step.move)
        when = " and ".join(map(str, self.skill.requires))
        return f"{self.kind}: {plan}" + (f" when {when}" if when else "")


def add(
    bank: Bank,
    requires: Sequence[Comparison],
    move: Sequence[MoveCondition],
    support: float,
    parent: Skill | None = None,
) -> Edit:
    """A new skill: a special case that goes just above its parent, or else at the bottom."""
    skill = _compose(requires, move, bank.skills, parent)
    at = bank.skills.index(parent) if parent else len(bank.skills)
    return Edit("add", skill, Bank(skills=(*bank.skills[:at], skill, *bank.skills[at:])), support)


def replan(bank: Bank, old: Skill, move: Sequence[MoveCondition], support: float = 0.0) -> Edit:
    """The next version of a skill, with other move conditions."""
    others = [skill for skill in bank.skills if skill is not old]
    skill = _compose(old.requires, move, others, old)
    simpler = len(move) < len(old.plan[0].move)
    skill = skill.model_copy(update={"version": old.version + 1})
    if simpler:
        skill = skill.model_copy(update={"ensures": old.ensures, "evidence": old.evidence})
    skills = tuple(skill if other is old else other for other in bank.skills)
    return Edit("simplify" if simpler else "refine", skill, Bank(skills=skills), support)


def retire(bank: Bank, skill: Skill) -> Edit:
    return Edit("retire", skill, Bank(skills=tuple(s for s in bank.skills if s is not skill)))


def _compose(
    requires: Sequence[Comparison],
    move: Sequence[MoveCondition],
    others: Sequence[Skill],
    parent: Skill | None,
) -> Skill:
    advice = "Prefer moves with " + ", then ".join(map(_in_words, move)) + "."
    when = " and ".join(map(_in_words, requires))
    title = _in_words(move[0]).removeprefix("the ") + (f" when {when}" if when else "")
    return Skill(
        name=_unused_name(title, others),
        summary=f"With {when}: {advice}" if when else advice,
        requires=tuple(requires),
        plan=(PlanStep(say=advice, move=tuple(move), repeat=SPAN),),
        parents=(f"{parent.name}@{parent.version}",) if parent else (),
    )


def _in_words(condition: MoveCondition) -> str:
    fact = condition.fact.replace("_", " ")
    if isinstance(condition, Extreme):
        return f"the {condition.end} {fact}"
    relation = {"==": "", "!=": "not ", "<=": "at most ", ">=": "at least "}
    value = str(condition.value).lower() if isinstance(condition.value, bool) else condition.value
    return f"{fact} {relation.get(condition.operator, f'{condition.operator} ')}{value}"


def _unused_name(title: str, others: Sequence[Skill]) -> str:
    words = re.findall(r"[a-z0-9]+", re.sub(r" -(?=\d)", " minus ", title.lower()))
    stem = "-".join(words)[:60].rstrip("-") or "skill"
    taken = {skill.name for skill in others}
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if name not in taken)

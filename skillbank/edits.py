"""Changes to a bank. A mined skill's name and prose are written from its conditions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby
from typing import Any, Literal, TypeAlias

from ..traces.records import Facts
from ..traces.statistics import Estimate
from .conditions import Comparison, MoveCondition, phrased
from .skill import MAX_CONDITIONS, MAX_PROSE, Bank, Evidence, PlanStep, Skill

SPAN = 4
"""The moves that a one-step mined plan covers, and so the stretch that its contract is about."""

Conditions: TypeAlias = Sequence[MoveCondition]
Kind: TypeAlias = Literal["materialize", "refine", "split", "simplify", "merge", "retire"]
CUTS: tuple[Kind, ...] = ("simplify", "merge", "retire")


@dataclass(frozen=True, slots=True)
class Edit:
    """A proposed change to one skill, with the bank that it leads to.

    `support` is the strength of the evidence in the traces, in standard errors beyond luck. A
    `dormant` skill applied nowhere in them. A `written` one brings a model's new prose, which the
    follower cannot read and so cannot judge.
    """

    kind: Kind
    skill: Skill
    bank: Bank
    support: float = 0.0
    dormant: bool = False
    written: bool = False

    @property
    def shrinks(self) -> bool:
        return self.kind in CUTS

    def credited(self, gain: Estimate) -> Bank:
        """The resulting bank, with the measured gain recorded on the skill."""
        if self.shrinks:
            return self.bank
        evidence = self.skill.evidence.model_copy(update={"gain": gain})
        return _swapped(self.bank, self.skill, self.skill.model_copy(update={"evidence": evidence}))

    def __str__(self) -> str:
        steps = [", ".join(map(str, step.move)) or step.say for step in self.skill.plan]
        when = " and ".join(map(str, self.skill.requires))
        return f"{self.kind}: {'; then '.join(steps)}" + (f" when {when}" if when else "")


def cover(bank: Bank, requires: Sequence[Comparison], move: Conditions, support: float) -> Edit:
    """A new skill at the bottom, for states that no skill covers."""
    skill = _compose(requires, [move], bank.skills)
    return Edit("materialize", skill, Bank(skills=(*bank.skills, skill)), support)


def introduce(
    bank: Bank,
    requires: Sequence[Comparison],
    plan: Sequence[Conditions],
    support: float,
    origin: Literal["statistics", "vae"] = "statistics",
) -> Edit:
    """A new skill above all the others. `plan` has the conditions for each move in turn."""
    skill = _compose(requires, plan, bank.skills).model_copy(update={"origin": origin})
    return Edit("materialize", skill, Bank(skills=(skill, *bank.skills)), support)


def adopt(bank: Bank, skill: Skill) -> Edit:
    """A skill that a model wrote: the next version of its namesake, or else a new one.

    A new one goes on top if it has preconditions, and otherwise above the skills that have none.
    """
    skill = skill.model_copy(update={"origin": "model"})
    for old in bank.skills:
        if old.name == skill.name:
            skill = skill.model_copy(update=_descent(old))
            return Edit("refine", skill, _swapped(bank, old, skill), written=True)
    skills = list(bank.skills)
    general = (index for index, old in enumerate(skills) if not old.requires)
    skills.insert(0 if skill.requires else next(general, len(skills)), skill)
    return Edit("materialize", skill, Bank(skills=tuple(skills)), written=True)


def split(
    bank: Bank, parent: Skill, tests: Sequence[Comparison], move: Conditions, support: float
) -> Edit:
    """A special case of a skill, just above it. The parent keeps the remaining states."""
    skill = _compose([*parent.requires, *tests], [move], bank.skills)
    inherited = {"abort": parent.abort, "mined_on_test": parent.mined_on_test}
    skill = skill.model_copy(update={"parents": (parent.label,), **inherited})
    skills = list(bank.skills)
    skills.insert(skills.index(parent), skill)
    return Edit("split", skill, Bank(skills=tuple(skills)), support)


def replan(bank: Bank, old: Skill, move: Conditions, support: float = 0.0) -> Edit:
    """The next version of a one-step skill, with other move conditions."""
    kind: Kind = "simplify" if len(move) < len(old.plan[0].move) else "refine"
    return _revise(bank, old, kind, old.requires, [move], support)


def rescope(bank: Bank, old: Skill, requires: Sequence[Comparison], support: float = 0.0) -> Edit:
    """The next version of a skill, with other preconditions."""
    kind: Kind = "simplify" if len(requires) < len(old.requires) else "refine"
    return _revise(bank, old, kind, requires, [step.move for step in old.plan], support)


def merge(bank: Bank, kept: Skill, other: Skill, requires: Sequence[Comparison]) -> Edit:
    """One skill for two, with the plan of `kept`, in the lower of their two places."""
    upper, lower = sorted((kept, other), key=bank.skills.index)
    rest = _swapped(retire(bank, upper).bank, lower, kept)
    edit = _revise(rest, kept, "merge", requires, [step.move for step in kept.plan], 0.0)
    version = max(kept.version, other.version) + 1  # It may come by either one's name.
    seen = tuple(dict.fromkeys(kept.mined_on_test + other.mined_on_test))
    descent = {"version": version, "parents": (kept.label, other.label), "mined_on_test": seen}
    skill = edit.skill.model_copy(update=descent)
    return Edit("merge", skill, _swapped(edit.bank, edit.skill, skill))


def kept_apart(edits: Sequence[Edit], per: str, states: Sequence[Facts]) -> list[Edit]:
    """The edits, with each new skill that spans values of the fact `per` made one for each."""
    values = dict.fromkeys(state[per] for state in states if per in state)
    apart = []
    for edit in edits:
        if edit.kind == "materialize" and all(test.fact != per for test in edit.skill.requires):
            apart += [_scoped(edit, Comparison(per, "==", value)) for value in values]
        else:
            apart.append(edit)
    return apart


def _scoped(edit: Edit, test: Comparison) -> Edit:
    """The same new skill, for only the states that pass the test."""
    old = edit.skill
    name = f"{old.name[:40].rstrip('-')}-{slug(str(test.value))[:20].rstrip('-')}"
    others = [skill for skill in edit.bank.skills if skill != old]
    changes = {"name": _unique(name, others), "requires": (test, *old.requires)[:MAX_CONDITIONS]}
    skill = old.model_copy(update=changes)
    return replace(edit, skill=skill, bank=_swapped(edit.bank, old, skill))


def retire(bank: Bank, skill: Skill, *, dormant: bool = False) -> Edit:
    rest = Bank(skills=tuple(other for other in bank.skills if other != skill))
    return Edit("retire", skill, rest, dormant=dormant)


def slug(title: str) -> str:
    """A valid skill name."""
    words = re.findall(r"[a-z0-9]+", re.sub(r" -(?=\d)", " minus ", title.lower()))
    return "-".join(words)[:60].rstrip("-") or "skill"


def advice(move: Conditions) -> str:
    """A mined plan step's prose."""
    wanted = ", then ".join(map(phrased, move))
    return f"Prefer moves with {wanted}."[:MAX_PROSE] if move else "Play any move."


def summary_of(requires: Sequence[Comparison], moves: Sequence[Conditions]) -> str:
    """A mined skill's summary, from the conditions of each step of its plan."""
    when = " and ".join(map(phrased, requires))
    leads = ", then ".join(map(_lead, moves))
    plan = advice(moves[0]) if len(moves) == 1 else f"Play in turn: {leads}."
    return (f"With {when}: {plan}" if when else plan)[:MAX_PROSE]


def _revise(
    bank: Bank,
    old: Skill,
    kind: Kind,
    requires: Sequence[Comparison],
    moves: Sequence[Conditions],
    support: float,
) -> Edit:
    changes: dict[str, Any] = {"requires": tuple(requires[:MAX_CONDITIONS]), **_descent(old)}
    says = [step.say for step in old.plan]
    # Anybody else's words stay, unless the condition that they led with has been overruled.
    lead = old.plan[0].move[:1]
    if old.mined or (kind == "refine" and lead and tuple(moves[0][:1]) != lead):
        fresh = _compose(requires, moves, [skill for skill in bank.skills if skill != old])
        changes |= {"name": fresh.name if old.mined else old.name, "summary": fresh.summary}
        says = [advice(move) for move in moves]
    changes["plan"] = tuple(
        PlanStep(say=say, move=tuple(move), repeat=step.repeat)
        for say, move, step in zip(says, moves, old.plan, strict=True)
    )
    if kind == "refine":  # Its contract was about other play, and must be learned again.
        promised = old.ensures if old.origin == "person" else ()  # Theirs is only measured again.
        changes |= {"ensures": promised, "evidence": Evidence(gain=old.evidence.gain)}
    skill = old.model_copy(update=changes)
    return Edit(kind, skill, _swapped(bank, old, skill), support)


def _compose(
    requires: Sequence[Comparison], plan: Sequence[Conditions], others: Sequence[Skill]
) -> Skill:
    runs = [(move, len(list(run))) for move, run in groupby(map(tuple, plan))]
    steps = [
        PlanStep(say=advice(move), move=move, repeat=SPAN if len(runs) == 1 else length)
        for move, length in runs
    ]
    moves, when = [move for move, _ in runs], " and ".join(map(phrased, requires))
    return Skill(
        name=_unique(slug(" ".join(map(_lead, moves)) + (f" when {when}" if when else "")), others),
        summary=summary_of(requires, moves),
        requires=tuple(requires),
        plan=tuple(steps),
        origin="statistics",
    )


def _lead(move: Conditions) -> str:
    return phrased(move[0]).removeprefix("the ") if move else "any move"


def _unique(stem: str, others: Sequence[Skill]) -> str:
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if all(name != other.name for other in others))


def _swapped(bank: Bank, old: Skill, new: Skill) -> Bank:
    return Bank(skills=tuple(new if skill == old else skill for skill in bank.skills))


def _descent(old: Skill) -> dict[str, Any]:
    return {"version": old.version + 1, "parents": (old.label,), "mined_on_test": old.mined_on_test}

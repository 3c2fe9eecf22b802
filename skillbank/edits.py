"""Edits to a bank, and candidates: the sets of edits that are proposed and judged together.

A skill keeps its name through every edit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from typing import Any, Literal, Self, TypeAlias

from ..traces.records import Facts
from ..traces.seeds import derive
from ..traces.statistics import Estimate
from .conditions import Comparison, StateCondition, all_of, tests_in
from .naming import Conditions, advice, name_for, reworded, slug, summary_of, unique
from .skill import MAX_CONDITIONS, Bank, Evidence, PlanStep, Sensor, Skill

SPAN = 4
"""The moves that a one-step mined plan covers, and so the segment that its contract is about."""

Kind: TypeAlias = Literal[
    "materialize", "refine", "split", "simplify", "merge", "retire", "reorder"
]
CUTS: tuple[Kind, ...] = ("simplify", "merge", "retire")


@dataclass(frozen=True, slots=True)
class Edit:
    """A change to one skill. `skill` is the skill as it will stand, or the one that is retired.

    It goes just `above` the skill of that name. Otherwise it takes the lowest place among the
    skills that it replaces, or the last place in the bank. It brings `sensors`, each in place of
    any of its name, and takes out those named in `drops`.
    """

    kind: Kind
    skill: Skill
    above: str | None = None
    sensors: tuple[Sensor, ...] = ()
    drops: tuple[str, ...] = ()

    @property
    def replaces(self) -> tuple[str, ...]:
        """The labels of the skills that it takes out of the bank."""
        if self.kind in ("materialize", "split"):
            return ()
        return (self.skill.label,) if self.kind in ("retire", "reorder") else self.skill.parents

    def applied(self, bank: Bank) -> Bank:
        skills = bank.skills
        places = [n for n, skill in enumerate(skills) if skill.name == self.above]
        places = places or [n for n, skill in enumerate(skills) if skill.label in self.replaces]
        place = max(places, default=len(skills))
        higher, lower = (
            [skill for skill in part if skill.label not in self.replaces]
            for part in (skills[:place], skills[place:])
        )
        sensors = {sensor.name: sensor for sensor in (*bank.sensors, *self.sensors)}
        return Bank(
            sensors=tuple(sensor for name, sensor in sensors.items() if name not in self.drops),
            skills=(*higher, *[self.skill] * (self.kind != "retire"), *lower),
        )

    def __str__(self) -> str:
        if self.kind == "reorder":
            return f"reorder: {self.skill.name} above {self.above}"
        steps = [", ".join(map(str, step.rules)) or step.say for step in self.skill.plan]
        when = all_of(self.skill.requires)
        senses = "".join(f", with the sensor {sensor.name}" for sensor in self.sensors)
        return f"{self.kind}: {'; then '.join(steps)}{f' when {when}' if when else ''}{senses}"


@dataclass(frozen=True, slots=True)
class Candidate:
    """Edits that stand or fall together, and the bank that they lead to.

    `support` is the strength of the evidence in past episodes, in standard errors beyond luck. A
    `dormant` candidate retires a skill that applied in none of them. A `written` one is a model's,
    and a `tuned` one has had its weights tuned.
    """

    edits: tuple[Edit, ...]
    bank: Bank
    support: float = 0.0
    dormant: bool = False
    written: bool = False
    tuned: bool = False

    @classmethod
    def of(cls, parent: Bank, *edits: Edit, **notes: Any) -> Self:
        return cls(edits, reduce(lambda bank, edit: edit.applied(bank), edits, parent), **notes)

    @property
    def id(self) -> str:
        """The same for the same edits, whichever bank they are made to."""
        parts = [
            (edit.kind, edit.skill.name, edit.replaces, edit.kind == "reorder" and edit.above, new)
            for edit in self.edits
            for new in [Bank(sensors=edit.sensors, skills=(edit.skill,)).policy_id()]
        ]
        return f"{derive(parts):08x}"

    @property
    def shrinks(self) -> bool:
        return all(edit.kind in CUTS for edit in self.edits)

    @property
    def mined(self) -> bool:
        return self.tuned or all(edit.skill.mined for edit in self.edits)

    @property
    def has_conditions(self) -> bool:
        """Whether it says anything about moves that a program could follow."""
        return any(step.rules for edit in self.edits for step in edit.skill.plan)

    @property
    def names(self) -> list[str]:
        """Those of the skills that it adds, changes or takes out."""
        labels = (label for edit in self.edits for label in (edit.skill.name, *edit.replaces))
        return list(dict.fromkeys(label.partition("@")[0] for label in labels))

    def on(self, parent: Bank) -> Self | None:
        """The same edits to another bank, or None if a skill that they touch is not as it was."""
        bank = parent
        for edit in self.edits:
            if not {skill.label for skill in bank.skills} >= set(edit.replaces):
                return None
            try:
                bank = edit.applied(bank)
            except ValueError:  # Its name is taken, or there are too many sensors.
                return None
        return replace(self, bank=bank)

    def credited(self, gain: Estimate, confidence: float) -> Bank:
        """The resulting bank, with the measured gain on each skill that it adds or rewrites."""
        names = [edit.skill.name for edit in self.edits if edit.kind not in (*CUTS, "reorder")]
        return with_gain(self.bank, names, gain, confidence)

    def __str__(self) -> str:
        return "tuned, " * self.tuned + " + ".join(map(str, self.edits))


def with_gain(bank: Bank, names: Sequence[str], gain: Estimate, confidence: float) -> Bank:
    def measured(skill: Skill) -> Skill:
        update = {"gain": gain, "confidence": confidence, "shared_by": len(names)}
        evidence = skill.evidence.model_copy(update=update)
        return skill.model_copy(update={"evidence": evidence})

    return bank.with_skills(measured(s) if s.name in names else s for s in bank.skills)


def cover(
    bank: Bank, requires: Sequence[StateCondition], move: Conditions, support: float
) -> Candidate:
    """A new skill at the bottom, for states that no skill covers."""
    edit = Edit("materialize", _compose(requires, [move], bank))
    return Candidate.of(bank, edit, support=support)


def introduce(
    bank: Bank,
    requires: Sequence[StateCondition],
    plan: Sequence[Conditions],
    support: float,
    origin: Literal["statistics", "vae"] = "statistics",
) -> Candidate:
    """A new skill above all the others. `plan` has the conditions for each move in turn."""
    skill = _compose(requires, plan, bank).model_copy(update={"origin": origin})
    top = bank.skills[0].name if bank.skills else None
    return Candidate.of(bank, Edit("materialize", skill, top), support=support)


def split(
    bank: Bank, parent: Skill, tests: Sequence[StateCondition], move: Conditions, support: float
) -> Candidate:
    """A special case of a skill, just above it. The parent keeps the remaining states."""
    skill = _compose([*parent.requires, *tests], [move], bank)
    if prefer := parent.plan[0].prefer:
        plan = (skill.plan[0].model_copy(update={"prefer": prefer}),)
        skill = reworded(skill.model_copy(update={"plan": plan}))
    inherited = {"abort": parent.abort, "mined_on_test": parent.mined_on_test}
    skill = skill.model_copy(update={"parents": (parent.label,), **inherited})
    return Candidate.of(bank, Edit("split", skill, parent.name), support=support)


def replan(bank: Bank, old: Skill, move: Conditions, support: float = 0.0) -> Candidate:
    """The next version of a one-step skill, with other move conditions."""
    kind: Kind = "simplify" if len(move) < len(old.plan[0].move) else "refine"
    return Candidate.of(bank, _revised(old, kind, old.requires, [move]), support=support)


def rescope(
    bank: Bank, old: Skill, requires: Sequence[StateCondition], support: float = 0.0
) -> Candidate:
    """The next version of a skill, with other preconditions."""
    kind: Kind = "simplify" if len(requires) < len(old.requires) else "refine"
    edit = _revised(old, kind, requires, [step.move for step in old.plan])
    return Candidate.of(bank, edit, support=support)


def merge(bank: Bank, kept: Skill, other: Skill, requires: Sequence[StateCondition]) -> Candidate:
    """One skill for two, with the name and the plan of `kept`."""
    skill = _revised(kept, "merge", requires, [step.move for step in kept.plan]).skill
    return Candidate.of(bank, Edit("merge", skill.model_copy(update=descent(kept, other))))


def retire(bank: Bank, skill: Skill, *, dormant: bool = False) -> Candidate:
    return Candidate.of(bank, Edit("retire", skill), dormant=dormant)


def between(bank: Bank, goal: Bank) -> Candidate | None:
    """The edits that turn one bank into another, or None if no skill would play differently."""
    made, now, below = list[Edit](), bank, None
    for skill in reversed(goal.skills):
        names = [other.name for other in now.skills]
        if skill.name not in names:
            made.append(Edit("materialize", skill, below))
        elif (
            Bank(skills=(old := now[skill.name],)).policy_id() != Bank(skills=(skill,)).policy_id()
        ):
            fresh = {"ensures": old.ensures * (old.origin == "person"), "evidence": Evidence()}
            made.append(Edit("refine", skill.model_copy(update=descent(old) | fresh), below))
        elif below and names.index(below) < names.index(skill.name):
            made.append(Edit("reorder", old, below))
        now, below = Candidate.of(bank, *made).bank, skill.name
    wanted = {part.name for part in goal.skills}
    made += [Edit("retire", skill) for skill in bank.skills if skill.name not in wanted]
    if not made:
        return None
    sensors = tuple(sensor for sensor in goal.sensors if sensor not in bank.sensors)
    drops = {sensor.name for sensor in bank.sensors} - {sensor.name for sensor in goal.sensors}
    made[0] = replace(made[0], sensors=sensors, drops=tuple(sorted(drops)))
    return Candidate.of(bank, *made)


def kept_apart(
    bank: Bank, candidates: Sequence[Candidate], per: str, states: Sequence[Facts]
) -> list[Candidate]:
    """The candidates, with a new skill that spans values of the fact `per` made one for each."""
    values = dict.fromkeys(state[per] for state in states if per in state)
    apart = []
    for candidate in candidates:
        [edit] = candidate.edits
        old = edit.skill
        if edit.kind != "materialize" or any(test.fact == per for test in tests_in(old.requires)):
            apart.append(candidate)
            continue
        for value in values:
            name = unique(f"{slug(old.name, 40)}-{slug(str(value), 20)}", bank.skills)
            requires = (Comparison(per, "==", value), *old.requires)[:MAX_CONDITIONS]
            scoped = replace(
                edit, skill=old.model_copy(update={"name": name, "requires": requires})
            )
            apart.append(Candidate.of(bank, scoped, support=candidate.support))
    return apart


def descent(*parents: Skill) -> dict[str, Any]:
    """The fields that make a skill the next version of these."""
    return {
        "version": max(parent.version for parent in parents) + 1,
        "parents": tuple(parent.label for parent in parents),
        "mined_on_test": tuple(dict.fromkeys(s for p in parents for s in p.mined_on_test)),
    }


def _revised(
    old: Skill, kind: Kind, requires: Sequence[StateCondition], moves: Sequence[Conditions]
) -> Edit:
    changes: dict[str, Any] = {"requires": tuple(requires[:MAX_CONDITIONS]), **descent(old)}
    changes["plan"] = tuple(
        step.model_copy(update={"move": tuple(move)})
        for move, step in zip(moves, old.plan, strict=True)
    )
    if kind == "refine":  # Its contract was about other play, and must be learned again.
        promised = old.ensures if old.origin == "person" else ()  # Theirs is only measured again.
        measured = old.evidence.of_gain
        changes |= {"ensures": promised, "evidence": measured}
    skill, lead = old.model_copy(update=changes), old.plan[0].move[:1]
    # A person's or a model's words stay, unless the condition that they led with is overruled.
    is_overruled = kind == "refine" and lead and tuple(moves[0][:1]) != lead
    return Edit(kind, reworded(skill) if old.mined or is_overruled else skill)


def _compose(requires: Sequence[StateCondition], plan: Sequence[Conditions], bank: Bank) -> Skill:
    runs = [(move, len(list(run))) for move, run in groupby(map(tuple, plan))]
    return Skill(
        name=unique(name_for(requires, plan[0]), bank.skills),
        summary=summary_of(requires, [move for move, _ in runs]),
        requires=tuple(requires),
        plan=tuple(
            PlanStep(say=advice(move), move=move, repeat=SPAN if len(runs) == 1 else length)
            for move, length in runs
        ),
        origin="statistics",
    )

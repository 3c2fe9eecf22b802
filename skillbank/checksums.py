"""Tells which skills in a file were edited by hand, since their evidence no longer holds.

A skill's seal is a digest of its rules, then a digest of each piece of its prose.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import Any

from .conditions import Comparison
from .naming import advice, slug, summary_of
from .skill import Evidence, Sensor, Skill

_RULES = {"requires", "ensures", "abort"}
# Apart from the prose, these are the fields that do not change how a skill plays.
_BOOKKEEPING = {"name", "origin", "version", "parents", "evidence", "mined_on_test"}


def seal(skill: Skill, sensors: Sequence[Sensor] = ()) -> str:
    """Digest all that the skill's evidence depends on. An optional field counts once it is set."""
    given = skill.model_dump(exclude_defaults=True, exclude={*_BOOKKEEPING, "summary"})
    fields: dict[str, Any] = dict.fromkeys([*_RULES, *given], True)
    rules = skill.model_dump_json(
        include=fields | {"plan": {"__all__": {"move", "prefer", "repeat"}}}
    )
    rules += "".join(sensor.id for sensor in sensors)
    return "-".join(map(_digest, [rules, skill.summary, *(step.say for step in skill.plan)]))


def as_edited(skill: Skill, sealed: str, sensors: Sequence[Sensor] = ()) -> Skill:
    """The skill as it was written or, if it has been edited, a person's skill with no evidence.

    Mined prose that the person left alone is written again, so that it fits the new conditions.
    """
    intact = (
        seal(skill, sensors) == sealed if sealed else (not skill.mined or _has_mined_prose(skill))
    )
    if intact:
        return skill

    def untouched(prose: str) -> bool:
        if sealed:
            return skill.mined and _digest(prose) in sealed.split("-")
        # Mining repeats a plan's one step in the summary, and a person seldom edits both alike.
        say = skill.plan[0].say
        return say.startswith("Prefer moves") and skill.summary.endswith(say) and say in prose

    plan = tuple(
        step.model_copy(update={"say": advice(step.rules)}) if untouched(step.say) else step
        for step in skill.plan
    )
    moves = [step.rules for step in plan]
    summary = summary_of(skill.requires, moves) if untouched(skill.summary) else skill.summary
    changes = {"summary": summary, "plan": plan, "origin": "person", "evidence": Evidence()}
    return skill.model_copy(update=changes)


def _has_mined_prose(skill: Skill) -> bool:
    """Mined prose spells out the conditions, so it shows most edits even where there is no seal."""
    moves = [step.rules for step in skill.plan]
    # With `bank_per`, a first precondition is added to the name and not to the summary.
    scopes = (
        test.value
        for test in skill.requires[:1]
        if isinstance(test, Comparison) and test.operator == "=="
    )
    scoped = any(slug(str(value))[:20] in skill.name for value in scopes)
    summaries = [summary_of(skill.requires[start:], moves) for start in {0, int(scoped)}]
    return skill.summary in summaries and all(step.say == advice(step.rules) for step in skill.plan)


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:8]

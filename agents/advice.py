"""Which skills a prompt shows beside the active one. Together they keep within a token budget."""

from collections.abc import Sequence

from ..skillbank.skill import Bank, Skill
from ..skillbank.store import SkillStore
from ..traces.records import View
from . import prompts, wording
from .sampler import Sampler


async def other_advice(
    bank: Bank, active: Skill | None, view: View, sampler: Sampler, store: SkillStore | None
) -> list[Skill]:
    """The other skills that apply. If they do not all fit, those nearest in meaning to the view."""
    skills = _candidates(bank, active, view)
    shown = _fitting(skills, sampler)
    if store and 0 < len(shown) < len(skills):
        similarity = await store.similarities(bank, prompts.retrieval_query(view))
        shown = _fitting(sorted(skills, key=lambda skill: -similarity[skill.name]), sampler)
    return [skill for skill in skills if skill in shown]


def _candidates(bank: Bank, active: Skill | None, view: View) -> list[Skill]:
    """Mined skills exclude each other, so only the first speaks, and only beside prose."""
    if active is None:
        return []
    others = [skill for skill in bank.applicable(view.known) if skill.name != active.name]
    is_prose = not active.mined and not any(step.rules for step in active.plan)
    first_mined = next((skill for skill in others if skill.mined and is_prose), None)
    return [skill for skill in others if not skill.mined or skill is first_mined]


def _fitting(skills: Sequence[Skill], sampler: Sampler) -> list[Skill]:
    """Take each skill in turn if the budget still has room for all of it."""
    room, kept = wording.room(sampler.advice_tokens), []
    for skill in skills:
        size = len(wording.advice_line(skill, sampler.style)) + 1
        if size <= room:
            room -= size
            kept.append(skill)
    return kept

"""A capable model writes skills of its own. What it writes is parsed and checked, never run."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from ..skillbank.edits import SPAN, slug
from ..skillbank.evidence.vocabulary import columns
from ..skillbank.lint import mistakes
from ..skillbank.skill import Bank, Skill
from ..traces.errors import InputError
from ..traces.records import Call, Episode, View
from ..traces.seeds import derive
from ..traces.storage import explain
from . import bank_prompts
from .bank_prompts import MOST_WRITTEN, BankContext
from .sampler import Sampler

MAX_REPLY = 50_000
_LISTS = ("requires", "plan", "move", "ensures", "abort")


async def write_skills(
    sampler: Sampler,
    brief: BankContext,
    episodes: Sequence[Episode],
    failed: Sequence[str],
    seed: int,
) -> tuple[list[Skill], list[Call]]:
    """The usable skills in the model's reply. If there are none, it is told why and asked again."""
    views = [step.view for episode in episodes for step in episode.steps]
    glossary = {
        "State facts": columns(view.facts for view in views),
        "Move facts": columns(move.facts for view in views for move in view.moves),
    }
    calls, complaint = [], ""
    for attempt in range(2):
        prompt = bank_prompts.writing(brief, episodes, glossary, failed, complaint)
        text, call = await sampler.compose("contract", prompt, derive(seed, attempt))
        skills, complaint = read_skills(text, views)
        calls.append(replace(call, readable=not complaint))
        if not complaint:
            break
    return skills, calls


def read_skills(text: str, views: Sequence[View]) -> tuple[list[Skill], str]:
    """The skills that make sense in these views or, if there are none, the first reason why."""
    skills, complaints = [], []
    for written in _objects(text[:MAX_REPLY]):
        try:
            skills.append(_grounded(Skill.model_validate(_tidied(written)), views))
        except ValidationError as error:
            complaints.append(explain(error))
        except InputError as error:
            complaints.append(str(error))
    if skills or text.strip().strip("`json\n") == "[]":
        return skills[-MOST_WRITTEN:], ""
    return [], next(iter(complaints), "It held no JSON object with a name and a plan.")


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """Each JSON object that looks like a skill, whatever prose, fences or lists surround it."""
    decoder, start = json.JSONDecoder(), text.find("{")
    while start >= 0:
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            found = {}
        if "name" in found and "plan" in found:
            yield found
        else:
            end = start + 1
        start = text.find("{", end)


def _tidied(written: Mapping[str, Any]) -> dict[str, Any]:
    """Forgives the usual slips. Evidence and lineage are not the model's to write."""
    fields = _given(written, "summary", "requires", "plan", "ensures", "abort")
    steps = (step if isinstance(step, dict) else {"say": step} for step in fields.get("plan", ()))
    plan = [_given(step, "say", "move", "repeat") for step in steps]
    if len(plan) == 1:
        plan = [{"repeat": SPAN} | plan[0]]
    return {"name": slug(str(written["name"])), "summary": ""} | fields | {"plan": plan}


def _given(written: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """The keys that have a value, with a lone item made the list that it should have been."""
    return {
        key: [value] if key in _LISTS and not isinstance(value, list) else value
        for key in keys
        if (value := written.get(key)) is not None
    }


def _grounded(skill: Skill, views: Sequence[View]) -> Skill:
    if not any(step.say or step.move for step in skill.plan):
        raise InputError(f"The plan of {skill.name} has neither `say` nor `move`.")
    # The model saw only these episodes, so a fact that is not in them is made up.
    for mistake in mistakes(Bank(skills=(skill,)), views):
        if mistake.kind != "unseen value":
            raise InputError(mistake.message)
    if not any(skill.applies(view.known) for view in views):
        raise InputError(f"{skill.name} would have applied in none of the episodes.")
    return skill

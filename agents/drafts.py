"""Reads a writer's reply as candidates. What it wrote is parsed and checked, and never run."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from pydantic import ValidationError

from ..skillbank.edits import SPAN, Candidate, Edit, Kind, descent
from ..skillbank.lint import mistakes
from ..skillbank.naming import slug
from ..skillbank.search.archive import Written
from ..skillbank.skill import Bank, Skill
from ..traces.errors import InputError, unknown
from ..traces.records import View
from ..traces.storage import explain
from .writer_prompts import MOST_CHANGES

MAX_REPLY = 100_000
_CHANGE = ("skills", "retire", "order")
_LISTS = ("requires", "plan", "move", "ensures", "abort", *_CHANGE)


def read_changes(
    text: str, bank: Bank, views: Sequence[View]
) -> tuple[list[Candidate], list[Written]]:
    """The changes that make sense for this bank and these views, and the reason for each other."""
    candidates, returned = list[Candidate](), list[Written]()
    found = dict[tuple[str, ...], dict[str, Any]]()
    for change in _changes(text[:MAX_REPLY]):
        if found.get(names := tuple(_names(change)), change) != change:
            reason = "It is written twice, and only the last counts. Rename one to try both."
            returned += [Written(name, "returned", reason) for name in names]
        found[names] = change
    for names, change in found.items():
        try:
            if len(candidates) >= MOST_CHANGES:
                raise InputError(f"A round takes {MOST_CHANGES} changes. Write it again later.")
            candidate = _candidate(change, bank, views)
            if shared := {n for other in candidates for n in other.names} & {*candidate.names}:
                raise InputError(f"Another change touches {min(shared)}. Make the two one change.")
            candidates.append(candidate)
        except (ValidationError, InputError) as error:
            reason = explain(error) if isinstance(error, ValidationError) else str(error)
            returned += [Written(name, "returned", reason) for name in names]
    read = {name for names in found for name in names}
    for name in map(slug, re.findall(r'"name"\s*:\s*"([^"]{1,200})"', text[:MAX_REPLY])):
        if name not in read:
            read.add(name)
            returned.append(
                Written(name, "returned", "Its JSON is cut off, invalid or has no plan.")
            )
    return candidates, returned


def _changes(text: str) -> Iterator[dict[str, Any]]:
    """Each JSON object that is a skill or a change, whatever prose or fences surround it."""
    decoder, start = json.JSONDecoder(), text.find("{")
    while start >= 0:
        try:
            found, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            found = {}
        if "name" in found and "plan" in found:
            yield {"skills": [found]}
        elif "format" not in found and (change := _given(found, *_CHANGE)):
            yield change
        else:  # The skills of a whole bank's file are separate changes.
            end = start + 1
        start = text.find("{", end)


def _names(change: Mapping[str, Any]) -> list[str]:
    written = (s.get("name") if isinstance(s, dict) else s for s in change.get("skills", ()))
    names = [*written, *change.get("retire", ())] or change.get("order", ())
    return [slug(str(name)) for name in names]


def _candidate(change: Mapping[str, Any], parent: Bank, views: Sequence[View]) -> Candidate:
    skills = [_checked(Skill.model_validate(_tidied(s)), views) for s in change.get("skills", ())]
    names = {skill.name for skill in skills}
    retired = [s for n in change.get("retire", ()) if (s := _named(n, parent)).name not in names]
    edits, bank = list[Edit](), parent

    def make(edit: Edit) -> None:
        nonlocal bank
        edits.append(edit)
        bank = edit.applied(bank)

    for skill in skills:
        make(_written(skill, bank, retired if len(skills) == 1 else [], names))
    for skill in (skill for skill in retired if skill in bank.skills):
        make(Edit("retire", skill))
    order = [_named(name, bank) for name in change.get("order", ())]
    for lower, higher in pairwise(reversed(order)):
        if bank.skills.index(higher) > bank.skills.index(lower):
            make(Edit("reorder", higher, lower.name))
    if bank.policy_id() == parent.policy_id():
        raise InputError("It changes nothing that the agent would see or do.")
    return replace(Candidate.of(parent, *edits), written=True)


def _written(skill: Skill, bank: Bank, absorbed: Sequence[Skill], fellows: set[str]) -> Edit:
    """A new skill, or the next version of its namesake and of the skills that it absorbs."""
    if parents := [*(old for old in bank.skills if old.name == skill.name), *absorbed]:
        kind: Kind = "merge" if len(parents) > 1 else "refine"
        return Edit(kind, skill.model_copy(update=descent(*parents)))
    lower = (
        old
        for old in bank.skills
        if not old.requires or (skill.requires and old.name not in fellows)
    )
    return Edit("materialize", skill, next((old.name for old in lower), None))


def _named(name: object, bank: Bank) -> Skill:
    names = [skill.name for skill in bank.skills]
    if not names:
        raise InputError(f"The bank is empty, so it has no {name!r}. Write skills first.")
    if slug(str(name)) not in names:
        raise unknown("skill in the bank", str(name), names)
    return bank[slug(str(name))]


def _tidied(written: object) -> dict[str, Any]:
    """Forgives the usual mistakes. Evidence and lineage are not the model's to write."""
    if not isinstance(written, dict):
        raise InputError(f"{written!r:.60} is no skill. Write an object with a name and a plan.")
    fields = _given(written, "summary", "requires", "plan", "ensures", "abort")
    steps = (step if isinstance(step, dict) else {"say": step} for step in fields.get("plan", ()))
    plan = [_given(step, "say", "move", "repeat") for step in steps]
    if len(plan) == 1:
        plan = [{"repeat": SPAN} | plan[0]]
    name = slug(str(written.get("name")))
    return {"name": name, "summary": "", **fields, "plan": plan, "origin": "model"}


def _given(written: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    """The keys that have a value, with a lone item made the list that it should have been."""
    return {
        key: [value] if key in _LISTS and not isinstance(value, list) else value
        for key in keys
        if (value := written.get(key)) is not None
    }


def _checked(skill: Skill, views: Sequence[View]) -> Skill:
    if not any(step.say or step.move for step in skill.plan):
        raise InputError(f"The plan of {skill.name} has neither `say` nor `move`.")
    # The model saw only these episodes, so a fact that is not in them is made up.
    for mistake in mistakes(Bank(skills=(skill,)), views):
        if mistake.kind != "unseen value":
            raise InputError(mistake.message)
    if not any(skill.applies(view.known) for view in views):
        raise InputError(f"The trigger of {skill.name} fired in none of the episodes. Widen it.")
    return skill

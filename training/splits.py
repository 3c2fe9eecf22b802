"""Sorts an adapter's logs into what it learns from, what measures it, and what is only counted."""

from collections import Counter

from ..traces.records import Group, Lesson
from ..traces.storage import load
from .plan import AdapterReport, Course

WAITING = "waiting for more"


def triage(course: Course) -> tuple[list[Group], list[Group], AdapterReport]:
    """The groups to train on, those to measure with, and a report that counts the others."""
    groups = [group for source in course.sources for group in load(source, list[Group])]
    settings = course.settings
    reasons = [_unfit(group, course.start.name if course.start else None) for group in groups]
    usable = [group for group, reason in zip(groups, reasons, strict=True) if reason is None]
    held_out = [g for g, reason in zip(groups, reasons, strict=True) if reason == "held out"]
    skipped = Counter(filter(None, reasons))
    if course.role != "action" and len(usable) < settings.fewest_groups:
        skipped[WAITING], usable = len(usable), []
    # A last short step would weigh its few groups as much as a full one, so it is left out.
    if len(usable) > settings.groups_per_step and (spare := len(usable) % settings.groups_per_step):
        skipped["partial batch"], usable = spare, usable[:-spare]
    return usable, held_out, AdapterReport(course.role, len(groups), len(usable), dict(+skipped))


def sort_lessons(course: Course) -> tuple[list[Lesson], list[Lesson], AdapterReport]:
    """As `triage`, for SFT."""
    lessons = [lesson for source in course.sources for lesson in load(source, list[Lesson])]
    usable, held_out = ([x for x in lessons if x.held_out is wanted] for wanted in (False, True))
    skipped = {"held out": len(held_out)} if held_out else {}
    report = AdapterReport(course.role, len(lessons), len(usable), skipped, method="sft")
    return usable, held_out, report


def _unfit(group: Group, version: str | None) -> str | None:
    rewards = [answer.reward for answer in group.answers]
    if not rewards:
        return "no reply"
    if group.adapter != version:
        return "stale"
    if max(rewards) - min(rewards) < 1e-9:
        return "tied"
    return "held out" if group.held_out else None

"""How facts, moves, skills and choices are put into words, and kept within a token budget."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from ..llm.metered import FEWEST_CHARACTERS
from ..skillbank.skill import PlanStep, Skill
from ..traces.records import Prompt, Role

Style: TypeAlias = Literal["brief", "full"]

_HOW_TO_ANSWER = "Think briefly if it helps. End with one line of the form `ANSWER: <number>`."
_ANSWER_ONLY = "Reply with nothing but one line of the form `ANSWER: <number>`."
_GAP = "[...]"


@dataclass(frozen=True, slots=True)
class Question:
    """A choice among options. The reply is an option `spelled` out, or else an option's number."""

    role: Role
    prompt: Prompt
    options: tuple[str, ...]
    spelled: bool

    def insisting(self) -> Prompt:
        """The prompt for a second try. It never holds the failed reply."""
        user = self.prompt.user
        if user.endswith(_HOW_TO_ANSWER):
            user = user.removesuffix(_HOW_TO_ANSWER) + _ANSWER_ONLY
        return replace(self.prompt, user=user)


def numbered(task: str, options: Sequence[str]) -> str:
    listing = "\n".join(f"{number}. {option}" for number, option in enumerate(options, start=1))
    return f"{task}:\n{listing}\n\n{_HOW_TO_ANSWER}"


def room(tokens: int, *taken: str) -> int:
    """The characters left of a budget, whatever the tokenizer."""
    return tokens * FEWEST_CHARACTERS - sum(map(len, taken))


def titled(sections: Mapping[str, str]) -> str:
    return "\n\n".join(f"{title}:\n{body}" for title, body in sections.items() if body)


def within(characters: int, sections: Mapping[str, str]) -> str:
    """Titled sections. Earlier ones have the first claim, but none takes all from those after."""
    waiting = [f"{title}:\n{body}" for title, body in sections.items() if body]
    parts: list[str] = []
    for index, part in enumerate(waiting):
        reserved = min(sum(len(later) + 2 for later in waiting[index + 1 :]), characters // 4)
        if part := clipped(part, characters - reserved - 2):
            parts.append(part)
            characters -= len(part) + 2
    return "\n\n".join(parts)


def clipped(text: str, characters: int) -> str:
    """The text, without its middle if it is too long. Whole lines go, unless they are long."""
    half = (characters - len(_GAP)) // 2
    if len(text) <= characters:
        return text
    if half <= 0:
        return ""
    head, tail = text[:half], text[-half:]
    head = head[: head.rfind("\n", half // 2) + 1] or head
    return head + _GAP + tail[max(tail.find("\n", 0, half // 2), 0) :]


def skill_line(skill: Skill) -> str:
    rate = skill.evidence.pass_rate
    record = "" if rate is None else f" (its contract held {rate:.0%} of the time)"
    return f"{skill.name}: {skill.summary}{record}"


def skill_card(skill: Skill, current: PlanStep | None = None) -> str:
    lines = [f"{skill.name}: {skill.summary}"]
    if skill.requires:
        lines.append(f"Requires: {listed(skill.requires)}")
    for number, step in enumerate(skill.plan, start=1):
        title = f"Step {number}" + (f", for {step.repeat} moves" if step.repeat > 1 else "")
        lines.append(f"{title}: {step}{' <- now' if step is current else ''}")
    if skill.ensures:
        lines.append(f"Expected effects: {listed(skill.ensures)}")
    if skill.abort:
        lines.append(f"Give up if: {listed(skill.abort)}")
    return "\n".join(lines)


def listed(conditions: Iterable[object]) -> str:
    return ", ".join(map(str, conditions))

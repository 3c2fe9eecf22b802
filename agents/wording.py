"""How facts, moves, skills and choices are put into words, and kept within a token budget."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from ..llm.metered import FEWEST_CHARACTERS
from ..skillbank.conditions import tests_in
from ..skillbank.skill import PlanStep, Skill
from ..traces.records import Prompt, Role

Style: TypeAlias = Literal["brief", "full"]

_HOW_TO_ANSWER = "Think briefly if it helps. End with one line of the form `ANSWER: <number>`."
_ANSWER_ONLY = "Reply with nothing but one line of the form `ANSWER: <number>`."
_HOW_TO_TYPE = "Think briefly if it helps. End with one line of the form `ANSWER: <command>`."
_TYPE_ONLY = "Reply with nothing but one line of the form `ANSWER: <command>`."
_FROM_STATISTICS = "(From statistics of past games. Overrule it if you see a better move.)"
_GAP = "[...]"


@dataclass(frozen=True, slots=True)
class Question:
    """A choice among options. The reply is an option `spelled` out, or else an option's number.

    A `typed` reply is a command in the model's own words, and the options are only suggestions.
    `planned` is a spelled option that fits the plan, where some do not. A training group always
    holds it, since a model that seldom drew it would never hear how good it is.
    """

    role: Role
    prompt: Prompt
    options: tuple[str, ...]
    spelled: bool
    typed: bool = False
    planned: str | None = field(default=None, repr=False)

    def insisting(self) -> Prompt:
        """The prompt for a second try. It never holds the failed reply."""
        user = self.prompt.user
        for usual, terse in ((_HOW_TO_ANSWER, _ANSWER_ONLY), (_HOW_TO_TYPE, _TYPE_ONLY)):
            if user.endswith(usual):
                user = user.removesuffix(usual) + terse
        return replace(self.prompt, user=user)


def numbered(task: str, options: Sequence[str]) -> str:
    listing = "\n".join(f"{number}. {option}" for number, option in enumerate(options, start=1))
    return f"{task}:\n{listing}\n\n{_HOW_TO_ANSWER}"


def typing(suggestions: Sequence[str], style: Style) -> str:
    """Asks for a command in the model's own words."""
    listing = "".join(f"\n- {each}" for each in suggestions)
    task = "Give your next command." + f" It may be one of these:{listing}" * bool(listing)
    return f"{task}\n\n{_HOW_TO_TYPE if style == 'full' else _TYPE_ONLY}"


def room(tokens: int, *taken: str) -> int:
    """How many more characters surely fit in `tokens`, after the texts that are `taken`."""
    return tokens * FEWEST_CHARACTERS - sum(map(len, taken))


def titled(sections: Mapping[str, str]) -> str:
    return "\n\n".join(f"{title}:\n{body}" for title, body in sections.items() if body)


def within(characters: int, sections: Mapping[str, str]) -> str:
    return titled(shortened(characters, sections))


def shortened(characters: int, sections: Mapping[str, str]) -> dict[str, str]:
    """Clip sections to fit, titles included. Earlier ones come first, but leave later ones some."""
    sizes = {title: len(f"{title}:\n{body}\n\n") for title, body in sections.items() if body}
    kept = {}
    for title in list(sizes):
        frame = sizes.pop(title) - len(sections[title])
        reserved = min(sum(sizes.values()), characters // 4)
        if body := clipped(sections[title], characters - reserved - frame):
            kept[title] = body
            characters -= len(body) + frame
    return kept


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


def skill_card(skill: Skill) -> str:
    """The whole skill, for a model that judges or rewrites it."""
    lines = [
        f"{skill.name}: {skill.summary}",
        _labelled("Requires", skill.requires),
        *_steps(skill),
        _labelled("Expected effects", skill.ensures),
        _labelled("Give up if", skill.abort),
    ]
    return "\n".join(filter(None, lines))


def active_card(skill: Skill, current: PlanStep | None, *, guard: bool) -> str:
    """The skill for a model that follows it. Code checks when it applies, so that is left out."""
    plan = [_plainly(skill)] if len(skill.plan) == 1 else [skill.summary, *_steps(skill, current)]
    caveat = _FROM_STATISTICS if skill.mined and not guard else ""
    return "\n".join(filter(None, [*plan, _labelled("Expected effects", skill.ensures), caveat]))


def advice_line(skill: Skill, style: Style, *, guard: bool = False) -> str:
    """A skill that is shown beside the active one."""
    if style == "brief":
        return " ".join(filter(None, map(briefly, skill.plan))) or skill.summary
    return f"- {_plainly(skill)}" + (f" {_FROM_STATISTICS}" if skill.mined and not guard else "")


def facts_named(steps: Sequence[PlanStep]) -> set[str]:
    """The facts of a move that these plan steps test or weigh."""
    tested = {test.fact for step in steps for test in tests_in(step.move)}
    return tested | {term.fact for step in steps for term, _ in step.prefer}


def briefly(step: PlanStep) -> str:
    return step.say or listed(step.rules)


def _plainly(skill: Skill) -> str:
    """The summary and the plan as one paragraph, without a summary that only repeats the plan."""
    plan, summary = " Then: ".join(str(step).strip() for step in skill.plan), skill.summary.strip()
    if summary.rstrip(".") in plan or (skill.mined and summary.endswith(briefly(skill.plan[0]))):
        return plan
    return f"{summary}{'.' * summary[-1].isalnum()} {plan}".strip()


def _steps(skill: Skill, current: PlanStep | None = None) -> Iterator[str]:
    for number, step in enumerate(skill.plan, start=1):
        title = f"Step {number}" + (f", for {step.repeat} moves" if step.repeat > 1 else "")
        yield f"{title}: {step}{' <- now' if step is current else ''}"


def _labelled(label: str, conditions: Sequence[object]) -> str:
    return f"{label}: {listed(conditions)}" if conditions else ""


def listed(conditions: Iterable[object]) -> str:
    return ", ".join(map(str, conditions))

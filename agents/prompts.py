"""Every prompt. None knows a particular game, and none gives advice that a skill did not.

`full` shows the rules and the board, numbers the options and lets the model reason. `brief` shows
facts only, and the answer spells out its option, which is what lets a very small model learn.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ..envs.table import Traits
from ..skillbank.edits import Edit
from ..skillbank.skill import Bank, PlanStep, Skill
from ..traces.records import Fact, Facts, Move, Prompt, Role, Step, View

Style: TypeAlias = Literal["brief", "full"]

INTENTIONS = (
    "set up", "clear", "merge", "attack", "defend", "navigate", "position",
    "collect", "build", "survive", "optimise", "explore", "execute",
)  # fmt: skip
RECENT_STEPS = 5

_HOW_TO_ANSWER = "Think briefly if it helps. End with one line of the form `ANSWER: <number>`."
_ANSWER_ONLY = "Reply with nothing but one line of the form `ANSWER: <number>`."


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
        return Prompt(self.prompt.system, user)


@dataclass(frozen=True, slots=True)
class Situation:
    """What a seat has to go on."""

    game: Traits
    view: View
    recent: Sequence[Step] = ()
    skill: Skill | None = None
    step: PlanStep | None = None
    intention: str | None = None


def action(style: Style, situation: Situation, moves: Sequence[Move]) -> Question:
    if style == "brief":
        return Question("action", _brief(situation), _spell(moves, situation.step), spelled=True)
    options = [f"{move.text} ({_facts(move.facts)})" if move.facts else move.text for move in moves]
    return _numbered("action", _full(situation), "Choose one of these legal moves", options)


def selection(style: Style, situation: Situation, skills: Sequence[Skill]) -> Question:
    if style == "brief":
        prompt = _extend(_brief(situation), "Skill?", gap="\n")
        names = tuple(skill.name.replace("-", " ") for skill in skills)
        return Question("selection", prompt, names, spelled=True)
    options = [_skill_line(skill) for skill in skills]
    return _numbered("selection", _full(situation), "Choose the skill to follow next", options)


def intention(situation: Situation) -> Prompt:
    return _extend(
        _full(situation),
        "State your aim for the next few moves in one line of the form `TAG: short phrase`. "
        f"TAG is one of: {', '.join(INTENTIONS)}.",
    )


def speech(style: Style, situation: Situation, move: Move) -> Prompt:
    prompt = _brief(situation) if style == "brief" else _full(situation)
    return _extend(prompt, f"Your move is: {move.text}. Reply with only the words that you say.")


def curation(style: Style, game: Traits, bank: Bank, edits: Sequence[Edit]) -> Question:
    if style == "brief":
        options = [f"evidence {edit.support:04.1f}, {edit}".replace("_", " ") for edit in edits]
        prompt = Prompt(f"Coach {game.name}.", "Choose the change that will raise the score most.")
        return Question("curator", prompt, tuple(options), spelled=True)
    skills = "\n".join(f"- {_skill_line(skill)}" for skill in bank.skills) or "(none yet)"
    prompt = Prompt(
        f"You curate a bank of skills for an agent that plays {game.name}.\n\n{game.rules}".strip(),
        f"Skills, highest priority first:\n{skills}\n\n"
        "Each change below shows the plan that a skill would have: conditions on a move, applied "
        "in order. Its evidence is a z-score from past episodes.",
    )
    options = [f"{edit} (evidence {edit.support:.1f})" for edit in edits]
    return _numbered("curator", prompt, "Choose the change that will raise the score most", options)


def retrieval_query(game: Traits, facts: Facts, intention: str | None) -> str:
    return " ".join(filter(None, [game.name, intention, _facts(facts).replace("_", " ")]))


def _brief(situation: Situation) -> Prompt:
    # The skill comes first: it changes least, so its tokens are shared between calls.
    step, state = situation.step, _facts(situation.view.facts).replace("_", " ")
    advice = (step.say or _conditions(step.move)) if step else None
    lines = [advice, state or situation.view.text]
    return Prompt(f"Play {situation.game.name}.", "\n".join(filter(None, lines)))


def _full(situation: Situation) -> Prompt:
    game, view = situation.game, situation.view
    sections = {
        "State": view.text,
        "Facts": _facts(view.facts),
        "Your last moves": "\n".join(
            f"- {step.view.moves[step.choice.move].text} (reward {step.reward:g})"
            for step in situation.recent
        ),
        "Active skill": situation.skill and _skill_card(situation.skill, situation.step),
        "Your intention": situation.intention,
    }
    return Prompt(
        f"You are playing {game.name}, and want the highest final score.\n\n{game.rules}".strip(),
        "\n\n".join(f"{title}:\n{body}" for title, body in sections.items() if body),
    )


def _numbered(role: Role, prompt: Prompt, task: str, options: Sequence[str]) -> Question:
    listing = "\n".join(f"{number}. {option}" for number, option in enumerate(options, start=1))
    prompt = _extend(prompt, f"{task}:\n{listing}\n\n{_HOW_TO_ANSWER}")
    return Question(role, prompt, tuple(options), spelled=False)


def _extend(prompt: Prompt, text: str, gap: str = "\n\n") -> Prompt:
    return Prompt(prompt.system, f"{prompt.user}{gap}{text}")


def _spell(moves: Sequence[Move], step: PlanStep | None) -> tuple[str, ...]:
    """Each move as its facts, starting with those that the plan step speaks of."""
    planned = [condition.fact for condition in step.move] if step else []
    names = dict.fromkeys([*planned, *(name for move in moves for name in move.facts)])
    parts: list[list[str]] = [[] for _ in moves]
    for name in names:
        values = {i: move.facts[name] for i, move in enumerate(moves) if name in move.facts}
        for index, text in zip(values, _aligned(list(values.values())), strict=True):
            parts[index].append(f"{name.replace('_', ' ')} {text}")
    spelled = [", ".join(part) or move.text for part, move in zip(parts, moves, strict=True)]
    # Moves with equal facts are told apart by their text, and failing that by a number.
    for tags in ([move.text for move in moves], range(len(moves))):
        counts = Counter(spelled)
        spelled = [s if counts[s] == 1 else f"{s}: {t}" for s, t in zip(spelled, tags, strict=True)]
    return tuple(spelled)


def _aligned(values: Sequence[Fact]) -> list[str]:
    """Integers get a sign and one width, so that their digits compare as the numbers do."""
    numbers = [value for value in values if type(value) is int]
    width = 1 + max((len(str(abs(number))) for number in numbers), default=0)
    return [f"{value:+0{width}d}" if type(value) is int else _value(value) for value in values]


def _skill_line(skill: Skill) -> str:
    rate = skill.evidence.pass_rate
    record = "" if rate is None else f" (its contract held {rate:.0%} of the time)"
    return f"{skill.name}: {skill.summary}{record}"


def _skill_card(skill: Skill, current: PlanStep | None) -> str:
    lines = [f"{skill.name}: {skill.summary}"]
    for number, step in enumerate(skill.plan, start=1):
        conditions = f" [{_conditions(step.move)}]" if step.move else ""
        marker = " <- now" if step is current else ""
        lines.append(f"Step {number}: {step.say}{conditions}{marker}")
    if skill.ensures:
        lines.append(f"Expected effects: {_conditions(skill.ensures)}")
    return "\n".join(lines)


def _conditions(conditions: Sequence[object]) -> str:
    return ", ".join(map(str, conditions))


def _facts(facts: Facts) -> str:
    return ", ".join(f"{name} {_value(value)}" for name, value in facts.items())


def _value(value: Fact) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)

"""The decision agent's prompts. None knows a game, and none gives advice that a skill did not.

`full` shows the rules and the board, numbers the options and lets the model reason. `brief` shows
facts only, and the answer spells out its option, which is what lets a very small model learn.
"""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import repeat
from textwrap import indent

from ..envs.table import Traits
from ..skillbank.conditions import Relation, tests_in
from ..skillbank.guard import fitting
from ..skillbank.skill import PlanStep, Skill
from ..traces.records import Facts, Move, Prompt, Role, Step, View, in_words
from . import wording
from .notes import informative
from .situation import Situation
from .spelling import spell
from .wording import Question, Style

VERSION = 7
"""Of all the prompts. Results record it, and it rises with any change that could move a score."""

INTENTIONS = (
    "set up", "clear", "merge", "attack", "defend", "navigate", "position",
    "collect", "build", "survive", "optimise", "explore", "execute",
)  # fmt: skip
RECENT_STEPS, RECENT_COMMANDS, REPLY_CHARACTERS = 5, 16, 2_000
OFFERED = 3
MAX_REASONING = 600
"""The characters of its own last reasoning that a seat is shown."""

_ANSWER_LINE = re.compile(r"(?:\bANSWER\W{0,4}|^)\d+\W{0,4}\Z", re.IGNORECASE | re.MULTILINE)


def needs_notes(game: Traits, style: Style) -> bool:
    return style == "full" and not game.shows_all


def recent_steps(game: Traits) -> int:
    """How many past moves a prompt shows. In a text world they come with the game's replies."""
    return RECENT_COMMANDS if game.text_world else RECENT_STEPS


def action(style: Style, situation: Situation, moves: Sequence[Move]) -> Question:
    """On a turn of free text the model types a command.

    It picks among the suggestions where the guard has narrowed them, or if its style is brief.
    """
    view, moves = situation.view, [shown(situation.game, move, situation.step) for move in moves]
    is_open = view.free_text and len(moves) == len(view.moves)
    if is_open and (style == "full" or not view.suggests):
        options = tuple(map(str, moves)) if view.suggests else ()
        task = wording.typing(options, style)
        prompt = _full(situation, task) if style == "full" else _brief(situation, task)
        return Question("action", prompt, options, spelled=False, typed=True)
    if style == "brief":
        step, with_text = situation.step, situation.game.text_world
        options = spell(moves, step, view.known, with_text=with_text, lean=situation.lean)
        fit = fitting(step.rules, view) if step and len(moves) == len(view.moves) else []
        planned = options[fit[0]] if 0 < len(fit) < len(moves) else None
        return Question("action", _brief(situation), options, spelled=True, planned=planned)
    options = tuple(map(str, moves))
    task = wording.numbered("Choose one of these legal moves", options)
    prompt = _full(situation, task, _last_reasoning(situation))
    return Question("action", prompt, options, spelled=False)


def shown(game: Traits, move: Move, step: PlanStep | None = None) -> Move:
    """The move with only those text facts that the plan step speaks of. A model reads the text."""
    if not game.text_facts:
        return move
    named = wording.facts_named([step] if step else [])
    return replace(move, facts=_own(game, move.facts, named))


def seen(game: Traits, view: View) -> str:
    """The goal, the text and the game's own facts."""
    return str(replace(view, facts=_own(game, view.facts)))


def selection(style: Style, situation: Situation, skills: Sequence[Skill]) -> Question:
    if style == "brief":
        names = tuple(skill.name.replace("-", " ") for skill in skills)
        return Question("selection", _brief(situation, "Skill?"), names, spelled=True)
    options = tuple(map(wording.skill_line, skills))
    task = wording.numbered("Choose the skill to follow next", options)
    return Question("selection", _full(situation, task), options, spelled=False)


def intention(situation: Situation) -> Prompt:
    return _full(
        situation,
        "State your aim for the next few moves in one line of the form `TAG: short phrase`. "
        f"TAG is one of: {', '.join(INTENTIONS)}.",
    )


def tag_of(intention: str) -> str | None:
    tag = intention.partition(":")[0].strip(" *`").lower()
    return tag if tag in INTENTIONS else None


def speech(style: Style, situation: Situation, move: Move) -> Prompt:
    task = f"Your move is: {move.text}. Reply with only the words that you say."
    return _brief(situation, task) if style == "brief" else _full(situation, task)


def custom(
    role: Role, style: Style, game: Traits, text: str, options: Sequence[str | Move]
) -> Question:
    """A user's own question."""
    options = [shown(game, each) if isinstance(each, Move) else each for each in options]
    if style == "brief":
        moves = [o if isinstance(o, Move) else Move(0, str(o), {}) for o in options]
        return Question(role, addressed(style, game, text), spell(moves), spelled=True)
    texts = tuple(map(str, options))
    task = wording.numbered("Choose one of these", texts)
    return Question(role, addressed(style, game, f"{text}\n\n{task}"), texts, spelled=False)


def command(role: Role, style: Style, game: Traits, text: str, view: View) -> Question:
    """A user's own question, which is answered with a command."""
    options = tuple(str(shown(game, move)) for move in view.moves if view.suggests)
    prompt = addressed(style, game, f"{text}\n\n{wording.typing(options, style)}")
    return Question(role, prompt, options, spelled=False, typed=True)


def addressed(style: Style, game: Traits, text: str) -> Prompt:
    """The text, to a player of the game."""
    if style == "brief":
        return Prompt(f"Play {game.name}.", text)
    system = f"You are playing {game.name}, and want the highest final score.\n\n{game.rules}"
    return Prompt(system.strip(), text)


def retrieval_query(view: View, intention: str | None = None) -> str:
    """The turn in words. The text is clipped, as an embedder reads only a few hundred tokens."""
    goal, facts = wording.clipped(view.goal, 400), in_words(view.facts).replace("_", " ")
    return " ".join(filter(None, [goal, intention, facts, wording.clipped(view.text, 1000)]))


def _own(game: Traits, facts: Facts, named: Container[str] = ()) -> Facts:
    """Without the text facts, remembered or not, other than those that are `named`."""
    return {
        name: value
        for name, value in facts.items()
        if name in named or name.rpartition(".")[2] not in game.text_facts
    }


def _brief(situation: Situation, task: str = "") -> Prompt:
    step, view = situation.step, situation.view
    conditions = tests_in(step.move) if step else ()
    wanted = [condition.other for condition in conditions if isinstance(condition, Relation)]
    facts = view.facts | {name: view.remembered[name] for name in wanted if name in view.remembered}
    # Where the plan leaves one move, following it needs no state, and the same prompts recur.
    # The price is that the model cannot learn in which states to overrule the plan.
    is_settled = situation.lean and not task and step and len(fitting(step.rules, view)) == 1
    shows_history = situation.game.text_world and situation.recent and not situation.lean
    if is_settled:
        facts = {name: facts[name] for name in wanted if name in facts}
    goal, now = "", in_words(_own(situation.game, facts, wanted)).replace("_", " ")
    if is_settled:
        goal = view.goal
    elif situation.game.text_world or not now:
        goal, now = _goal(view), "\n".join(filter(None, [view.text, now]))
    state = "\n".join(filter(None, [goal, now]))
    others = [wording.advice_line(skill, "brief") for skill in situation.advice]
    advice = "\n".join(filter(None, [wording.briefly(step) if step else "", *others]))
    room = wording.room(situation.budget, advice, task)
    history = _transcript(situation.recent) if shows_history else ""
    if past := wording.clipped(history, room - len(state)):
        shown = ["" if goal in past else goal, past, now.lstrip("\n")]
    else:
        shown = [wording.clipped(state, room)]
    # The skill comes first: it changes least, so its tokens are shared between calls.
    lines = [advice, *shown, task]
    prompt = addressed("brief", situation.game, "\n".join(filter(None, lines)))
    return replace(prompt, clipped=situation.must_clip(len(state) - room))


def _transcript(steps: Sequence[Step]) -> str:
    """What a text world said, and the command that answered it, turn by turn."""
    return "\n".join(
        f"{wording.clipped(step.view.text, REPLY_CHARACTERS)}\n> {step.move.text}" for step in steps
    )


def _full(situation: Situation, task: str, reasoning: str = "") -> Prompt:
    """The rules, the task, the state and the active skill are whole. The rest gets what is left."""
    game, view, skill, guard = situation.game, situation.view, situation.skill, situation.guard
    system = addressed("full", game, "").system
    gone = {k: v for k, v in view.remembered.items() if view.facts.get(k.partition(".")[2]) != v}
    texts = [*(step.view.text for step in situation.recent), view.text]
    # What changes least comes first, so that a server's prefix cache can serve the most.
    replies = [*texts[1:-1], ""] if game.text_world else repeat("")
    notes, pasts = (
        informative(situation.notes, texts),
        [*map(_past_move, situation.recent, replies)],
    )
    if game.text_world and situation.recent:
        notes = [n for n in notes if not any(n.partition(": ")[2] in text for text in texts)]
        pasts.insert(0, _indented(texts[0] if texts[0] != view.goal else ""))
    sections = {
        "Goal": _goal(view),
        "Active skill": wording.active_card(skill, situation.step, guard=guard) if skill else "",
        "Other advice that applies": "\n".join(
            wording.advice_line(other, "full", guard=guard) for other in situation.advice
        ),
        "Your intention": situation.intention or "",
        "Seen earlier in this game": "\n".join(notes),
        "Remembered facts (first value, and value before the last change)": in_words(
            _own(game, gone)
        ),
        "Your last moves": "\n".join(filter(None, pasts)),
        "Your reasoning earlier this turn": reasoning,
        "State": view.text,
        "Facts": in_words(_own(game, view.facts)),
    }
    needed = {title: sections[title] for title in ("Goal", "State", "Facts", "Active skill")}
    optional = {title: body for title, body in sections.items() if title not in needed}
    room, size = wording.room(situation.budget, system, task), len(wording.titled(needed))
    if clipped := situation.must_clip(size - room):
        kept = wording.shortened(room, needed | optional)
    else:
        kept = needed | wording.shortened(room - size - 2 * bool(size), optional)
    body = wording.titled({title: kept.get(title, "") for title in sections})
    return Prompt(system, f"{body}\n\n{task}".lstrip(), clipped)


def _goal(view: View) -> str:
    return "" if view.goal in view.text else view.goal


def _past_move(step: Step, reply: str) -> str:
    reward = f" (reward {step.reward:g})" if step.reward else ""
    return f"- {step.move.text}{reward}" + f"\n{_indented(reply)}" * bool(reply)


def _indented(reply: str) -> str:
    return indent(wording.clipped(reply, REPLY_CHARACTERS), "  ")


def _last_reasoning(situation: Situation) -> str:
    """The seat's latest reasoning, if it is partway through a turn of several moves.

    Only action prompts show it. In a speech prompt, the model might repeat it to other seats.
    """
    if len(situation.game.seats) == 1:
        return ""
    for moves_ago, step in enumerate(reversed(situation.recent), start=1):
        if step.turn != situation.turn - moves_ago:
            break
        for call in step.choice.calls:
            if call.role == "action" and call.readable:
                reasoning = _ANSWER_LINE.sub("", call.reply).strip()
                return wording.clipped(reasoning, MAX_REASONING)
    return ""

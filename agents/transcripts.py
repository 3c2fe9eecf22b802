"""Reads a tool-calling agent's messages as an episode, in which each call of a tool is a move."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..envs.info import GameError, is_finite, plain, read_facts
from ..traces.errors import InputError
from ..traces.records import Choice, Episode, Fact, Facts, GameSpec, Move, Step, View
from .wording import clipped

FactsOf: TypeAlias = Callable[[Sequence[BaseMessage]], Mapping[str, Fact]]
_Key: TypeAlias = tuple[tuple[str, Fact], ...]

ADVICE = "recall_skills"
"""The name of the tool, and of the message, through which skills are given."""

ANSWER = "answer"
"""What stands for the tool when the agent replies instead."""

FEW_VALUES, MOST_MOVES = 6, 200


@dataclass(frozen=True, slots=True)
class Transcript:
    """One that was not `advised` shows what else there is to try, as exploring does in a game."""

    messages: Sequence[BaseMessage]
    score: float
    advised: bool


def facts_in(messages: Sequence[BaseMessage], more: FactsOf | None) -> Facts:
    """What is so after these messages, with the user's own facts."""
    messages = [message for message in messages if message.name != ADVICE]
    tools = [name for message in messages for name, _ in _calls(message) if name != ANSWER]
    results = [message for message in messages if isinstance(message, ToolMessage)]
    facts: Facts = {
        "calls": len(tools),
        "last_tool": plain(tools[-1]) if tools else "none",
        "last_failed": bool(results) and results[-1].status == "error",
    }
    try:
        return facts | read_facts(more(messages) if more else {})
    except GameError as error:
        raise InputError(str(error).replace('info["facts"]', "facts(messages)")) from None


def succeeded(messages: Sequence[BaseMessage]) -> Iterator[Facts]:
    """The calls that a tool has answered without an error, as moves."""
    fine = {m.tool_call_id for m in messages if isinstance(m, ToolMessage) and m.status != "error"}
    for message in messages:
        for call in message.tool_calls if isinstance(message, AIMessage) else ():
            if call["id"] in fine:
                yield _move(call["name"], call["args"])


def episodes(transcripts: Sequence[Transcript], more: FactsOf | None) -> list[Episode]:
    """A menu is all that was ever tried after the same tool. The score is the last reward."""
    options = _options([call for t in transcripts for m in t.messages for call in _calls(m)])
    turns = [list(_turns(transcript.messages, options, more)) for transcript in transcripts]
    tried: dict[Fact, Counter[_Key]] = {}
    for view, key in chain(*turns):
        tried.setdefault(view.facts["last_tool"], Counter())[key] += 1
    menus = {last: [key for key, _ in seen.most_common(MOST_MOVES)] for last, seen in tried.items()}
    moves = {
        last: tuple(Move(n, str(dict(key)["tool"]), dict(key)) for n, key in enumerate(menu))
        for last, menu in menus.items()
    }
    found = []
    for number, (transcript, own) in enumerate(zip(transcripts, turns, strict=True)):
        steps: list[Step] = []
        for view, key in own:
            if key in menus[last := view.facts["last_tool"]]:
                choice = Choice(menus[last].index(key), "model" if transcript.advised else "random")
                steps.append(Step(len(steps), replace(view, moves=moves[last]), choice, 0.0))
        if steps:
            steps[-1] = replace(steps[-1], reward=transcript.score)
            episode = Episode(GameSpec("tasks"), number, "agent", transcript.score, None, (*steps,))
            found.append(replace(episode, final_facts=facts_in(transcript.messages, more)))
    return found


def _turns(
    messages: Sequence[BaseMessage], options: Container[tuple[str, str]], more: FactsOf | None
) -> Iterator[tuple[View, _Key]]:
    for at, message in enumerate(messages):
        for tool, arguments in _calls(message):
            text = clipped(messages[at - 1].text, 600) if at else ""
            move = _move(tool, {n: v for n, v in arguments.items() if (tool, n) in options})
            yield View(text, facts_in(messages[:at], more), ()), tuple(sorted(move.items()))


def _move(tool: str, arguments: Mapping[str, object]) -> Facts:
    values = {f"arg.{plain(name)}": plain(value) for name, value in arguments.items()}
    facts = {n: v for n, v in values.items() if isinstance(v, int | str) or is_finite(v)}
    return {"tool": plain(tool), **facts}


def _calls(message: BaseMessage) -> Iterator[tuple[str, Mapping[str, object]]]:
    if isinstance(message, AIMessage):
        calls = [(call["name"], call["args"]) for call in message.tool_calls] or [(ANSWER, {})]
        yield from (call for call in calls if call[0] != ADVICE)


def _options(calls: Sequence[tuple[str, Mapping[str, object]]]) -> set[tuple[str, str]]:
    """The arguments that take a few values again and again. Any other is a task's own data."""
    values: dict[tuple[str, str], Counter[str]] = {}
    for tool, arguments in calls:
        for name, value in arguments.items():
            values.setdefault((tool, name), Counter())[repr(plain(value))] += 1
    return {
        key
        for key, seen in values.items()
        if 1 < len(seen) <= FEW_VALUES
        and seen.total() >= 3 * len(seen)
        and max(map(len, seen)) < 40
    }

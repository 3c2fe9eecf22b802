"""Reads a tool-calling agent's messages as an episode, in which each call of a tool is a move."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TypeAlias

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from ..envs.info import GameError, excerpt, is_finite, plain, read_facts
from ..skillbank.evidence.segments import Batches
from ..skillbank.search.interfaces import flat
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.records import Call, Choice, Episode, Fact, Facts, GameSpec, Move, Prompt, Step, View

FactsOf: TypeAlias = Callable[[Sequence[BaseMessage]], Mapping[str, Fact]]
_Key: TypeAlias = tuple[tuple[str, Fact], ...]

ADVICE = "recall_skills"
"""The name of the tool, and of the message, through which skills are given."""

ANSWER = "answer"
"""What stands for the tool when the agent replies instead."""

FEW_VALUES, MOST_MOVES = 6, 200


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


def view_of(messages: Sequence[BaseMessage], more: FactsOf | None) -> View:
    """Its text is the user's latest message, and what the tools have just returned."""
    said = [message for message in messages if message.name != ADVICE]
    asked = [message for message in said if isinstance(message, HumanMessage)][-1:]
    returned = list(takewhile(lambda message: isinstance(message, ToolMessage), reversed(said)))
    text = "\n".join(excerpt(message.text) for message in [*asked, *reversed(returned)])
    return View(text, facts_in(messages, more), ())


def episode_of(
    messages: Sequence[BaseMessage], score: float, feedback: str, bank: Bank, more: FactsOf | None
) -> Episode:
    """Each step's menu is the one move that was made. The score is the last step's reward."""
    steps: list[Step] = []
    advice = tuple(skill.name for skill in bank.skills)
    for at, message in enumerate(messages):
        for place, (tool, arguments) in enumerate(_calls(message)):
            said = excerpt(message.text)
            words = said if tool == ANSWER else excerpt(json.dumps(arguments, default=str))
            move = Move(0, f"{plain(tool)}: {words}", _move(tool, arguments))
            used = (getattr(message, "usage_metadata", None) or {}) if place == 0 else {}
            counts = used.get("input_tokens", 0), used.get("output_tokens", 0)
            call = Call("action", Prompt("", ""), said * (tool != ANSWER), True, None, *counts)
            view = replace(view_of(messages[:at], more), moves=(move,))
            steps.append(
                Step(len(steps), view, Choice(0, "model", calls=(call,), advice=advice), 0)
            )
    steps[-1:] = [replace(step, reward=score) for step in steps[-1:]]
    end = view_of(messages, more)
    closing = "" if messages and isinstance(messages[-1], AIMessage) else end.text
    episode = Episode(GameSpec("tasks"), 0, "agent", score, None, tuple(steps))
    return replace(episode, final_facts=end.facts, final_text=closing, feedback=excerpt(feedback))


def with_menus(batches: Batches) -> Batches:
    """The episodes with a menu at each step: every call that was ever made after the same tool.

    An episode that had no advice shows what else there is to try, as exploring does in a game.
    """
    steps = [step for episode in flat(batches) for step in episode.steps]
    options = _options([step.view.moves[step.choice.move].facts for step in steps])

    def key(step: Step) -> _Key:
        facts = step.view.moves[step.choice.move].facts
        return tuple((n, v) for n, v in sorted(facts.items()) if (facts["tool"], n) in options)

    tried: dict[Fact, Counter[_Key]] = {}
    for step in steps:
        tried.setdefault(step.view.facts["last_tool"], Counter())[key(step)] += 1

    def with_menu(step: Step) -> Step:
        common = (each for each, _ in tried[step.view.facts["last_tool"]].most_common(MOST_MOVES))
        menu = [key(step), *(each for each in common if each != key(step))]
        moves = tuple(Move(n, str(dict(each)["tool"]), dict(each)) for n, each in enumerate(menu))
        made = replace(moves[0], text=step.view.moves[step.choice.move].text)
        choice = replace(step.choice, move=0, by="model" if step.choice.advice else "random")
        return replace(step, view=replace(step.view, moves=(made, *moves[1:])), choice=choice)

    return {
        name: [replace(e, steps=tuple(map(with_menu, e.steps))) for e in batch if e.steps]
        for name, batch in batches.items()
    }


def _move(tool: str, arguments: Mapping[str, object]) -> Facts:
    values = {f"arg.{plain(name)}": plain(value) for name, value in arguments.items()}
    facts = {n: v for n, v in values.items() if isinstance(v, int | str) or is_finite(v)}
    return {"tool": plain(tool), **facts}


def _calls(message: BaseMessage) -> Iterator[tuple[str, Mapping[str, object]]]:
    if isinstance(message, AIMessage):
        calls = [(call["name"], call["args"]) for call in message.tool_calls] or [(ANSWER, {})]
        yield from (call for call in calls if call[0] != ADVICE)


def _options(moves: Sequence[Facts]) -> set[tuple[Fact, str]]:
    """By tool, the facts that take a few values again and again. Any other is a task's own data."""
    values: dict[tuple[Fact, str], Counter[str]] = {}
    for move in moves:
        for name, value in move.items():
            values.setdefault((move["tool"], name), Counter())[repr(value)] += 1
    return {
        key
        for key, seen in values.items()
        if key[1] == "tool"
        or (1 < len(seen) <= min(FEW_VALUES, seen.total() / 3) and max(map(len, seen)) < 40)
    }

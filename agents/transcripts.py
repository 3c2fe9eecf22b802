"""Reads a conversation as an episode, in which each call of a tool, and each answer, is a move.

A turn runs from one of the user's messages to the next. The state's facts are about the current
turn, so a second request starts afresh. `said` and `called` reach back over the whole task.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any, TypeAlias

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from ..envs.info import GameError, excerpt, is_finite, plain, read_facts
from ..traces.errors import InputError
from ..traces.records import (
    ANSWER,
    Call,
    Choice,
    Episode,
    Fact,
    Facts,
    GameSpec,
    Move,
    Prompt,
    Step,
    View,
)
from .messages import answered, as_plain, calls_in, has_failed

FactsOf: TypeAlias = Callable[[Sequence[BaseMessage]], Mapping[str, Fact]]

ANSWER_FACTS: Facts = {"tool": ANSWER, "repeated": False, "malformed": False}
"""Every call has facts of these names too."""
RULES = (
    "The agent converses with a user and calls tools. A move is one call of a tool, or an answer "
    "to the user."
)


def this_turn(messages: Sequence[BaseMessage]) -> Sequence[BaseMessage]:
    """The messages from the user's latest on."""
    asked = (at for at, message in enumerate(messages) if isinstance(message, HumanMessage))
    return messages[max(asked, default=0) :]


def view_of(messages: Sequence[BaseMessage], more: FactsOf | None) -> View:
    """The state after these messages. Its text is the user's latest, and the newest results."""
    turn = this_turn(messages)
    results = [message for message in turn if isinstance(message, ToolMessage)]
    newest = [*takewhile(lambda message: isinstance(message, ToolMessage), reversed(turn))][::-1]
    tools = [_name(call) for message in turn for call in calls_in(message)]
    facts: Facts = {
        "calls": len(tools),
        "last_tool": tools[-1] if tools else "none",
        "last_failed": any(map(has_failed, results[-max(len(newest), 1) :])),
    }
    try:
        facts |= read_facts(more(messages) if more else {})
    except GameError as error:
        raise InputError(str(error).replace('info["facts"]', "facts(messages)")) from None
    said = [message for message in messages if isinstance(message, HumanMessage)]
    remembered: Facts = {
        "said": excerpt("\n".join(message.text for message in said)),
        "called": " ".join(dict.fromkeys(str(call["tool"]) for call in succeeded(messages))),
    }
    text = "\n".join(excerpt(message.text) for message in [*said[-1:], *newest])
    return View(text, facts, (), remembered={k: v for k, v in remembered.items() if k not in facts})


def succeeded(messages: Sequence[BaseMessage]) -> Iterator[Facts]:
    """The facts of the calls that a tool has answered without an error."""
    return (_facts(call) for call, result in answered(messages) if not has_failed(result))


def move_of(call: Mapping[str, Any], before: Sequence[BaseMessage]) -> Move:
    """A call as a move. It is `repeated` if the same was made earlier in the task."""
    earlier = ((other["name"], other["args"]) for each in before for other in calls_in(each))
    arguments = call["args"]
    facts = _facts(call) | {
        "repeated": (call["name"], arguments) in earlier,
        "malformed": not isinstance(arguments, Mapping),
    }
    words = json.dumps(arguments, ensure_ascii=False, default=str)
    return Move(0, f"{facts['tool']}: {excerpt(words, 20_000)}", facts)


def moves_of(message: BaseMessage, before: Sequence[BaseMessage]) -> list[Move]:
    """An agent's calls, or else its answer."""
    if not isinstance(message, AIMessage):
        return []
    answer = Move(0, f"{ANSWER}: {excerpt(message.text)}", dict(ANSWER_FACTS))
    return [move_of(call, before) for call in calls_in(message)] or [answer]


def episode_of(
    messages: Sequence[BaseMessage],
    score: float,
    feedback: str,
    task: str,
    more: FactsOf | None = None,
) -> Episode:
    """Each step's menu is the one move that was made. The score is the last step's reward.

    Calls that were made at once share their view, since none of them had been answered.
    """
    steps: list[Step] = []
    for at, message in enumerate(messages):
        if not (moves := moves_of(message, messages[:at])):
            continue
        view, used = view_of(messages[:at], more), getattr(message, "usage_metadata", None) or {}
        counts = used.get("input_tokens", 0), used.get("output_tokens", 0)
        calls = (Call("action", Prompt("", ""), "", True, None, *counts),)
        for move in moves:
            choice = Choice(0, "model", calls=calls if move is moves[0] else ())
            steps.append(Step(at, replace(view, moves=(move,)), choice, 0))
    steps[-1:] = [replace(step, reward=score) for step in steps[-1:]]
    end = view_of(messages, more)
    return Episode(
        GameSpec("tasks"),
        0,
        "agent",
        score,
        steps=tuple(steps),
        final_facts=end.facts,
        final_text="" if messages and isinstance(messages[-1], AIMessage) else end.text,
        feedback=excerpt(feedback),
        messages=as_plain(messages),
        task=task,
    )


def _name(call: Mapping[str, Any]) -> str:
    return excerpt(plain(call["name"] or "unnamed"))


def _facts(call: Mapping[str, Any]) -> Facts:
    """The tool, and each argument that is a number, a bool or a string."""
    arguments = call["args"] if isinstance(call["args"], Mapping) else {}
    facts: Facts = {"tool": _name(call)}
    for name, value in ((excerpt(plain(name)), plain(value)) for name, value in arguments.items()):
        if isinstance(value, str):
            facts[f"arg.{name}"] = excerpt(value)
        elif value.bit_length() < 64 if isinstance(value, int) else is_finite(value):
            facts[f"arg.{name}"] = value
    return facts

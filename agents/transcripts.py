"""Reads a tool-calling agent's messages as an episode, in which each call of a tool is a move."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..envs.info import read_facts
from ..traces.records import Choice, Episode, Fact, Facts, GameSpec, Move, Step, View
from .wording import clipped

FactsOf: TypeAlias = Callable[[Sequence[BaseMessage]], Mapping[str, Fact]]

ADVICE = "recall_skills"
"""The name of the tool, and of the message, through which skills are given."""

ANSWER = "answer"
"""What stands for the tool when the agent replies instead."""

FEW_VALUES, MOST_MOVES = 6, 200


@dataclass(frozen=True, slots=True)
class Transcript:
    messages: Sequence[BaseMessage]
    score: float


def facts_in(messages: Sequence[BaseMessage], more: FactsOf | None) -> Facts:
    """What is so after these messages, with the user's own facts."""
    messages = [message for message in messages if message.name != ADVICE]
    tools = [name for message in messages for name, _ in _calls(message) if name != ANSWER]
    results = [message for message in messages if isinstance(message, ToolMessage)]
    facts: Facts = {
        "calls": len(tools),
        "last_tool": tools[-1] if tools else "none",
        "last_failed": bool(results) and results[-1].status == "error",
    }
    return facts | read_facts(more(messages) if more else {})


def episodes(transcripts: Sequence[Transcript], more: FactsOf | None) -> list[Episode]:
    """Every move has the same menu: all that was ever tried. The score is the last reward."""
    made = [call for t in transcripts for message in t.messages for call in _calls(message)]
    options = _options(made)

    def facts(tool: str, arguments: Mapping[str, object]) -> Facts:
        kept = {name: v for name, v in arguments.items() if (tool, name) in options}
        return {"tool": tool, **{f"arg.{n}": v for n, v in kept.items() if isinstance(v, Fact)}}

    tried = Counter(tuple(sorted(facts(*call).items())) for call in made)
    places = {key: index for index, (key, _) in enumerate(tried.most_common(MOST_MOVES))}
    menu = tuple(Move(index, str(dict(key)["tool"]), dict(key)) for key, index in places.items())
    found = []
    for number, transcript in enumerate(transcripts):
        messages, turns = transcript.messages, []
        for at, message in enumerate(messages):
            for call in _calls(message):
                if (move := places.get(tuple(sorted(facts(*call).items())))) is not None:
                    text = clipped(messages[at - 1].text, 600) if at else ""
                    turns.append((View(text, facts_in(messages[:at], more), menu), move))
        steps = tuple(
            Step(n, view, Choice(move, "model"), transcript.score * (n == len(turns) - 1))
            for n, (view, move) in enumerate(turns)
        )
        last = facts_in(messages, more)
        found.append(
            Episode(
                GameSpec("tasks"), number, "agent", transcript.score, steps=steps, final_facts=last
            )
        )
    return [episode for episode in found if episode.steps]


def _calls(message: BaseMessage) -> Iterator[tuple[str, Mapping[str, object]]]:
    if isinstance(message, AIMessage):
        calls = [(call["name"], call["args"]) for call in message.tool_calls] or [(ANSWER, {})]
        yield from (call for call in calls if call[0] != ADVICE)


def _options(calls: Sequence[tuple[str, Mapping[str, object]]]) -> set[tuple[str, str]]:
    """The arguments that take a few values again and again. Any other is a task's own data."""
    values: dict[tuple[str, str], Counter[str]] = {}
    for tool, arguments in calls:
        for name, value in arguments.items():
            values.setdefault((tool, name), Counter())[repr(value)] += 1
    return {
        key
        for key, seen in values.items()
        if 1 < len(seen) <= FEW_VALUES
        and seen.total() >= 3 * len(seen)
        and max(map(len, seen)) < 40
    }

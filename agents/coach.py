"""Gives a bank's skills to any tool-calling agent, as a LangGraph node or as a LangChain tool."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from langchain_core.messages import BaseMessage, HumanMessage, RemoveMessage, convert_to_messages
from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import InjectedState

from ..skillbank.conditions import Comparison, MoveCondition, tests_in
from ..skillbank.files import read_bank
from ..skillbank.lint import mistakes
from ..skillbank.naming import advice
from ..skillbank.skill import Bank, PlanStep, Skill
from ..traces.errors import InputError
from ..traces.records import TEXT, Facts, Move, View, spelled
from .transcripts import ADVICE, ANSWER, FactsOf, facts_in, succeeded, view_of

MOST_CHARACTERS = 2_400


class Coach:
    """Takes a bank or its file, which it only reads, and the `facts` that it was mined with."""

    def __init__(self, bank: Bank | str | os.PathLike[str], facts: FactsOf | None = None) -> None:
        self.bank = bank if isinstance(bank, Bank) else read_bank(bank)
        if self.bank.sensors:
            raise InputError("Only games run the bank's sensors. Remove them.")
        self._facts, self._calls = facts, _calls_named(self.bank)
        self._needed = {
            test.fact
            for skill in self.bank.skills
            for test in tests_in([*skill.requires, *skill.abort])
        } - {TEXT}
        if facts is None:
            self._check(usual := facts_in([], None))
            if missing := self._needed - usual.keys():
                raise InputError(
                    f"The bank needs the fact {min(missing)!r}. Pass the `facts` used in mining."
                )

    def advice(self, messages: Sequence[Any]) -> str:
        """What the skills that apply say to do next, or an empty string.

        Tips add up, in priority order and within a budget. Mined skills are exclusive rules, so
        only the first of them speaks.
        """
        messages = convert_to_messages(messages)
        view = view_of(messages, self._facts)
        self._check(facts := view.facts)
        if missing := self._needed - facts.keys():
            warnings.warn(
                f"facts(messages) gave no {min(missing)!r}, so the skills that need it do not "
                "apply. Return each fact that was mined every time, if only as 'unknown'.",
                stacklevel=2,
            )
        skills = list(self.bank.applicable(view.known))
        overruled = [skill for skill in skills if skill.mined][1:]
        due = (s for s in skills if s not in overruled and not _is_done(s, messages))
        tips = [" Then: ".join(map(_in_words, skill.plan)) for skill in due]
        fitting = [tip for n, tip in enumerate(tips) if len("".join(tips[:n])) < MOST_CHARACTERS]
        return "Advice from earlier tasks: " + "\n".join(fitting) if fitting else ""

    def node(self, state: Any) -> dict[str, list[BaseMessage]]:
        """Run before the model. It puts the advice last in `messages`, and takes out the old."""
        messages = state["messages"] if isinstance(state, Mapping) else state.messages
        old = [m.id for m in messages if isinstance(m, HumanMessage) and m.name == ADVICE and m.id]
        new = [HumanMessage(words, name=ADVICE)] if (words := self.advice(messages)) else []
        return {"messages": [*(RemoveMessage(id) for id in old), *new]}

    @property
    def tool(self) -> BaseTool:
        """For an agent that is to ask when it likes."""

        @tool(ADVICE)
        def recall(messages: Annotated[list[Any], InjectedState("messages")]) -> str:
            """Find out what worked best at this point of earlier tasks. Use it before others."""
            return self.advice(messages) or "Nothing is known for this situation."

        return recall

    def _check(self, facts: Facts) -> None:
        """Refuse a certain mistake. A fact's type may differ by task, so that only warns."""
        for mistake in mistakes(self.bank, [View("", facts, self._calls)]):
            if mistake.certain and mistake.kind != "type":
                raise InputError(mistake.message)
            if mistake.certain and "unknown" not in facts.values():
                warnings.warn(mistake.message, stacklevel=3)


def _calls_named(bank: Bank) -> tuple[Move, ...]:
    """Moves with the facts that a call can have, and the values that the bank gives them."""
    tests = (test for skill in bank.skills for step in skill.plan for test in tests_in(step.move))
    named: list[Facts] = [
        {test.fact: test.value}
        for test in tests
        if isinstance(test, Comparison) and (test.fact == "tool" or test.fact.startswith("arg."))
    ]
    named.insert(0, {"tool": ANSWER})
    return tuple(Move(0, "", facts) for facts in named)


def _is_done(skill: Skill, messages: Sequence[BaseMessage]) -> bool:
    """Whether it names a call that has succeeded already, and does not ask for that again."""
    if any(test.fact in ("calls", "last_tool") for test in tests_in(skill.requires)):
        return False
    wanted = skill.plan[-1].move
    named = [test for test in wanted if isinstance(test, Comparison) and test.operator == "=="]
    return bool(named) and any(all(t.holds(call) for t in named) for call in succeeded(messages))


def _in_words(step: PlanStep) -> str:
    """Mined prose speaks of a game's moves, so until it is edited the conditions speak instead."""
    if step.say and step.say != advice(step.rules):
        return step.say
    wanted = [*map(_phrase, step.move), *[str(step.prefer)] * bool(step.prefer)]
    return f"Next, {', and '.join(wanted) or 'do as you see fit'}."


def _phrase(condition: MoveCondition) -> str:
    if not isinstance(condition, Comparison) or condition.operator not in ("==", "!="):
        return f"choose so that {condition}"
    do, wanted = "" if condition.operator == "==" else "do not ", spelled(condition.value)
    if condition.fact != "tool":
        return f"{do}set {condition.fact.removeprefix('arg.')} to {wanted}"
    return f"{do}give your answer" if wanted == ANSWER else f"{do}call {wanted}"

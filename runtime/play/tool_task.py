"""A user's function, which runs a tool-calling agent on one of a list of tasks, as a task."""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Generic, SupportsFloat, TypeAlias, TypeVar

from langchain_core.messages import convert_to_messages

from ...agents.transcripts import FactsOf, episode_of, with_menus
from ...skillbank.evidence.segments import Batches
from ...skillbank.skill import Bank
from ...traces.errors import InputError
from ...traces.records import Episode
from .tasks import Task

T = TypeVar("T")
Result: TypeAlias = tuple[Sequence[Any], float] | tuple[Sequence[Any], float, str | None]
RunTask: TypeAlias = Callable[[T, Bank], Result | Awaitable[Result]]


class ToolTask(Task, Generic[T]):
    name = "tasks"
    rules = (
        "The agent converses and calls tools. A move is a call of a tool, or the agent's answer. "
        "A state's text is the user's latest message, and what the tools have just returned."
    )

    def __init__(self, run_task: RunTask[T], tasks: Sequence[T], facts: FactsOf | None) -> None:
        self._run_task, self._tasks, self._facts, self.cases = run_task, tasks, facts, len(tasks)

    async def run(self, bank: Bank, case: int) -> Episode:
        result = await _in_a_thread(self._run_task, self._tasks[case], bank)
        messages, score, feedback = _checked(
            await result if inspect.isawaitable(result) else result
        )
        return episode_of(convert_to_messages(messages), score, feedback, bank, self._facts)

    def prepared(self, batches: Batches) -> Batches:
        return with_menus(batches)


def _checked(result: object) -> tuple[list[Any], float, str]:
    """A wrong shape is the program's fault, and stops it. A missing score fails only its task."""
    match result:
        case [[*messages], SupportsFloat() | None as score, *feedback] if len(feedback) < 2:
            if score is None or not math.isfinite(score):
                raise ValueError(f"the score is {score}")
            return messages, float(score), "".join(str(words or "") for words in feedback)
    raise InputError(
        f"`run_task` returned {result!r:.60}. "
        "Return a list of messages and a number, as in: state['messages'], 1.0"
    )


async def _in_a_thread(work: Callable[..., Any], *arguments: object) -> Any:
    """One of its own, since asyncio's pool has only a few more threads than there are cores."""
    thread = ThreadPoolExecutor(1)
    try:
        return await asyncio.wrap_future(thread.submit(copy_context().run, work, *arguments))
    finally:
        thread.shutdown(wait=False)

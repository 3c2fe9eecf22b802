"""A user's function, which runs a tool-calling agent on one of a list of tasks, as a task."""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from typing import Any, Generic, SupportsFloat, TypeAlias, TypeVar

from ...agents.messages import read_messages
from ...agents.transcripts import RULES, FactsOf, episode_of
from ...skillbank.evidence.segments import Batches
from ...skillbank.search.interfaces import Attempt, flat
from ...skillbank.sensing import sensed_anew
from ...skillbank.skill import Bank
from ...traces.errors import InputError
from ...traces.records import Episode, Step
from .tasks import Runner, Task

T = TypeVar("T")
MOST_UNADVISED = 16
Result: TypeAlias = tuple[Sequence[Any], float] | tuple[Sequence[Any], float, str | None]
RunTask: TypeAlias = Callable[[T, Bank], Result | Awaitable[Result]]


class ToolTask(Task, Generic[T]):
    name, rules, converses = "tasks", RULES, True

    def __init__(self, run_task: RunTask[T], tasks: Sequence[T], facts: FactsOf | None) -> None:
        self._run_task, self._tasks, self._facts = run_task, _listed(tasks), facts
        self.cases = len(self._tasks)

    async def run(self, bank: Bank, case: int) -> Episode:
        result = await _in_a_thread(self._run_task, self._tasks[case], bank)
        messages, score, feedback = _checked(
            await result if inspect.isawaitable(result) else result
        )
        episode = episode_of(read_messages(messages), score, feedback, str(case), self._facts)
        episode = sensed_anew(episode, bank.sensors)
        return replace(episode, steps=tuple(_advised(step, bank) for step in episode.steps))

    async def gather(self, runner: Runner, bank: Bank, round: int, count: int) -> Batches:
        """If many cases were lost in spite of advice, the worst are also played with none.

        An agent that obeys a stale skill never shows what else would work.
        """
        played = await super().gather(runner, bank, round, count)
        best = max((episode.score or 0 for episode in flat(played)), default=0)
        advised = [e for e in flat(played) if any(step.choice.advice for step in e.steps)]
        lost = [episode for episode in advised if (episode.score or 0) < best or best <= 0]
        again = sorted(advised, key=lambda e: e.score or 0) if len(lost) > len(advised) / 8 else []
        batch = runner.batch_for(Bank(), round)
        attempts = [Attempt(batch, Bank(), episode.seed) for episode in again[:MOST_UNADVISED]]
        finished = await runner.within_budget(attempts)
        return {**played, **runner.load((batch, episode.seed) for episode in finished)}


def _advised(step: Step, bank: Bank) -> Step:
    names = tuple(skill.name for skill in bank.applicable(step.view.known))
    return replace(step, choice=replace(step.choice, advice=names))


def _listed(tasks: Sequence[T]) -> list[T]:
    """An array, a table's column and a generator serve too. A whole table would give its keys."""
    if isinstance(tasks, str | bytes | Mapping) or hasattr(tasks, "columns"):
        raise InputError(
            f"`tasks` is a {type(tasks).__name__}. Give a list of them, such as its lines, its "
            "values, or a table's `to_dict('records')`."
        )
    return list(tasks)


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

"""Grows a bank for an agent that has tools and tasks, and no game."""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field
from random import Random
from typing import Any, Generic, SupportsFloat, TypeAlias, TypeVar

from langchain_core.messages import convert_to_messages

from ..agents.transcripts import FactsOf, Transcript, episodes, facts_in
from ..runtime.play.executor import each
from ..runtime.progress import Progress
from ..runtime.sync import run_sync
from ..skillbank.evidence.credit import Experience
from ..skillbank.propose import mining
from ..skillbank.search import gate
from ..skillbank.search.gate import Ruling, Scores, Trial
from ..skillbank.skill import Bank
from ..traces.errors import CosplayError, InputError, described

T = TypeVar("T")
Attempt: TypeAlias = tuple[Sequence[Any], float]
RunTask: TypeAlias = Callable[[T, Bank], Attempt | Awaitable[Attempt]]

FEWEST_TASKS, PROBES = 16, 5
PROPOSED, TRIALS, CONFIDENCE = 12, 3, 0.99


@dataclass(frozen=True, slots=True)
class LearnedSkills:
    """The bank, every ruling on the way to it, and how many attempts were made and failed.

    Of a round's accepted changes, only the one that gained most is in the bank.
    """

    bank: Bank
    trials: tuple[Ruling, ...]
    attempts: int
    failed: int


class TasksFailedError(CosplayError):
    """`run_task` does not work, or no longer does. `bank` is what had been learned until then."""

    bank: Bank

    def __init__(self, message: str, bank: Bank) -> None:
        super().__init__(message)
        self.bank = bank


def learn_skills(
    run_task: RunTask[T],
    tasks: Sequence[T],
    *,
    facts: FactsOf | None = None,
    bank: Bank | None = None,
    rounds: int = 4,
    concurrency: int = 8,
    seed: int = 0,
    progress: Progress | None = None,
) -> LearnedSkills:
    """`run_task(task, bank)`, sync or async, returns the agent's messages and their score.

    Half of the tasks are mined. Each round gates up to three changes on the other half.
    """
    settings = {"rounds": rounds, "concurrency": concurrency, "seed": seed}
    return run_sync(
        alearn_skills(run_task, tasks, facts=facts, bank=bank, progress=progress, **settings)
    )


async def alearn_skills(
    run_task: RunTask[T],
    tasks: Sequence[T],
    *,
    facts: FactsOf | None = None,
    bank: Bank | None = None,
    rounds: int = 4,
    concurrency: int = 8,
    seed: int = 0,
    progress: Progress | None = None,
) -> LearnedSkills:
    """`learn_skills`, for asynchronous callers."""
    if len(tasks) < FEWEST_TASKS or concurrency < 1:
        raise InputError(f"Give at least {FEWEST_TASKS} tasks, and a concurrency of 1 or more.")
    slots, progress = asyncio.Semaphore(concurrency), progress or Progress()
    runner = _Runner(run_task, tasks, facts, slots, progress, best=bank or Bank())
    order = Random(seed).sample(range(len(tasks)), len(tasks))
    mined, gated = order[::2], order[1::2]
    trials, by_bank = list[Trial](), dict[str, list[Transcript]]()
    for round in range(1, rounds + 1):
        progress.stage(f"Round {round}: running tasks")
        bank = runner.best
        # An agent that follows advice tries little else, so its earlier attempts are mined too.
        by_bank[bank.policy_id()] = list((await runner.attempts(bank, mined)).values())
        transcripts = [transcript for some in by_bank.values() for transcript in some]
        tried = {trial.new for trial in trials if trial.old == bank.policy_id()}
        experience = Experience.of(episodes(transcripts, facts))
        edits = mining.propose(bank, experience, PROPOSED, tried=tried) if experience.steps else []
        seen = [transcript.score for transcript in transcripts]
        if not (edits := [edit for edit in edits if not edit.shrinks][:TRIALS]):
            break
        most = -math.inf
        for edit in edits:
            trial = await gate.confirm(
                bank, edit, runner.play, gated, confidence=CONFIDENCE, margin=0, seen=seen
            )
            trials += filter(None, [trial])
            if trial and trial.verdict == "accepted" and trial.gain.mean > most:
                most, skills = trial.gain.mean, trial.edit.credited(trial.gain).skills
                runner.best = Bank(version=bank.version + 1, skills=skills)
    learned = LearnedSkills(
        runner.best, tuple(trial.ruling for trial in trials), runner.runs, runner.failed
    )
    if rounds and not any(trial.verdict == "accepted" for trial in trials):
        progress.warn(f"Nothing was learned. {_why_not(learned)}")
    return learned


def _why_not(learned: LearnedSkills) -> str:
    if learned.failed > learned.attempts / 4:
        return f"{learned.failed} of {learned.attempts} attempts failed. Correct `run_task`."
    if learned.trials:
        return (
            f"No change of the {len(learned.trials)} tried was clearly better. "
            "Check that the agent is given the bank's advice, or add tasks."
        )
    return "No change was worth trying. The agent must call tools, and vary in calls and scores."


@dataclass
class _Runner(Generic[T]):
    """Scores no task twice with one bank."""

    run_task: RunTask[T]
    tasks: Sequence[T]
    facts: FactsOf | None
    slots: asyncio.Semaphore
    progress: Progress
    best: Bank
    runs: int = 0
    failed: int = 0
    done: dict[tuple[str, int], Transcript | str] = field(default_factory=dict)
    first_finished: tuple[T, Bank] | None = None

    async def play(self, banks: Sequence[Bank], numbers: Sequence[int]) -> list[Scores]:
        played = [await self.attempts(bank, numbers) for bank in banks]
        return [Scores({n: t.score for n, t in some.items()}, len(some)) for some in played]

    async def attempts(self, bank: Bank, numbers: Sequence[int]) -> dict[int, Transcript]:
        """Of the tasks that finished."""
        policy_id = bank.policy_id()

        async def attempt(number: int) -> Transcript | str:
            if (policy_id, number) not in self.done:
                self.done[policy_id, number] = await self._attempt(self.tasks[number], bank)
            return self.done[policy_id, number]

        results = dict(zip(numbers, await each(self.slots, attempt, numbers), strict=True))
        finished = {n: result for n, result in results.items() if isinstance(result, Transcript)}
        # An outage fails every task after it begins, and so the last.
        if isinstance(last := results[numbers[-1]], str) and not await self._still_works():
            raise TasksFailedError(
                f"{len(numbers) - len(finished)} of {len(numbers)} tasks failed: {last}. Put that "
                "right, and pass this error's `bank` to keep any skills that were learned.",
                self.best,
            )
        return finished

    async def _still_works(self) -> bool:
        """Tells an outage from hard tasks or bad advice, by repeating an attempt that finished."""
        if self.first_finished is None:
            return False
        for _ in range(PROBES):
            if isinstance(await self._attempt(*self.first_finished), Transcript):
                return True
        return False

    async def _attempt(self, task: T, bank: Bank) -> Transcript | str:
        self.runs += 1
        try:
            result = await _in_a_thread(self.run_task, task, bank)
            messages, score = _checked(await result if inspect.isawaitable(result) else result)
            facts_in(messages := convert_to_messages(messages), self.facts)
            self.first_finished = self.first_finished or (task, bank)
            return Transcript(messages, score, bool(bank.skills))
        except InputError:
            raise
        except Exception as error:  # noqa: BLE001 (a failed task is counted, and never scored)
            self.failed += 1
            self.progress.warn(f"A task failed: {described(error)}")
            return described(error)
        finally:
            self.progress.advance()


def _checked(result: object) -> Attempt:
    """A wrong shape is the program's fault, and stops it. A missing score fails only its task."""
    match result:
        case [[*messages], SupportsFloat() as score] if math.isfinite(score):
            return messages, float(score)
        case [[*_], SupportsFloat() | None as score]:
            raise ValueError(f"the score is {score}")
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

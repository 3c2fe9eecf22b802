"""A task runs one case with a bank. A runner plays a task's cases into a run folder."""

import asyncio
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from ...llm.ledger import Ledger
from ...skillbank.evidence.downsampling import EPISODE_BYTES, downsampled
from ...skillbank.evidence.segments import Batches
from ...skillbank.search.interfaces import Attempt, Follower, Judge
from ...skillbank.skill import Bank
from ...traces.errors import (
    BudgetSpentError,
    CosplayError,
    DamagedError,
    InputError,
    RunStoppedError,
    described,
)
from ...traces.folder import RunFolder
from ...traces.records import Episode, GameSpec, Usage
from ...traces.secrets import redacted
from ...traces.seeds import Purpose, first_seed, is_held_out, purpose_of, seeds_for
from ...traces.storage import load, save
from ..progress import Progress
from .executor import each
from .jobs import outcome_of, saved

AGENT = "agent"
"""The name under which the tokens of a task's own agent are counted and priced."""
PROBES = 5
# In memory: for a batch, and for a step at a cost of 1, which in no built-in game takes so much.
BATCH_BYTES, STEP_BYTES = 48_000_000, 24_000


class TasksFailedError(CosplayError):
    """A task does not work, or no longer does. `bank` is what had been learned until then."""

    bank: Bank

    def __init__(self, message: str, bank: Bank) -> None:
        super().__init__(message)
        self.bank = bank


class Task(ABC):
    """Something to get better at. A subclass needs only `run`.

    `name` and `rules` are what the writer is told. With a number of `cases`, a case is an index
    below it; otherwise it is any seed. `episode_cost` is the price of one `run`, for the budget.
    A game also offers a `follower`, which plays a bank for free.
    """

    name: str = "task"
    rules: str = ""
    cases: int | None = None
    episode_cost: float = 0.0
    follower: Follower | None = None
    converses: bool = False
    """Whether its episodes are conversations, in which a coach runs the bank's sensors."""
    logged: Sequence[tuple[str, int]] = ()
    """The batch and seed of each saved episode that every round learns from."""

    @abstractmethod
    async def run(self, bank: Bank, case: int) -> Episode:
        """Play one case with the bank's advice. If this raises, the attempt has failed."""

    @property
    def judge(self) -> Judge | None:
        """What rules on changes in place of a trial, if the task is logs and cannot be run."""
        return None

    @property
    def identity(self) -> object:
        """What must be unchanged for a run of this task to be resumed."""
        return self

    async def play(self, runner: "Runner", attempts: Sequence[Attempt]) -> None:
        """Play and save the attempts that are not saved yet."""
        await runner.run_each(attempts)

    async def gather(self, runner: "Runner", bank: Bank, round: int, count: int) -> Batches:
        """The agent's own episodes for a round: the next `count` of the training cases."""
        cases, batch = runner.cases("train"), runner.batch_for(bank, round)
        due = dict.fromkeys(
            cases[n % len(cases)] for n in range((round - 1) * count, round * count)
        )
        await self.play(runner, [Attempt(batch, bank, case) for case in due])
        return runner.load((batch, case) for case in due)


@dataclass
class Runner:
    """Saves every episode, never plays a finished one again, and keeps to the budget."""

    task: Task
    folder: RunFolder
    ledger: Ledger
    progress: Progress
    seed: int = 0
    concurrency: int = 8
    needs_price: bool = False
    _working: Attempt | None = field(default=None, init=False)

    @property
    def failed(self) -> int:
        """How many attempts have failed in this folder, before any resuming too."""
        return load(self._failures, int) if self._failures.exists() else 0

    @property
    def _failures(self) -> Path:
        return self.folder.path / "failed.json"

    def cases(self, purpose: Purpose, *salt: object) -> Sequence[int]:
        """The seeds for one purpose. A list of cases is split 2:2:1 into train, confirm and test.

        A listed case's seed is its index plus the first seed of its purpose.
        """
        if (count := self.task.cases) is None:
            return seeds_for(purpose, self.seed, *salt)
        shuffled = Random(self.seed).sample(range(count), count)
        split: dict[Purpose, list[int]] = {"train": [], "confirm": [], "test": []}
        for place, case in enumerate(shuffled):
            others = len(split["train"]) + len(split["confirm"])
            learning: Purpose = "confirm" if is_held_out(others, 2) else "train"
            split["test" if is_held_out(place, 5) else learning].append(case)
        return [first_seed(purpose) + case for case in split[purpose]]

    def batch_for(self, bank: Bank, round: int) -> str:
        """An unchanged bank plays in its earlier batch, so that no case is paid for twice."""
        earlier = self.folder.path.glob(f"episodes/*-play-{(policy := bank.policy_id())}")
        return next((path.name for path in earlier), f"{round:03}-play-{policy}")

    async def within_budget(self, attempts: Sequence[Attempt]) -> list[Episode]:
        """The attempts' episodes, failed ones included, up to where the budget ran out."""
        try:
            await self.task.play(self, attempts)
        except BudgetSpentError:
            self.progress.warn("The budget has run out, so fewer attempts were made.")
        paths = (self.folder.episode(attempt.batch, attempt.case) for attempt in attempts)
        episodes: list[Episode] = []
        while (path := next(paths, None)) and path.exists():
            episodes.append(downsampled(load(path, Episode), BATCH_BYTES / len(attempts)))
        return episodes

    def load(self, wanted: Iterable[tuple[str, int]], known: Iterable[Batches] = ()) -> Batches:
        """The saved episodes that finished, by batch. Those that are `known` are not read again.

        A large one is downsampled as it is read, so that only one is ever whole in memory.
        """
        keys = dict.fromkeys(wanted)
        sizes, batches = Counter(batch for batch, _ in keys), dict[str, list[Episode]]()
        had = {(name, e.seed): e for some in known for name in some for e in some[name]}
        for batch, seed in keys:
            if episode := had.get((batch, seed)) or self._read(batch, seed, sizes[batch]):
                batches.setdefault(batch, []).append(episode)
        return batches

    async def run_each(self, attempts: Sequence[Attempt]) -> None:
        """Put each attempt through the task's `run`. A failure is saved, and is never scored."""

        paths = [self.folder.episode(one.batch, one.case) for one in attempts]
        # A failure that others outlasted was no outage. It stands, so that a rerun ends the same.
        settled = (
            max((n for n, path in enumerate(paths) if saved(path)), default=0) - self.concurrency
        )

        async def attempt(number: int) -> str | None:
            if not (outcome := saved(paths[number], even_failed=number < settled)):
                save(paths[number], episode := await self._run(attempts[number]))
                outcome = outcome_of(episode)
            if not outcome.error:
                self._working = self._working or attempts[number]
            self.progress.advance()
            return outcome.error

        errors = await each(asyncio.Semaphore(self.concurrency), attempt, range(len(attempts)))
        # An outage fails every attempt after it begins, and so the last.
        if errors and errors[-1] and not await self._still_works():
            raise TasksFailedError(
                f"{sum(map(bool, errors))} of {len(errors)} tasks failed: {errors[-1]}. Put that "
                "right, and resume with the same `out`, or pass this error's `bank`.",
                Bank(),
            )

    async def _still_works(self) -> bool:
        """Tell an outage from hard cases or bad advice, by repeating an attempt that finished."""
        for _ in range(PROBES if self._working else 0):
            if self._working and not (await self._run(self._working)).error:
                return True
        return False

    async def _run(self, attempt: Attempt) -> Episode:
        task, seed = self.task, attempt.case
        case = seed - first_seed(purpose_of(seed) or "train") if task.cases else seed
        try:
            async with self.ledger.admitting():  # What a failure cost says nothing of an episode.
                await self.ledger.charge(task.name)
                self._count_tokens(episode := await task.run(attempt.bank, case))
        except (InputError, RunStoppedError):
            raise
        except Exception as error:  # noqa: BLE001
            save(self._failures, self.failed + 1)
            self.progress.warn(f"A task failed: {(cause := redacted(described(error)))}")
            return Episode(GameSpec(task.name), seed, "", None, cause)
        return replace(episode, seed=seed)

    def _count_tokens(self, episode: Episode) -> None:
        for call in (call for step in episode.steps for call in step.choice.calls):
            counts = call.prompt_tokens, call.reply_tokens
            self.ledger.record(usage := Usage(AGENT, AGENT, 1, *counts))
            if self.needs_price and any(counts) and self.ledger.priced(usage).cost is None:
                raise InputError(
                    "A cost budget needs the agent's price. Give it for a million prompt and "
                    f"reply tokens, as in prices={{{AGENT!r}: (1.25, 10)}}"
                )

    def _read(self, batch: str, seed: int, batch_size: int) -> Episode | None:
        try:
            episode = load(path := self.folder.episode(batch, seed), Episode)
        except DamagedError:
            self.progress.warn(f"{path} is damaged, so the run learns without it.")
            return None
        # It keeps its share of the batch, or what its steps were charged, if that is more.
        cost = self.task.follower.step_cost if self.task.follower else 1
        share = max(BATCH_BYTES / batch_size, STEP_BYTES * cost * len(episode.steps))
        return None if episode.error else downsampled(episode, min(share, EPISODE_BYTES))

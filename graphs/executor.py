"""Runs jobs: those with a model concurrently in this process, and the rest on every core."""

import asyncio
import gc
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread
from typing import Any, Protocol, TypeVar

import loky

from ..agents.seat import Agent
from ..llm.ledger import Ledger
from ..traces.errors import RunStoppedError
from ..traces.folder import journal_beside
from ..traces.records import Episode
from .config import Settings
from .jobs import Job, Outcome, Player, keep, saved
from .play_job import play_graph, play_plain

T = TypeVar("T")

CHUNKS_PER_WORKER, LARGEST_CHUNK = 8, 64
YOUNG_OBJECTS = 50_000


class Host(Protocol):
    """Whoever has the models that a job needs."""

    @property
    def settings(self) -> Settings: ...

    @property
    def ledger(self) -> Ledger: ...

    def agent_of(self, player: Player, seat: str) -> Agent: ...


class Executor:
    def __init__(self, concurrency: int) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._workers: int = min(concurrency, loky.cpu_count())
        self._pool: Any = None

    async def run(
        self, jobs: Sequence[Job], host: Host, finished: Callable[[Sequence[Outcome]], None]
    ) -> list[Outcome]:
        """The outcomes in the jobs' order, which never depends on how they were spread.

        `finished` is given outcomes as they come in, and stops the batch by raising.
        """

        async def with_model(job: Job) -> Outcome:
            if (outcome := saved(job)) is None:
                async with host.ledger.admitting():
                    outcome = keep(job, await self._play_graph(job, host))
            finished([outcome])
            return outcome

        async def without(chunk: Sequence[Job]) -> list[Outcome]:
            outcomes = await self._play_plain(chunk)
            finished(outcomes)
            return outcomes

        if any(job.uses_model for job in jobs):
            with _fewer_collections():
                return await self.each(with_model, jobs)
        size = min(max(len(jobs) // (self._workers * CHUNKS_PER_WORKER), 1), LARGEST_CHUNK)
        chunks = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        return [outcome for chunk in await self.each(without, chunks) for outcome in chunk]

    async def each(self, work: Callable[[Any], Awaitable[T]], items: Iterable[Any]) -> list[T]:
        return await each(self._slots, work, items)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)

    async def _play_graph(self, job: Job, host: Host) -> Episode:
        with host.ledger.journaling(job.path and journal_beside(job.path)):
            return await play_graph(job, host.agent_of)

    async def _play_plain(self, jobs: Sequence[Job]) -> list[Outcome]:
        if self._workers == 1:
            outcomes = []
            for job in jobs:
                await asyncio.sleep(0)  # A chance for Ctrl-C to land.
                outcomes += _play_and_keep([job])
            return outcomes
        # Unlike multiprocessing, loky needs no `__main__` guard in the user's script.
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self._workers, initializer=_prepare_worker, initargs=(os.getpid(),), timeout=600
        )
        try:
            future: Future[list[Outcome]] = self._pool.submit(_play_and_keep, jobs)
            return await asyncio.shield(asyncio.wrap_future(future))
        except loky.BrokenProcessPool as error:
            raise RunStoppedError(
                "A process that plays episodes died, perhaps out of memory. "
                "With --concurrency 1 they are played in this process, which shows why."
            ) from error


async def each(
    slots: asyncio.Semaphore, work: Callable[[Any], Awaitable[T]], items: Iterable[Any]
) -> list[T]:
    """Do the work on every item, within the slots. The first error stops it all."""
    failed = False

    async def limited(item: Any) -> T:
        nonlocal failed
        async with slots:
            if failed:  # The slot of a failed item is free before the group cancels the rest.
                raise asyncio.CancelledError
            try:
                return await work(item)
            except BaseException:
                failed = True
                raise

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(limited(item)) for item in items]
    except BaseExceptionGroup as failures:
        # One that is no `Exception` comes first, since callers must not catch it as an error.
        raise min(failures.exceptions, key=lambda error: isinstance(error, Exception)) from None
    return [task.result() for task in tasks]


@contextmanager
def _fewer_collections() -> Iterator[None]:
    """Many episodes at once keep so many young objects alive that collecting them is a waste."""
    usual = gc.get_threshold()
    if not 0 < usual[0] < YOUNG_OBJECTS:  # Another batch, or the user, has seen to it.
        yield
        return
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _play_and_keep(jobs: Sequence[Job]) -> list[Outcome]:
    return [saved(job) or keep(job, play_plain(job)) for job in jobs]


def _prepare_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, end with it, and keep what a game prints off standard output."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if os.getppid() == parent:  # On Windows, a launcher stands between them.
        Thread(target=end_with_parent, daemon=True).start()

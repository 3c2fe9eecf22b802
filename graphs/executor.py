"""Runs jobs: those with a model concurrently in this process, and the rest on every core."""

import asyncio
import os
import signal
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import loky

from ..traces.errors import CosplayError
from .jobs import Job, Outcome, play_plain

T = TypeVar("T")

CHUNKS_PER_WORKER = 8


class Executor:
    def __init__(self, concurrency: int) -> None:
        self._slots = asyncio.Semaphore(concurrency)
        self._workers: int = min(concurrency, loky.cpu_count())
        self._pool: Any = None

    async def run(
        self,
        jobs: Sequence[Job],
        play_graph: Callable[[Job], Awaitable[Outcome]],
        advance: Callable[[int], None],
    ) -> list[Outcome]:
        """The outcomes in the jobs' order, which never depends on how they were spread."""
        if any(job.uses_model for job in jobs):
            chunks = [[job] for job in jobs]
        else:
            size = max(len(jobs) // (self._workers * CHUNKS_PER_WORKER), 1)
            chunks = [list(jobs[start : start + size]) for start in range(0, len(jobs), size)]

        async def play(chunk: list[Job]) -> list[Outcome]:
            if chunk[0].uses_model:
                outcomes = [await play_graph(chunk[0])]
            else:
                outcomes = await self._play_plain(chunk)
            advance(len(chunk))
            return outcomes

        return [outcome for chunk in await self.each(play, chunks) for outcome in chunk]

    async def each(self, work: Callable[[Any], Awaitable[T]], items: Iterable[Any]) -> list[T]:
        return await each(self._slots, work, items)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)

    async def _play_plain(self, jobs: list[Job]) -> list[Outcome]:
        if self._workers == 1:
            await asyncio.sleep(0)  # A chance for Ctrl-C to land.
            return play_plain(jobs)
        # Unlike multiprocessing, loky needs no `__main__` guard in the user's script.
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self._workers, initializer=_prepare_worker, timeout=600
        )
        try:
            future: Future[list[Outcome]] = self._pool.submit(play_plain, jobs)
            return await asyncio.shield(asyncio.wrap_future(future))
        except loky.BrokenProcessPool as error:
            raise CosplayError(
                "A process that plays episodes died, perhaps out of memory. "
                "Resume with --concurrency 1 to play in this process and see why."
            ) from error


async def each(
    slots: asyncio.Semaphore, work: Callable[[Any], Awaitable[T]], items: Iterable[Any]
) -> list[T]:
    """Do the work on every item, within the slots. The first error stops it all."""

    async def limited(item: Any) -> T:
        async with slots:
            return await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(limited(item)) for item in items]
    except BaseExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


def _prepare_worker() -> None:
    """Leave Ctrl-C to the parent, and keep whatever a game prints off standard output."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

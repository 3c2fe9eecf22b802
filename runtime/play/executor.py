"""Runs jobs: those that cost money concurrently in this process, and the rest on every core."""

import asyncio
import ctypes
import gc
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from multiprocessing import resource_tracker
from threading import Thread
from typing import Any, Protocol, TypeVar

import loky
from loky.process_executor import ShutdownExecutorError

from ...agents.match import Match
from ...agents.seat import Seat
from ...envs.user_files import edition
from ...llm.ledger import Ledger
from ...traces.errors import BudgetSpentError, RunStoppedError
from ...traces.folder import journal_beside
from ...traces.records import Episode
from ..config.settings import Settings
from .episodes import TRIES, play_graph, play_plain
from .jobs import Job, Outcome, Player, keep, saved

T = TypeVar("T")

CHUNKS_PER_WORKER, LARGEST_CHUNK = 8, 64
YOUNG_OBJECTS = 50_000
_PR_SET_PDEATHSIG = 1


class Host(Protocol):
    """Whoever has the models that a job needs."""

    @property
    def settings(self) -> Settings: ...

    @property
    def ledger(self) -> Ledger: ...

    def seat_for(self, player: Player, name: str, match: Match) -> Seat: ...


class Executor:
    """Worker processes load the `games` that are files, and only as those files are now."""

    def __init__(self, concurrency: int, games: Iterable[str] = ()) -> None:
        self._editions = tuple((game, edition(game, with_data=False)) for game in games)
        self._slots = asyncio.Semaphore(concurrency)
        self._workers: int = min(concurrency, loky.cpu_count())
        self._pool: Any = None

    async def run(
        self, jobs: Sequence[Job], host: Host, finished: Callable[[Sequence[Outcome]], None]
    ) -> list[Outcome]:
        """The outcomes in the jobs' order, which never depends on how they were spread.

        `finished` is given outcomes as they come in, and stops the batch by raising.
        """

        async def paid(job: Job) -> Outcome:
            finished([outcome := saved(job.path) or await self._play_paid(job, host)])
            return outcome

        async def free(chunk: Sequence[Job]) -> list[Outcome]:
            outcomes = await self._play_plain(chunk)
            finished(outcomes)
            return outcomes

        if any(job.is_paid for job in jobs):
            with _fewer_collections():
                return await self.each(paid, jobs)
        size = min(max(len(jobs) // (self._workers * CHUNKS_PER_WORKER), 1), LARGEST_CHUNK)
        chunks = [jobs[start : start + size] for start in range(0, len(jobs), size)]
        return [outcome for chunk in await self.each(free, chunks) for outcome in chunk]

    async def each(self, work: Callable[[Any], Awaitable[T]], items: Iterable[Any]) -> list[T]:
        return await each(self._slots, work, items)

    def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            pool.shutdown(kill_workers=True)

    async def _play_paid(self, job: Job, host: Host) -> Outcome:
        """A later try replays the journaled replies, so it pays only for new ones."""
        try:
            async with host.ledger.admitting():
                for _ in range(1 if job.player.practising else TRIES):
                    await host.ledger.charge(job.game.name)
                    if not (outcome := keep(job, await self._play_graph(job, host))).error:
                        break
                return outcome
        except BudgetSpentError:
            if failure := saved(
                job.path, even_failed=True
            ):  # It stands, since no retry is affordable.
                return failure
            raise

    async def _play_graph(self, job: Job, host: Host) -> Episode:
        with host.ledger.journaling(job.path and journal_beside(job.path)):
            return await play_graph(job, host.seat_for)

    async def _play_plain(self, jobs: Sequence[Job]) -> list[Outcome]:
        if self._workers == 1:
            outcomes = []
            for job in jobs:
                await asyncio.sleep(0)  # A chance for Ctrl-C to land.
                outcomes += _play_and_keep([job])
            return outcomes
        while True:
            try:
                return await asyncio.shield(asyncio.wrap_future(self._submit(jobs)))
            except asyncio.CancelledError:
                self.close()  # Nothing else stops a worker, which would go on writing.
                raise
            except ShutdownExecutorError:
                continue  # Another batch was cancelled, and new workers take this one up.
            except loky.BrokenProcessPool as error:
                raise RunStoppedError(
                    "A process that plays episodes died. It may have run out of memory, or the "
                    "game may have crashed or called os._exit. With --concurrency 1 episodes are "
                    "played in this process, which shows why."
                ) from error

    def _submit(self, jobs: Sequence[Job]) -> Future[list[Outcome]]:
        # Unlike multiprocessing, loky needs no `__main__` guard in the user's script.
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self._workers, initializer=prepare_worker, initargs=(os.getpid(),), timeout=600
        )
        with _holding_ctrl_c():
            future: Future[list[Outcome]] = self._pool.submit(_work, jobs, self._editions)
        return future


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


def _work(jobs: Sequence[Job], editions: tuple[tuple[str, str | None], ...]) -> list[Outcome]:
    _require_unedited(editions)
    return _play_and_keep(jobs)


@cache
def _require_unedited(editions: tuple[tuple[str, str | None], ...]) -> None:
    """A worker may start hours into a run, and reads the game's files then."""
    for game, expected in editions:
        if edition(game, with_data=False) != expected:
            raise RunStoppedError(
                f"{game} was edited while it was being played. Undo the edit to resume."
            )


def _play_and_keep(jobs: Sequence[Job]) -> list[Outcome]:
    return [saved(job.path) or keep(job, play_plain(job)) for job in jobs]


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """A worker started meanwhile inherits the hold, so Ctrl-C cannot break off its imports."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it would release the hold.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def prepare_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, end with it, and keep what a game prints off standard output."""

    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if sys.platform == "linux":  # The kernel ends even a worker that is stuck in native code.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() == parent:
        Thread(target=end_with_parent, daemon=True).start()
    elif sys.platform != "win32":  # There, a launcher stands between them.
        os._exit(1)  # The parent died while this worker was starting.

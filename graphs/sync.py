"""The ways between synchronous code and the asynchronous core. Ctrl-C gets through both."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event
from typing import Any, TypeVar

T = TypeVar("T")


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run to completion, even inside a running event loop such as a notebook's."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_thread(work)
    return asyncio.run(work)


async def run_stoppably(work: Callable[..., T], advance: Callable[[int], None]) -> T:
    """Run `work(advance=...)` in a thread. If cancelled, it stops when it next reports progress."""
    stopped = Event()

    def report(units: int) -> None:
        if stopped.is_set():
            raise asyncio.CancelledError
        advance(units)

    try:
        return await asyncio.to_thread(work, advance=report)
    finally:
        stopped.set()


def _in_thread(work: Coroutine[Any, Any, T]) -> T:
    started: Future[asyncio.Task[T]] = Future()

    async def main() -> T:
        task = asyncio.create_task(work)
        started.set_result(task)
        return await task

    with ThreadPoolExecutor(1) as thread:
        finished = thread.submit(lambda: asyncio.run(main()))
        try:
            return finished.result()
        except KeyboardInterrupt:
            task = started.result()
            task.get_loop().call_soon_threadsafe(task.cancel)
            raise

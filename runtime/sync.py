"""The ways between synchronous code and the asynchronous core. Ctrl-C gets through both.

Cancelling a task does nothing until the task awaits, which a game that hangs never does. So the
cancellation is raised inside a game or a user's node, and never inside cosplay's own writes.
"""

import _thread
import asyncio
import ctypes
import signal
import sys
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import takewhile
from threading import Event, Thread, current_thread, main_thread
from traceback import walk_stack
from types import FrameType
from typing import Any, TypeVar

from ..envs.sources import is_library

T = TypeVar("T")

_LOOK_EVERY, _MOST_TRIES = 0.02, 100


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run to completion, even inside a running event loop such as a notebook's."""
    started: Future[asyncio.Task[Any] | None] = Future()

    async def main() -> T:
        asyncio.get_running_loop().set_default_executor(_Threads())
        started.set_result(asyncio.current_task())
        with interruptible():
            return await work

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with _Threads() as thread:
            finished = thread.submit(lambda: asyncio.run(main()))
            try:
                return finished.result()
            except KeyboardInterrupt:
                if task := started.result():
                    task.get_loop().call_soon_threadsafe(task.cancel)
                raise
    return asyncio.run(main())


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


@contextmanager
def interruptible() -> Iterator[None]:
    """Once a Ctrl-C has cancelled this task, break into any game or node that holds up its loop."""
    usual, task = signal.getsignal(signal.SIGINT), asyncio.current_task()
    if current_thread() is not main_thread() or not callable(usual) or task is None:
        yield
        return
    over, ours = Event(), Event()

    def remind() -> None:
        while not over.wait(_LOOK_EVERY):
            if not ours.is_set() and _is_held_up(_frame_of(main_thread())):
                ours.set()
                if sys.platform == "win32":
                    _thread.interrupt_main()
                else:  # Unlike `interrupt_main`, a real signal ends a sleep or a read.
                    signal.pthread_kill(main_thread().ident or 0, signal.SIGINT)

    def handle(number: int, frame: FrameType | None) -> None:
        if ours.is_set():
            ours.clear()
            if _is_held_up(frame):
                raise asyncio.CancelledError
            return
        usual(number, frame)
        if task.cancelling() and not reminder.ident:
            reminder.start()

    reminder = Thread(target=remind, daemon=True)
    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        over.set()
        if reminder.ident:
            reminder.join()
        signal.signal(signal.SIGINT, usual)


class _Threads(ThreadPoolExecutor):
    """At the end it cancels a game or a node that still runs, and leaves one that is stuck."""

    def __init__(self) -> None:
        started = self._started = list[Thread]()
        super().__init__(None, "cosplay", lambda: started.append(current_thread()))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=cancel_futures)
        tries = 0
        while wait and (alive := [thread for thread in self._started if thread.is_alive()]):
            held = [thread for thread in alive if _is_held_up(_frame_of(thread))]
            for thread in held:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident or 0), ctypes.py_object(asyncio.CancelledError)
                )
            if (tries := tries + 1 if held == alive else 0) > _MOST_TRIES:
                return
            alive[0].join(_LOOK_EVERY)


def _frame_of(thread: Thread) -> FrameType | None:
    return sys._current_frames().get(thread.ident or 0)


def _is_held_up(frame: FrameType | None) -> bool:
    """Whether the frame is inside a game, or inside a user's code that cosplay has called."""

    def module(frame: FrameType) -> str:
        return str(frame.f_globals.get("__name__"))

    stack = [each for each, _ in walk_stack(frame)] if frame else []
    stack = list(takewhile(lambda each: module(each) != "asyncio.base_events", stack))
    called = takewhile(lambda each: not module(each).startswith("cosplay."), stack)
    return any(module(each).startswith("cosplay.envs.") for each in stack) or any(
        not is_library(each.f_code.co_filename) and each.f_code.co_filename != "<string>"
        for each in called
    )

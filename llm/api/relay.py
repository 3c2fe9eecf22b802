"""Moves a busy client's HTTP exchanges to a second process.

The `openai` client takes about as much processor time for a call as the rest of a decision does,
so one process cannot keep a fast server busy. Retrying and accounting stay in the first process.
The second ends when its pipe closes, as it does even if cosplay is killed outright.
"""

import asyncio
import os
import pickle
import sys
from contextlib import suppress
from itertools import count
from threading import Thread
from typing import Any

from .faults import Cause, Fault

_LENGTH_BYTES = 4


class Relay:
    """Starts the second process at once. `send` may be called only while it is `ready`."""

    def __init__(self, key: str, timeout: float) -> None:
        self._pipe: asyncio.StreamWriter | None = None
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._running = asyncio.create_task(self._run(key, timeout))

    @property
    def ready(self) -> bool:
        return self._pipe is not None

    async def send(self, url: str, route: str, body: object) -> Any | Fault:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._tell(number, (url, route, body))
        try:
            return await self._waiting[number]
        except asyncio.CancelledError:
            self._tell(number, None)  # Hanging up stops the server's work on the reply.
            raise
        finally:
            del self._waiting[number]

    async def aclose(self) -> None:
        self._running.cancel()
        await asyncio.gather(self._running, return_exceptions=True)

    def _tell(self, number: int, call: object) -> None:
        if self._pipe:
            self._pipe.write(pickle.dumps((number, call)))

    async def _run(self, key: str, timeout: float) -> None:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the first process to act on.
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps((key, timeout)))
            await process.stdout.readuntil(b"ready")
            self._pipe = process.stdin
            while True:
                length = int.from_bytes(await process.stdout.readexactly(_LENGTH_BYTES))
                self._settle(*pickle.loads(await process.stdout.readexactly(length)))
        finally:
            self._pipe = None
            for number in self._waiting:
                self._settle(number, Fault(Cause.FAILING, "the relay ended", billable=True))
            with suppress(ProcessLookupError):
                process.kill()
            process.stdin.close()
            await process.communicate()

    def _settle(self, number: int, outcome: object) -> None:
        if (waiting := self._waiting.get(number)) and not waiting.done():
            waiting.set_result(outcome)


async def _serve() -> None:
    """Make the calls that arrive on standard input, and write each outcome to standard output."""
    from .wire import Wires

    wires, loop = Wires(*pickle.load(sys.stdin.buffer)), asyncio.get_running_loop()
    calls: dict[int, asyncio.Task[None]] = {}

    async def exchange(number: int, call: tuple[str, str, object]) -> None:
        outcome = pickle.dumps((number, await wires.send(*call)))
        _write(len(outcome).to_bytes(_LENGTH_BYTES) + outcome)

    def begin_or_cancel(number: int, call: tuple[str, str, object] | None) -> None:
        if call:
            calls[number] = group.create_task(exchange(number, call))
            calls[number].add_done_callback(lambda _: calls.pop(number))
        elif number in calls:
            calls[number].cancel()

    def listen() -> None:
        try:
            while True:
                loop.call_soon_threadsafe(begin_or_cancel, *pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    async with asyncio.TaskGroup() as group:
        Thread(target=listen, daemon=True).start()
        _write(b"ready")
        await loop.create_future()


def _write(message: bytes) -> None:
    sys.stdout.buffer.write(message)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        asyncio.run(_serve())
    finally:
        os._exit(1)  # Python aborts if it shuts down while a thread is reading standard input.

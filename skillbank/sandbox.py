"""Runs a model's code in Monty, a Python interpreter in a process of its own.

The code gets its inputs and nothing else: no files, network, clock or environment. Every call has a
fresh interpreter, so nothing passes from one call to the next, or from one seat to another.
"""

import atexit
import os
import sys
from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any

from pydantic_monty import (
    CollectString,
    Monty,
    MontyCrashedError,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    OSPolicy,
)

from ..traces.errors import CosplayError

SECONDS, BYTES, PRINTED = 1.0, 64 * 2**20, 2**16


class CodeError(CosplayError):
    """The code was malformed, raised, or met a limit. The message is for its author."""


class LimitError(CodeError):
    """The code ran out of time or memory."""


def run_code(code: str, inputs: Mapping[str, Any], seed: int, *, timed: bool = False) -> Any:
    """The value of the code's last expression. If `timed`, `time.process_time` works in it."""
    policy = OSPolicy(
        datetime=datetime(2000, 1, 1),
        sleep="zero",
        random_start={"seed": seed},
        process_time="elapsed" if timed else "zero",
    )
    try:
        try:
            return _run(code, inputs, policy)
        except MontyCrashedError as crash:
            if crash.timed_out:
                raise
            return _run(code, inputs, policy)  # Ctrl-C also ends the process that was running it.
    except MontyError as error:
        is_limit = isinstance(error.exception(), TimeoutError | MemoryError)
        kind = LimitError if is_limit or isinstance(error, MontyCrashedError) else CodeError
        raise kind(_explained(error, is_limit)) from None


def _run(code: str, inputs: Mapping[str, Any], policy: OSPolicy) -> Any:
    with _pool(os.getpid()).checkout(
        limits={"max_feed_duration_secs": SECONDS, "max_memory": BYTES}, os_policy=policy
    ) as session:
        return session.feed_run(code, inputs=dict(inputs), print_callback=CollectString(PRINTED))


@cache
def _pool(process: int) -> Monty:
    """Started once in each process. Where it can, it counts CPU time, which load does not alter."""
    pool = Monty(
        request_timeout=60 * SECONDS,
        execution_clock="cpu" if sys.platform == "linux" else "wall",
        max_checkouts_per_worker=100_000,
    ).__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


def _explained(error: MontyError, is_limit: bool) -> str:
    """Where a limit struck is a matter of chance, so that is left out."""
    if is_limit:
        return f"It needs over {SECONDS:g} second or {BYTES // 2**20} MB, or prints too much."
    frames = error.traceback() if isinstance(error, MontyRuntimeError | MontySyntaxError) else []
    places = [f" (line {f.line}: {(f.source_line or '').strip()[:120]})" for f in frames[-1:]]
    return str(error)[:300] + "".join(places)

"""Runs a model's code in Monty, a Python interpreter in a process of its own.

The code gets its inputs and nothing else: no files, network, clock or environment.
"""

from collections.abc import Mapping
from datetime import datetime
from importlib.util import find_spec
from typing import Any

from ..traces.errors import CosplayError, missing_extra

SECONDS, BYTES = 1.0, 64 * 2**20


class CodeError(CosplayError):
    """The code was malformed, raised, or met a limit. The message is for its author."""


async def run_code(code: str, inputs: Mapping[str, Any], seed: int) -> Any:
    """The value of the code's last expression."""
    if not find_spec("pydantic_monty"):
        raise missing_extra("Running a model's code", "voyager")
    from pydantic_monty import AsyncMonty, CollectString, MontyError

    try:
        async with (
            AsyncMonty(max_processes=1, request_timeout=10 * SECONDS) as pool,
            pool.checkout(
                limits={"max_feed_duration_secs": SECONDS, "max_memory": BYTES},
                os_policy={
                    "datetime": datetime(2000, 1, 1),
                    "sleep": "zero",
                    "random_start": {"seed": seed},
                },
            ) as session,
        ):
            return await session.feed_run(
                code, inputs=dict(inputs), print_callback=CollectString(2**16)
            )
    except MontyError as error:
        raise CodeError(str(error)[:500]) from None

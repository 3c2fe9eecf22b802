"""Starts, watches, restarts and stops a vLLM server, on loopback."""

import asyncio
import logging
import os
import socket
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from tempfile import mkstemp
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ...traces.errors import InputError, RunStoppedError, missing_extra
from ...traces.records import TRAINED_ROLES
from ..child import POLL, Child

MOST_RESTARTS = 3
"""The most restarts in a row, with no answered call in between."""

_HOST = "127.0.0.1"
_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_VARIABLES = {
    "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1",
    "VLLM_USE_RUST_FRONTEND": "0",  # Our requests are written for the Python one.
    "VLLM_HOST_IP": _HOST,
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}

log = logging.getLogger(__name__)


class Serving(BaseModel):
    """How vLLM is run. `python` and `arguments` can run code, so no run folder ever holds them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    gpus: tuple[int, ...] = Field((0,), description="To serve on; none for a CPU build.")
    tensor_parallel: int = Field(1, ge=1, description="GPUs in each replica.")
    context_tokens: int | None = Field(None, ge=64, description="Tokens in a prompt and its reply.")
    memory_share: float = Field(
        0.85, gt=0, le=1, description="The share of a GPU that it may take."
    )
    sleep: bool | None = Field(None, description="Whether it frees its GPU for training.")
    startup_timeout: float = Field(
        1800, gt=0, description="Seconds to download and load the model."
    )
    python: str | None = Field(None, exclude=True)
    arguments: tuple[str, ...] = Field((), exclude=True)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if len(set(self.gpus)) < len(self.gpus) or min(self.gpus, default=0) < 0:
            raise InputError(f"gpus is {list(self.gpus)}. Name each GPU once, counting from 0.")
        if len(self.gpus) % self.tensor_parallel:
            raise InputError("gpus do not divide into replicas. Change tensor_parallel.")
        return self

    def replicas(self) -> list[tuple[int, ...]]:
        size = self.tensor_parallel
        return [self.gpus[start : start + size] for start in range(0, len(self.gpus) or 1, size)]


class Server:
    """One replica, with room for adapters up to `rank`. It keeps its URL when it restarts."""

    def __init__(
        self, model: str, serving: Serving, gpus: Sequence[int], rank: int, sleeps: bool
    ) -> None:
        if not serving.python and not find_spec("vllm"):
            raise missing_extra(f"Serving {model}", "vllm")
        if model.startswith("-"):
            raise InputError(
                f"vLLM would take the model {model} for a flag. Correct its name, or begin a "
                "folder's with ./"
            )
        self.sleeps, self.restarts = sleeps, 0
        self._serving, self._gpus = serving, gpus
        self._port = _free_port()
        self.url = f"http://{_HOST}:{self._port}/v1"
        self._command = [
            serving.python or sys.executable,
            # This is `vllm serve`, whose script need not be on the PATH.
            *("-m", "vllm.entrypoints.cli.main", "serve", model, "--enable-lora"),
            *("--max-loras", str(len(TRAINED_ROLES))),
            *("--max-cpu-loras", str(4 * len(TRAINED_ROLES))),
            *("--max-lora-rank", str(next((size for size in _RANKS if size >= rank), rank))),
            *(("--max-model-len", str(serving.context_tokens)) if serving.context_tokens else ()),
            *(("--gpu-memory-utilization", str(serving.memory_share)) if gpus else ()),
            *("--tensor-parallel-size", str(serving.tensor_parallel)),
            *(("--enable-sleep-mode",) if sleeps and gpus else ()),
            *serving.arguments,
            # Last, so that nothing overrides them. vLLM's key does not guard its adapter routes.
            *("--host", _HOST, "--port", str(self._port)),
        ]
        self._child: Child | None = None
        self._tending = asyncio.Lock()
        self._keep_log = False

    async def start(self) -> None:
        variables = _VARIABLES | {"VLLM_SERVER_DEV_MODE": str(int(self.sleeps))}
        path = self._child.log if self._child else _new_log()
        self._child = child = Child(self._command, self._gpus, path, variables)
        deadline = time.monotonic() + self._serving.startup_timeout
        while not await self._is_healthy():
            if not child.running:
                raise self._failure(f"did not start ({child.last_words()})")
            if time.monotonic() > deadline:
                raise self._failure(
                    f"was not up after `startup_timeout` = {self._serving.startup_timeout:g} s"
                )
            await asyncio.sleep(5 * POLL)

    async def ensure_running(self) -> None:
        """Return once the server is healthy, after a restart if it takes one."""
        async with self._tending:
            assert self._child
            if self._child.running and await self._is_healthy():
                return
            if self.restarts >= MOST_RESTARTS:
                raise self._failure(f"keeps dying ({self._child.last_words()})")
            log.warning("vLLM has died, and is being restarted. Its log is %s", self._child.log)
            self.restarts, self._keep_log = self.restarts + 1, True
            await self._child.stop()
            await self.start()

    async def stop(self) -> None:
        if self._child:
            await self._child.stop()
            if not self._keep_log:
                self._child.log.unlink(missing_ok=True)

    async def _is_healthy(self) -> bool:
        import httpx2

        try:
            # A proxy named in the environment could not reach this machine's loopback.
            async with httpx2.AsyncClient(trust_env=False, timeout=30) as client:
                return (await client.get(f"http://{_HOST}:{self._port}/health")).is_success
        except httpx2.HTTPError:
            return False

    def _failure(self, what: str) -> RunStoppedError:
        assert self._child
        self._keep_log = True
        return RunStoppedError(
            f"vLLM {what}. Read {self._child.log}, check the model's name and the [vllm] settings, "
            "and run the command again."
        )


def _free_port() -> int:
    with socket.create_server((_HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def _new_log() -> Path:
    handle, name = mkstemp(prefix="cosplay-vllm-", suffix=".log")
    os.close(handle)
    return Path(name)

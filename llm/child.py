"""A process that holds a GPU. Neither it nor its own children outlive this one."""

import asyncio
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..traces.errors import InputError

POLL = 0.1

_NO_TELEMETRY = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "VLLM_NO_USAGE_STATS": "1"}
_CAUSE = re.compile(r"Value error, [^[\n]*|\b(?!Validation)\w*(?:Error|Exception): .*|\berror: .*")
# These signals log no error, so any error in the log is from a process that was left waiting.
_SUDDEN_END = re.compile(r"It was ended by SIG(?:KILL|SEGV|BUS|ILL)")


class Child:
    """Runs `command` on these GPUs, or on whatever it finds if there are none, writing to `log`."""

    def __init__(
        self, command: Sequence[str], gpus: Sequence[int], log: Path, variables: Mapping[str, str]
    ) -> None:
        if os.name != "posix":
            raise InputError("vLLM and training on a GPU need Linux. On Windows, use WSL.")
        self.log = log
        with log.open("ab") as output:
            self._start = output.tell()
            self._process = subprocess.Popen(
                [sys.executable, "-I", str(Path(__file__).with_name("watchdog.py")), *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env={**os.environ, **_NO_TELEMETRY, **_visible(gpus), **variables},
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def last_words(self) -> str:
        """Why the process ended: the first error in its log, or else the log's last line."""
        text = self.log.read_bytes()[self._start :].decode(errors="replace")
        cause = _SUDDEN_END.search(text) or _CAUSE.search(text, max(text.find("Traceback"), 0))
        line = cause[0] if cause else text.strip().rpartition("\n")[2]
        return line[:400].rstrip(" .") or "it said nothing, as when it is killed for memory"

    async def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        while self.running:
            await asyncio.sleep(POLL)


def _visible(gpus: Sequence[int]) -> dict[str, str]:
    """The child's CUDA_VISIBLE_DEVICES. `gpus` count within this process's own list."""
    if not gpus:
        return {}
    names = [str(gpu) for gpu in gpus]
    if (seen := os.environ.get("CUDA_VISIBLE_DEVICES")) == "":
        return {}  # Every GPU is hidden, and stays so.
    if seen:
        if max(gpus) > seen.count(","):
            raise InputError(
                f"There is no GPU {max(gpus)} in CUDA_VISIBLE_DEVICES={seen}. Count them from 0."
            )
        names = [seen.split(",")[gpu] for gpu in gpus]
    return {"CUDA_VISIBLE_DEVICES": ",".join(names)}

"""Gives torch only as many threads as there are cores that other programs leave free.

Its threads wait for each other after every operation. If one has to share its core, they all go at
its pace, and two threads take twice as long as one.
"""

import os
import time
from typing import NamedTuple

import psutil
import torch

SHORTEST_WINDOW = 0.5
"""In seconds. The system counts processor time in hundredths."""


class _Reading(NamedTuple):
    wall: float
    usable: float
    """Seconds of the cores that this process may use, for which they were idle or its own."""


class Threads:
    """Call `adjust` often, in the thread that runs the model. `OMP_NUM_THREADS` turns it off."""

    def __init__(self) -> None:
        self._wanted = 0 if "OMP_NUM_THREADS" in os.environ else 1
        self._most, self._last = psutil.cpu_count(logical=False) or 1, _read()

    def adjust(self) -> None:
        if not self._wanted:
            return
        if (window := time.monotonic() - self._last.wall) >= SHORTEST_WINDOW:
            before, self._last = self._last, _read()
            free = (self._last.usable - before.usable) / window
            self._wanted = min(max(round(free), 1), self._most)
        if torch.get_num_threads() != self._wanted:
            torch.set_num_threads(self._wanted)


def _read() -> _Reading:
    times = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(times))
    idle = sum(each.idle for core, each in enumerate(times) if core in allowed)
    return _Reading(time.monotonic(), idle + time.process_time())

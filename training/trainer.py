"""Trains adapters, here or in a process for each GPU, whose exit gives it back for certain.

As such a process: `python -m cosplay.training.trainer FOLDER PLACE`.
"""

import asyncio
import gc
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..llm.child import POLL, Child
from ..traces.errors import InputError, RunStoppedError
from ..traces.storage import load, save
from .plan import AdapterReport, Course
from .splits import sort_lessons, triage

STEPS = 100
"""Each course reports so many units of progress."""


def train_here(courses: Sequence[Course], advance: Callable[[int], None]) -> list[AdapterReport]:
    return [_train(course, advance) for course in courses]


async def train_in_children(
    courses: Sequence[Course], advance: Callable[[int], None], log: Path
) -> list[AdapterReport]:
    """The processes write to `log`, which is kept only if one fails. That ends the others."""
    gpus = courses[0].settings.gpus
    cards = _cards(gpus)
    with TemporaryDirectory(prefix="cosplay-") as name:
        desk, told = Path(name), 0
        save(desk / "courses.json", list(courses), list[Course])
        (desk / "progress").touch()
        command = [sys.executable, "-P", "-m", __name__, name]
        async with AsyncExitStack() as stack:
            children = []
            for place in range(len(gpus)):
                children.append(child := Child([*command, str(place)], cards, log, {}))
                stack.push_async_callback(child.stop)
            while all(child.running for child in children):
                await asyncio.sleep(POLL)
                if done := (desk / "progress").stat().st_size - told:
                    told += done
                    advance(done)
            cause = children[0].last_words()  # Before the others are ended, and say so.
        if not (desk / "reports.json").exists():
            raise RunStoppedError(
                f"The trainer crashed ({cause}). Its groups are saved. Read {log}, "
                "and run the command again. If memory ran out, free the GPU, or begin a new run "
                "with a max_prompt_tokens and max_tokens that pass `cosplay check --train`."
            )
        log.unlink()
        return load(desk / "reports.json", list[AdapterReport])


def has_work(course: Course) -> bool:
    return untrained(course).used > 0


def untrained(course: Course) -> AdapterReport:
    """The report as it stands before any training."""
    return sort_lessons(course)[2] if course.method == "sft" else triage(course)[2]


def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def _cards(gpus: Sequence[int]) -> Sequence[int]:
    """None on a machine that has none, where as many processes share the CPU."""
    import torch

    cards, cores = torch.cuda.device_count(), max(os.cpu_count() or 0, 2)
    if len(gpus) > 1 and sys.platform != "linux":
        lack = "several need Linux"
    elif cards and max(gpus) >= cards:
        lack = f"this machine's last GPU is {cards - 1}"
    elif not cards and len(gpus) > cores:
        lack = f"this machine has no GPU, and cores for {cores} processes"
    else:
        return gpus if cards else ()
    raise InputError(
        f"Cannot train on gpus = {list(gpus)!s:.80}: {lack}. Set gpus under [training] in --config."
    )


def _train(course: Course, advance: Callable[[int], None]) -> AdapterReport:
    from . import distributed, grpo, sft

    done = 0.0

    def progress(share: float) -> None:
        nonlocal done
        before, done = done, min(done + share, 1)
        advance(round(done * STEPS) - round(before * STEPS))

    _forget_peak()
    report = (sft.train if course.method == "sft" else grpo.train)(course, progress)
    progress(1)
    gc.collect()  # A trainer refers to itself, and so keeps its model.
    peak = max(distributed.gathered(_peak_bytes() or 0))
    return replace(report, peak_bytes=peak or None) if report.used else report


def _forget_peak() -> None:
    import torch

    if torch.cuda.is_available():
        torch.cuda.empty_cache()  # Or the last adapter's memory would still count as reserved.
        torch.cuda.reset_peak_memory_stats()


def _peak_bytes() -> int | None:
    import torch

    if torch.cuda.is_available():
        return torch.cuda.max_memory_reserved()
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _main(desk: Path, place: int) -> None:
    from . import distributed

    courses = load(desk / "courses.json", list[Course])
    distributed.join(desk / "meeting", place, len(courses[0].settings.gpus))
    with (desk / "progress").open("ab", buffering=0) as progress:

        def advance(units: int) -> None:
            if place == 0:
                progress.write(b"." * units)

        reports = train_here(courses, advance)
    if place == 0:
        save(desk / "reports.json", reports, list[AdapterReport])
    distributed.gathered(None)  # To end before the reports are saved is to have crashed.


if __name__ == "__main__":
    _main(Path(sys.argv[1]), int(sys.argv[2]))

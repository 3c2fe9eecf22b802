"""Trains adapters, here or in a process of their own, whose exit gives a GPU back for certain.

As that process: `python -m cosplay.training.trainer FOLDER`.
"""

import asyncio
import gc
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..llm.child import POLL, Child
from ..traces.errors import RunStoppedError
from ..traces.storage import load, save
from .plan import AdapterReport, Course, sort_lessons, triage

STEPS = 100
"""Each course reports so many units of progress."""


def train_here(courses: Sequence[Course], advance: Callable[[int], None]) -> list[AdapterReport]:
    return [_train(course, advance) for course in courses]


async def train_in_child(
    courses: Sequence[Course], advance: Callable[[int], None], log: Path
) -> list[AdapterReport]:
    """The process writes to `log`, which is kept only if it fails."""
    with TemporaryDirectory(prefix="cosplay-") as name:
        desk, told = Path(name), 0
        save(desk / "courses.json", list(courses), list[Course])
        (desk / "progress").touch()
        command = [sys.executable, "-P", "-m", __name__, name]
        child = Child(command, [courses[0].settings.gpu], log, {})
        try:
            while child.running:
                await asyncio.sleep(POLL)
                if done := (desk / "progress").stat().st_size - told:
                    told += done
                    advance(done)
        finally:
            await child.stop()
        if not (desk / "reports.json").exists():
            raise RunStoppedError(
                f"The trainer crashed ({child.last_words()}). Its groups are saved. Read {log}, "
                "and run the command again. If memory ran out, free the GPU, or begin a new run "
                "with a prompt_tokens and max_tokens that pass `cosplay check --train`."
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


def _train(course: Course, advance: Callable[[int], None]) -> AdapterReport:
    from . import grpo, sft

    done = 0.0

    def progress(share: float) -> None:
        nonlocal done
        before, done = done, min(done + share, 1)
        advance(round(done * STEPS) - round(before * STEPS))

    report = (sft.train if course.method == "sft" else grpo.train)(course, progress)
    progress(1)
    gc.collect()  # A trainer refers to itself, and so keeps its model.
    return replace(report, peak_bytes=_peak_bytes()) if report.used else report


def _peak_bytes() -> int | None:
    import torch

    if torch.cuda.is_available():
        return torch.cuda.max_memory_reserved()
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def _main(desk: Path) -> None:
    with (desk / "progress").open("ab", buffering=0) as progress:

        def advance(units: int) -> None:
            progress.write(b"." * units)

        reports = train_here(load(desk / "courses.json", list[Course]), advance)
    save(desk / "reports.json", reports, list[AdapterReport])


if __name__ == "__main__":
    _main(Path(sys.argv[1]))

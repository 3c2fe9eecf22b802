"""Trains adapters, here or in a process for each GPU, whose exit is sure to free that GPU.

As such a process: `python -m cosplay.training.trainer FOLDER RANK`.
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
from .plan import AdapterReport, TrainingJob
from .splits import split_groups, split_lessons

STEPS = 100
"""Each job reports so many units of progress."""


def train_here(jobs: Sequence[TrainingJob], advance: Callable[[int], None]) -> list[AdapterReport]:
    return [_train(job, advance) for job in jobs]


async def train_in_children(
    jobs: Sequence[TrainingJob], advance: Callable[[int], None], log: Path
) -> list[AdapterReport]:
    """The processes write to `log`, which is kept only if one fails. That ends the others."""
    gpus = jobs[0].settings.gpus
    cards = _visible_gpus(gpus)
    with TemporaryDirectory(prefix="cosplay-") as name:
        workspace, reported = Path(name), 0
        save(workspace / "jobs.json", list(jobs), list[TrainingJob])
        (workspace / "progress").touch()
        command = [sys.executable, "-P", "-m", __name__, name]
        async with AsyncExitStack() as stack:
            children = []
            for rank in range(len(gpus)):
                children.append(child := Child([*command, str(rank)], cards, log, {}))
                stack.push_async_callback(child.stop)
            while all(child.running for child in children):
                await asyncio.sleep(POLL)
                if done := (workspace / "progress").stat().st_size - reported:
                    reported += done
                    advance(done)
            cause = children[0].last_words()  # Before the others are ended, and say so.
        if not (workspace / "reports.json").exists():
            raise RunStoppedError(
                f"The trainer crashed ({cause}). Its groups are saved. Read {log}, "
                "and run the command again. If memory ran out, free the GPU, or begin a new run "
                "with a max_prompt_tokens and max_tokens that pass `cosplay check --train`."
            )
        log.unlink()
        return load(workspace / "reports.json", list[AdapterReport])


def untrained(job: TrainingJob) -> AdapterReport:
    """The report as it stands before any training."""
    return split_lessons(job)[2] if job.method == "sft" else split_groups(job)[2]


def has_gpu() -> bool:
    import torch

    return torch.cuda.is_available()


def _visible_gpus(gpus: Sequence[int]) -> Sequence[int]:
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


def _train(job: TrainingJob, advance: Callable[[int], None]) -> AdapterReport:
    from . import distributed, grpo, sft

    done = 0.0

    def progress(share: float) -> None:
        nonlocal done
        before, done = done, min(done + share, 1)
        advance(round(done * STEPS) - round(before * STEPS))

    _reset_peak()
    report = (sft.train if job.method == "sft" else grpo.train)(job, progress)
    progress(1)
    gc.collect()  # A trainer refers to itself, and so keeps its model.
    peak = max(distributed.all_gather(_peak_bytes() or 0))
    return replace(report, peak_bytes=peak or None) if report.used else report


def _reset_peak() -> None:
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


def _main(workspace: Path, rank: int) -> None:
    from . import distributed

    jobs = load(workspace / "jobs.json", list[TrainingJob])
    distributed.join(workspace / "rendezvous", rank, len(jobs[0].settings.gpus))
    with (workspace / "progress").open("ab", buffering=0) as progress:

        def advance(units: int) -> None:
            if rank == 0:
                progress.write(b"." * units)

        reports = train_here(jobs, advance)
    if rank == 0:
        save(workspace / "reports.json", reports, list[AdapterReport])
    distributed.all_gather(None)  # To end before the reports are saved is to have crashed.


if __name__ == "__main__":
    _main(Path(sys.argv[1]), int(sys.argv[2]))

"""The node that has the adapters trained: in this process, in children, or on another machine."""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial
from itertools import takewhile
from pathlib import Path

from ..llm.vllm.model import Vllm
from ..runtime.config.settings import EvolveConfig
from ..runtime.play.arena import Arena
from ..runtime.progress import Progress
from ..runtime.reports import latest_first
from ..runtime.sync import run_stoppably
from ..traces.records import Role
from ..traces.seeds import derive
from ..traces.storage import load, save
from ..training import trainer
from ..training.plan import AdapterReport, TrainingJob
from .round_state import Context, RoundState, is_taught

POLL_SECONDS = 1.0


async def train(state: RoundState, runtime: Context) -> RoundState:
    """Have each adapter trained on its logs. Those that changed get this round's number."""
    arena, round, folder = runtime.context, state["round"], runtime.context.folder
    jobs = [_job(state, arena, role) for role in arena.settings.bases]
    save(folder.report(round, "orders"), jobs, list[TrainingJob])
    done = folder.report(round, "training")
    if not done.exists() and arena.settings.train_elsewhere:
        arena.progress.stage(f"Round {round}: waiting for `cosplay train {folder.path}`")
        while not done.exists():
            await asyncio.sleep(POLL_SECONDS)
    elif not done.exists():
        jobs = [job.located(folder.path) for job in jobs]
        log = folder.path / "trainer.log"
        reports = await train_adapters(jobs, f"Round {round}", arena.progress, log, arena.served)
        save(done, reports, list[AdapterReport])
    published = {
        report.role: round for report in load(done, list[AdapterReport]) if report.published
    }
    return {"adapters": state["adapters"] | published}


async def train_adapters(
    jobs: Sequence[TrainingJob],
    title: str,
    progress: Progress,
    log: Path,
    served: Sequence[Vllm] = (),
) -> list[AdapterReport]:
    """The report of each job. Any server that shares a trainer's GPU sleeps meanwhile."""
    reports = {job.role: trainer.untrained(job) for job in jobs}
    if not (due := [job for job in jobs if reports[job.role].used]):
        return list(reports.values())
    processes = len(due[0].settings.gpus)
    name = "sft_batch" if due[0].method == "sft" else "groups_per_step"
    if (batch := getattr(due[0].settings, name)) % processes:
        progress.warn(
            f"{name} = {batch} leaves some of the {processes} training GPUs idle. "
            f"Make it a multiple of {processes} in a new run."
        )
    roles = ", ".join(job.role for job in due)
    progress.stage(f"{title}: training the adapters for {roles}", len(due) * trainer.STEPS)
    async with AsyncExitStack() as stack:
        for model in served:
            await stack.enter_async_context(model.making_way())
        if served or processes > 1 or trainer.has_gpu():
            trained = await trainer.train_in_children(due, progress.advance, log)
        else:
            trained = await run_stoppably(partial(trainer.train_here, due), progress.advance)
    return list((reports | {report.role: report for report in trained}).values())


def _job(state: RoundState, arena: Arena[EvolveConfig], role: Role) -> TrainingJob:
    """Any adapter but the action's also gets the groups of the rounds in which it had too few."""
    settings, round = arena.settings, state["round"]
    earlier = latest_first(arena.folder, round) if role != "action" else ()
    waited = takewhile(
        lambda past: any((a.role, a.method, a.used) == (role, "grpo", 0) for a in past.training),
        earlier,
    )
    return TrainingJob(
        role,
        "sft" if is_taught(round, arena) else "grpo",
        settings.bases[role],
        (*sorted(past.round for past in waited), round),
        state["adapters"].get(role),
        settings.training,
        derive("training", settings.seed, round, role),
        bool(settings.part(role).thinking),
    )

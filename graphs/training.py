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
from ..training.orders import Order
from ..training.plan import AdapterReport, Course
from .round_state import Context, RoundState, is_taught

LOOK_EVERY = 1.0


async def train(state: RoundState, runtime: Context) -> RoundState:
    """Have each adapter trained on its logs. Those that changed get this round's number."""
    arena, round, folder = runtime.context, state["round"], runtime.context.folder
    orders = [_order(state, arena, role) for role in arena.settings.bases]
    save(folder.report(round, "orders"), orders, list[Order])
    done = folder.report(round, "training")
    if not done.exists() and arena.settings.train_elsewhere:
        arena.progress.stage(f"Round {round}: waiting for `cosplay train {folder.path}`")
        while not done.exists():
            await asyncio.sleep(LOOK_EVERY)
    elif not done.exists():
        courses = [order.course(folder) for order in orders]
        log = folder.path / "trainer.log"
        reports = await train_courses(courses, f"Round {round}", arena.progress, log, arena.served)
        save(done, reports, list[AdapterReport])
    published = {
        report.role: round for report in load(done, list[AdapterReport]) if report.published
    }
    return {"adapters": state["adapters"] | published}


async def train_courses(
    courses: Sequence[Course],
    title: str,
    progress: Progress,
    log: Path,
    served: Sequence[Vllm] = (),
) -> list[AdapterReport]:
    """The report of each course. Any server that shares a trainer's GPU sleeps meanwhile."""
    due = [course for course in courses if trainer.has_work(course)]
    reports = []
    if due:
        names = ", ".join(course.role for course in due)
        processes, plan = len(due[0].settings.gpus), due[0].settings
        name = "sft_batch" if due[0].method == "sft" else "groups_per_step"
        if (batch := getattr(plan, name)) % processes:
            progress.warn(
                f"{name} = {batch} leaves some of the {processes} training GPUs idle. "
                f"Make it a multiple of {processes} in a new run."
            )
        progress.stage(f"{title}: training the adapters for {names}", len(due) * trainer.STEPS)
        async with AsyncExitStack() as stack:
            for model in served:
                await stack.enter_async_context(model.making_way())
            if served or processes > 1 or trainer.has_gpu():
                reports = await trainer.train_in_children(due, progress.advance, log)
            else:
                reports = await run_stoppably(partial(trainer.train_here, due), progress.advance)
    trained = {report.role: report for report in reports}
    return [trained.get(course.role) or trainer.untrained(course) for course in courses]


def _order(state: RoundState, arena: Arena[EvolveConfig], role: Role) -> Order:
    """Any adapter but the action's also gets the groups of the rounds in which it had too few."""
    settings, round = arena.settings, state["round"]
    earlier = latest_first(arena.folder, round) if role != "action" else ()
    waited = takewhile(
        lambda past: any((a.role, a.method, a.used) == (role, "grpo", 0) for a in past.training),
        earlier,
    )
    return Order(
        role,
        "sft" if is_taught(round, arena) else "grpo",
        settings.bases[role],
        (*sorted(past.round for past in waited), round),
        state["adapters"].get(role),
        settings.training,
        derive("training", settings.seed, round, role),
        bool(settings.part(role).thinking),
    )

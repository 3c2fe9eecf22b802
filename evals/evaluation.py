"""Evaluates one agent on one or more games at once, through the same loop that it learned in."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from ..graphs.agents import COSPLAY, PLAIN, short_name
from ..graphs.arena import Arena
from ..graphs.cast import casting, ledger_for, loading
from ..graphs.cluster import executor_for
from ..graphs.executor import each
from ..graphs.inheritance import MAY_CHANGE
from ..graphs.jobs import Player
from ..graphs.progress import Progress, Strand
from ..graphs.reports import Manifest, Run, record_manifest
from ..graphs.sync import run_sync
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.records import BANK_ROLES, Usage
from ..traces.storage import save
from .config import EvalConfig, completed
from .measuring import MODEL_EPISODES, controls, free_episodes, measure, practised
from .results import Result
from .sheets import write_sheets
from .suites import Suite

_MAY_CHANGE = (*MAY_CHANGE, "episodes", "from_run")


@dataclass(frozen=True, slots=True)
class Evaluation:
    """`skipped` says why each game of a suite that was left out cannot be played here."""

    run: Path
    results: tuple[Result, ...]
    usage: tuple[Usage, ...]
    skipped: dict[str, str] = field(default_factory=dict)


def evaluate(
    *configs: EvalConfig | Suite,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """One result for each config, each of another game. The same `out` resumes."""
    return run_sync(aevaluate(*configs, out=out, progress=progress))


async def aevaluate(
    *configs: EvalConfig | Suite,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """`evaluate`, for asynchronous callers."""
    progress = progress or Progress()
    suites = [each if isinstance(each, Suite) else Suite((each,), {}) for each in configs]
    skipped = {game: why for suite in suites for game, why in suite.skipped.items()}
    playable = [config for suite in suites for config in suite.configs]
    if skipped and not playable:
        raise InputError(f"No game of the suite can be played. {' '.join(skipped.values())}")
    for game, why in skipped.items():
        progress.warn(f"Skipping {game}. {why}")
    async with opened(completed(playable), "eval", out, progress) as arenas:
        results = await each(asyncio.Semaphore(len(arenas)), _result, arenas)
        folder, usage = arenas[0].folder, arenas[0].ledger.usage
        save(folder.results, evaluation := Evaluation(folder.path, tuple(results), usage, skipped))
        write_sheets(folder, [row for result in results for row in (*result.baselines, result)])
        return evaluation


@asynccontextmanager
async def opened(
    configs: Sequence[EvalConfig],
    command: Literal["eval", "ablate"],
    out: str | os.PathLike[str] | None,
    progress: Progress,
) -> AsyncIterator[list[Arena[EvalConfig]]]:
    """An arena for each game. They share their folder, models, budget and concurrency."""
    banks, ledger = [config.skills() for config in configs], ledger_for(configs[0])
    async with AsyncExitStack() as stack:
        loader = await stack.enter_async_context(loading(configs, progress))
        executor = stack.enter_context(closing(executor_for(configs, progress)))
        arenas = []
        for settings, bank in zip(configs, banks, strict=True):
            cast, store, embedder = await casting(settings, loader.model, ledger), None, None
            recalls = settings.agent not in PLAIN and (bank.skills or command == "ablate")
            if (recalls and cast.agent) or settings.agent not in (COSPLAY, "react", *PLAIN):
                embedder = loader.embedder(settings.embedder, settings.embedder_base_url, ledger)
                store = stack.enter_context(closing(SkillStore(embedder)))
            arenas.append(partial(Arena, settings, cast, store=store, embedder=embedder))
        folder = RunFolder(Path(out)) if out else RunFolder.fresh(command)
        stack.enter_context(folder.claimed())
        games = [settings.model_dump(mode="json") for settings in configs]
        record_manifest(folder, Manifest(command, games), _MAY_CHANGE)
        stack.enter_context(ledger.kept_in(folder.usage))
        progress.started(folder.path)
        if len(configs) > 1:
            progress.stage(f"Testing on {len(configs)} games")
            progress = Strand(progress)
        yield [arena(folder, progress, executor) for arena in arenas]


async def _result(arena: Arena[EvalConfig]) -> Result:
    settings, bank, name = arena.settings, arena.settings.skills(), short_name(arena.settings.agent)
    beside = controls(arena)
    match settings.agent:
        case "random" | "first" | "greedy" as rule:
            player = Player(rule)
            beside.pop(rule, None)
        case "react" | "voyager":
            player = await practised(arena, _agent(arena, Bank()))
        case _:
            player = await practised(arena, _agent(arena, bank))
            if player.uses_model and bank.skills:
                beside["follower"] = Player("follower", bank)
    episodes = settings.episodes or (MODEL_EPISODES if player.uses_model else free_episodes(arena))
    result, *baselines = [
        await measure(arena, name, each, episodes, arena.sparring_partners(each))
        for name, each in [(name, player), *beside.items()]
    ]
    return replace(result, baselines=tuple(baselines))


def _agent(arena: Arena[EvalConfig], bank: Bank) -> Player:
    run, adapters = arena.settings.from_run, arena.settings.adapters()
    if run and arena.has_model and Run(run).adapters.keys() - adapters.keys() - {*BANK_ROLES}:
        arena.progress.warn(f"{run} trained another model, whose adapters are not used.")
    return arena.player(bank, adapters)

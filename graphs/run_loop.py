"""Starts or resumes a co-evolution run in its folder."""

import inspect
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any

import aiosqlite
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from ..envs.table import first_table
from ..llm.embedders import LEXICAL, MINILM, Embedder, load_embedder
from ..llm.ledger import Ledger
from ..llm.loading import Loader
from ..llm.names import NO_MODEL
from ..runtime.budget import announce, ledger_for
from ..runtime.config.inheritance import MAY_CHANGE, heritable, require_addresses
from ..runtime.config.layering import flattened
from ..runtime.config.resolving import resolved
from ..runtime.config.settings import EvolveConfig
from ..runtime.manifest import (
    Manifest,
    can_begin_again,
    changes,
    check_manifest,
    read_manifest,
    record_manifest,
)
from ..runtime.origins import current, recording, require_same
from ..runtime.play.arena import Arena
from ..runtime.play.cast import casting, loading
from ..runtime.play.executors import executor_for
from ..runtime.progress import Progress
from ..runtime.reports import Run, latest_first
from ..runtime.sync import interruptible
from ..runtime.tracking import metrics, tracking
from ..skillbank.files import read_bank
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import InputError, RunStoppedError
from ..traces.folder import RunFolder
from ..traces.seeds import derive, seeds_for
from ..traces.storage import load, save, unwritable
from .coevolution import coevolution_graph
from .rewiring import builder_of
from .round_state import RoundsGraph, RoundState

_MAY_CHANGE = (
    *MAY_CHANGE,
    *("rounds", "test_episodes", "qdrant_url", "track", "train_elsewhere", "mining.budget_reserve"),
    *("training.gpus", "training.gradient_checkpointing"),
)
_THREAD = RunnableConfig(configurable={"thread_id": "run"}, recursion_limit=sys.maxsize)
# Roughly how far through a round each node ends, for the estimate of time remaining.
_ENDS_AT = {
    "decision_agent": 0.15,
    "skill_bank_agent": 0.5,
    "demonstrate": 0.6,
    "sample_groups": 0.6,
    "train": 0.85,
    "swap_adapters": 0.85,
}


@asynccontextmanager
async def open_run(
    config: EvolveConfig,
    out: str | os.PathLike[str] | None = None,
    *,
    progress: Progress | None = None,
) -> AsyncIterator[Arena[EvolveConfig]]:
    """The context of `coevolution_graph`. Nothing is written until all that it needs has loaded."""
    progress = progress or Progress()
    named = RunFolder(Path(out)) if out else None
    if named and named.manifest.exists():
        config = resumed(config, named, progress)
    brought = read_bank(config.bank) if config.bank else None
    first, settings = Bank(skills=brought.skills if brought else ()), resolved(config)
    first.require_unseen(seeds_for("test", settings.seed)[: settings.test_episodes])
    [origin] = current([settings], named)
    begun = named if named and named.manifest.exists() and not can_begin_again(named) else None
    if begun:
        require_same(begun, settings, origin, read_manifest(begun).edition)
    if brought and begun and begun.bank(0).exists() and load(begun.bank(0), Bank) != first:
        raise InputError(
            f"{begun.path} was begun with another bank. "
            "Leave out --bank to resume it, or name another folder."
        )
    if named and named.report(settings.rounds + 1, "round").exists():
        done = Run(named.path).rounds[-1].round
        raise InputError(f"{named.path} has {done} rounds. Ask for at least that many.")
    async with AsyncExitStack() as stack:
        stack.enter_context(interruptible())
        loader = await stack.enter_async_context(loading([settings], progress))
        embedder = _embedder(settings, loader, ledger := ledger_for(settings), progress)
        cast = await casting(settings, loader.model, ledger)
        executor = stack.enter_context(closing(executor_for([settings], progress)))
        folder = named or RunFolder.fresh(first_table(settings.spec).traits.name)
        stack.enter_context(folder.claimed())
        record_manifest(folder, _manifest(settings), _MAY_CHANGE)
        if brought or not folder.bank(0).exists():
            save(folder.bank(0), first)
        stack.enter_context(recording(folder, [settings], [origin], progress))
        stack.enter_context(ledger.kept_in(folder.usage))
        progress.started(folder.path)
        announce([settings], ledger, progress)
        store = SkillStore(
            embedder,
            settings.qdrant_url or folder.qdrant,
            owner=f"cosplay-{derive(str(folder.path.resolve()))}",
            api_key=os.environ.get("QDRANT_API_KEY"),
        )
        stack.enter_context(closing(store))
        await store.publish(Run(folder.path).bank)
        yield Arena(settings, cast, folder, progress, executor, store, embedder)


async def play_rounds(
    arena: Arena[EvolveConfig],
    graph: RoundsGraph | None = None,
    on_interrupt: Callable[[Any], Any] | None = None,
) -> None:
    """Run the graph from its checkpoint until the rounds are done."""
    folder, total = arena.folder, arena.settings.rounds
    done = next((report.round for report in latest_first(folder)), 0)
    if done == total:
        return
    settings = arena.settings.stored()
    async with _checkpoints(folder.checkpoint) as saver:
        rounds = builder_of(graph or coevolution_graph()).compile(saver)
        start: Any = None if await _is_under_way(rounds, saver) else RoundState()
        arena.progress.rounds(done, total)
        with tracking(arena.settings.track, folder.path, settings) as track:
            while True:
                thread = _THREAD | {"metadata": {"nodes": " ".join(rounds.nodes)}}
                async for update in rounds.astream(start, thread, context=arena):
                    if "validate" in update:
                        done = (report := next(latest_first(folder))).round
                        skills = len(load(folder.bank(report.bank), Bank).skills)
                        track(done, metrics(report, skills, arena.ledger.usage))
                    arena.progress.rounds(done + max(_ENDS_AT.get(n, 0) for n in update), total)
                if not (waiting := (await rounds.aget_state(_THREAD)).interrupts):
                    return
                start = Command(
                    resume={each.id: await _answer(each.value, on_interrupt) for each in waiting}
                )


@asynccontextmanager
async def _checkpoints(path: Path) -> AsyncIterator[AsyncSqliteSaver]:
    # No Python object is ever rebuilt from a checkpoint, so somebody else's run executes nothing.
    serializer = JsonPlusSerializer(allowed_msgpack_modules=None)
    try:
        async with aiosqlite.connect(path) as database:
            yield AsyncSqliteSaver(database, serde=serializer)
    except aiosqlite.DatabaseError as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            raise unwritable(path, error) from None
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            raise InputError(
                f"{path} is unreadable ({error}). Delete it to resume from the last finished round."
            ) from None
        raise


async def _is_under_way(rounds: Pregel[Any, Any, Any, Any], saver: AsyncSqliteSaver) -> bool:
    """Refuses a graph that lacks a node of the one that was stopped, such as an approval."""
    saved = await saver.aget_tuple(_THREAD)
    nodes = str(saved.metadata.get("nodes", "")).split() if saved else ()
    if missing := [node for node in nodes if node not in rounds.nodes]:
        raise InputError(
            f"This run's graph had the node {missing[0]!r}. Pass that graph again or, to go on "
            "without it from the last finished round, delete checkpoint.sqlite."
        )
    return bool((await rounds.aget_state(_THREAD)).next)


async def _answer(question: object, on_interrupt: Callable[[Any], Any] | None) -> object:
    if on_interrupt is None:
        raise RunStoppedError(
            f"The graph is interrupted with {question}. Resume it with an `on_interrupt` to answer."
        )
    answer = on_interrupt(question)
    return await answer if inspect.isawaitable(answer) else answer


def resumed(config: EvolveConfig, folder: RunFolder, progress: Progress) -> EvolveConfig:
    """The config, with the run's own settings in place of any that were not given.

    A config that corrects a run with nothing of worth in it stands alone, as in a new folder.
    """
    old = read_manifest(folder)
    saved = old.games[0] if old.command == "evolve" else {}
    merged, given = config.over(heritable(saved)), flattened(config.given())
    corrects = any(key in given for key, *_ in changes(old, _manifest(merged), _MAY_CHANGE))
    if corrects and can_begin_again(folder):
        progress.note(f"{folder.path} holds no work yet, so it begins again with these settings.")
        return config
    require_addresses(saved, config, folder.path)
    check_manifest(folder, _manifest(merged), _MAY_CHANGE)
    return merged


def _manifest(settings: EvolveConfig) -> Manifest:
    return Manifest("evolve", [settings.stored()])


def _embedder(
    settings: EvolveConfig, loader: Loader, ledger: Ledger, progress: Progress
) -> Embedder:
    progress.stage("Loading the embedder")
    try:
        return loader.embedder(
            settings.embedder, settings.embedder_base_url, ledger, settings.embedder_key_variable
        )
    except InputError:
        if settings.part("action").model != NO_MODEL or settings.embedder != MINILM:
            raise
        # The follower never searches the store, so a run without a model can go on offline.
        progress.warn(f"Cannot download {MINILM}, so skills are indexed by their words.")
        return load_embedder(LEXICAL)

"""Drives the co-evolution graph from its checkpoint, and answers its interrupts."""

import inspect
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aiosqlite
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from ..runtime.config.settings import EvolveConfig
from ..runtime.play.arena import Arena
from ..runtime.reports import latest_first
from ..runtime.tracking import metrics, tracking
from ..skillbank.skill import Bank
from ..traces.errors import InputError, RunStoppedError
from ..traces.storage import load, unwritable
from .coevolution import coevolution_graph
from .rewiring import builder_of
from .round_state import RoundsGraph, RoundState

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

"""Starts or resumes a co-evolution run in its folder."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.util import find_spec
from pathlib import Path

import aiosqlite
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from ..envs.registry import edition
from ..envs.table import first_table
from ..llm.embedders import LEXICAL, MINILM, Embedder, load_embedder
from ..llm.loading import NO_MODEL
from ..skillbank.files import read_bank
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import InputError, missing_extra, unknown
from ..traces.folder import RunFolder
from ..traces.seeds import derive
from ..traces.storage import load, save
from .arena import Arena, casting
from .coevolution import RoundState, coevolution_graph
from .config import EvolveConfig
from .progress import Progress
from .reports import Manifest, Run, check_manifest, record_manifest

_ENDPOINTS = ("base_url", "opponent_base_url")
_URLS = (*_ENDPOINTS, "qdrant_url")
# Settings that say how much to do or where things are, and so cannot spoil a resumed run.
_MAY_CHANGE = ("rounds", "bank", "concurrency", "test_episodes", *_URLS)
# Roughly how far through a round each node ends, for the estimate of time remaining.
_ENDS_AT = {"decision_agent": 0.15, "skill_bank_agent": 0.5, "sample_groups": 0.6, "train": 0.85}


@asynccontextmanager
async def open_run(
    config: EvolveConfig, out: str | os.PathLike[str] | None, progress: Progress
) -> AsyncIterator[Arena[EvolveConfig]]:
    """Load what the run needs, and hold its folder. Nothing is written until all of it loads."""
    named = RunFolder(Path(out)) if out else None
    if named and named.manifest.exists():
        config = _resumed(config, named, progress)
    table = first_table(config.spec)
    if config.bank_per and config.bank_per not in table.view.facts:
        raise unknown("state fact", config.bank_per, table.view.facts)
    if config.discovery == "vae" and not find_spec("torch"):
        raise missing_extra("--discovery vae", "train")
    brought = read_bank(config.bank) if config.bank else None
    async with casting([config], progress) as [(settings, cast)]:
        embedder = _embedder(settings, progress)
        folder = named or RunFolder.fresh(table.traits.name)
        with folder.claimed():
            if folder.report(settings.rounds + 1, "round").exists():
                done = Run(folder.path).rounds[-1].round
                raise InputError(f"{folder.path} has {done} rounds. Ask for at least that many.")
            record_manifest(folder, _manifest(settings), _MAY_CHANGE)
            _record_first_bank(folder, brought)
            progress.started(folder.path)
            store = SkillStore(
                embedder,
                settings.qdrant_url or folder.qdrant,
                owner=f"cosplay-{derive(str(folder.path.resolve()))}",
                api_key=os.environ.get("QDRANT_API_KEY"),
            )
            with closing(store), closing(Arena(settings, cast, folder, progress, store)) as arena:
                yield arena


async def play_rounds(arena: Arena[EvolveConfig]) -> None:
    """Run the graph from its checkpoint until the rounds are done."""
    folder, total = arena.folder, arena.settings.rounds
    thread = RunnableConfig(configurable={"thread_id": "run"}, recursion_limit=10 * (total + 1))
    rounds = Run(folder.path).rounds
    done = rounds[-1].round if rounds else 0
    if done == total:
        return
    # No Python object is ever rebuilt from a checkpoint, so somebody else's run executes nothing.
    serializer = JsonPlusSerializer(allowed_msgpack_modules=None)
    async with aiosqlite.connect(folder.checkpoint) as database:
        graph = coevolution_graph().compile(AsyncSqliteSaver(database, serde=serializer))
        start: RoundState | None = None
        try:
            under_way = (await graph.aget_state(thread)).next
        except aiosqlite.DatabaseError as error:
            raise InputError(
                f"{folder.checkpoint} is unreadable ({error}). "
                "Delete it to resume from the last finished round."
            ) from None
        if not under_way:
            start = {"round": done, "bank": 0, "adapters": {}}
            if rounds:
                start |= {"bank": rounds[-1].bank, "adapters": rounds[-1].adapters}
        arena.progress.rounds(done, total)
        async for update in graph.astream(start, thread, context=arena, stream_mode="updates"):
            [node] = update
            if node == "validate":
                done = Run(folder.path).rounds[-1].round
            arena.progress.rounds(done + _ENDS_AT.get(node, 0), total)


def _resumed(config: EvolveConfig, folder: RunFolder, progress: Progress) -> EvolveConfig:
    """The config, with the run's own settings in place of any that were not given.

    A URL is never taken: somebody else's run must not decide where your key is sent.
    """
    old = load(folder.manifest, Manifest)
    saved = old.games[0] if old.command == "evolve" else {}
    config = config.over({key: saved[key] for key in saved.keys() - {"bank", *_URLS}})
    new = _manifest(config)
    check_manifest(folder, new, _MAY_CHANGE)
    for key in _ENDPOINTS:
        if saved[key] and key not in config.model_fields_set:
            raise InputError(f"{folder.path} used {key} = {saved[key]!r}. Give a {key} again.")
    if old.edition != new.edition:
        progress.warn(
            f"The game's file has changed since {folder.path} last ran, and its rounds so far "
            "are kept. If the rules or the rewards changed, start in another folder."
        )
    return config


def _manifest(settings: EvolveConfig) -> Manifest:
    return Manifest("evolve", [settings.model_dump(mode="json")], edition(settings.game))


def _embedder(settings: EvolveConfig, progress: Progress) -> Embedder:
    progress.stage("Loading the embedder")
    try:
        return load_embedder(settings.embedder)
    except InputError:
        if settings.model != NO_MODEL or settings.embedder != MINILM:
            raise
        # The follower never searches the store, so a run without a model can go on offline.
        progress.warn(f"Cannot download {MINILM}, so skills are indexed by their words.")
        return load_embedder(LEXICAL)


def _record_first_bank(folder: RunFolder, brought: Bank | None) -> None:
    first = Bank(skills=brought.skills if brought else ())
    if not folder.bank(0).exists():
        save(folder.bank(0), first)
    elif brought and load(folder.bank(0), Bank) != first:
        raise InputError(
            f"{folder.path} was begun with another bank. "
            "Leave out --bank to resume it, or name another folder."
        )

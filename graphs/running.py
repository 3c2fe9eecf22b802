"""Starts or resumes a co-evolution run in its folder."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from importlib.util import find_spec
from pathlib import Path

import aiosqlite
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from ..envs.registry import edition
from ..envs.table import first_table
from ..llm.embedders import LEXICAL, MINILM, Embedder, load_embedder
from ..llm.ledger import Ledger
from ..llm.loading import Loader
from ..llm.names import NO_MODEL
from ..skillbank.files import read_bank
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import InputError, missing_extra, unknown
from ..traces.folder import RunFolder
from ..traces.seeds import derive
from ..traces.storage import load, save
from .arena import Arena
from .cast import casting, ledger_for, loading, settled
from .coevolution import coevolution_graph
from .config import EvolveConfig
from .inheritance import MAY_CHANGE, heritable, require_addresses
from .progress import Progress
from .reports import Manifest, Run, check_manifest, record_manifest
from .rounds import RoundState
from .tracking import metrics, require_trackers, tracking

_MAY_CHANGE = (
    *MAY_CHANGE,
    *("rounds", "test_episodes", "qdrant_url", "track", "train_elsewhere", "mining.reserve"),
    *("training.gpu", "training.checkpointing"),
)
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
    config: EvolveConfig, out: str | os.PathLike[str] | None, progress: Progress
) -> AsyncIterator[Arena[EvolveConfig]]:
    """Load what the run needs, and hold its folder. Nothing is written until all of it loads."""
    named = RunFolder(Path(out)) if out else None
    if named and named.manifest.exists():
        config = _resumed(config, named, progress)
    settings = prepared(config)
    brought = read_bank(settings.bank) if settings.bank else None
    if named and named.report(settings.rounds + 1, "round").exists():
        done = Run(named.path).rounds[-1].round
        raise InputError(f"{named.path} has {done} rounds. Ask for at least that many.")
    async with AsyncExitStack() as stack:
        loader = await stack.enter_async_context(loading([settings], progress))
        embedder = _embedder(settings, loader, ledger := ledger_for(settings), progress)
        cast = await casting(settings, loader.model, ledger)
        folder = named or RunFolder.fresh(first_table(settings.spec).traits.name)
        stack.enter_context(folder.claimed())
        record_manifest(folder, _manifest(settings), _MAY_CHANGE)
        _record_first_bank(folder, brought)
        stack.enter_context(ledger.kept_in(folder.usage))
        progress.started(folder.path)
        store = SkillStore(
            embedder,
            settings.qdrant_url or folder.qdrant,
            owner=f"cosplay-{derive(str(folder.path.resolve()))}",
            api_key=os.environ.get("QDRANT_API_KEY"),
        )
        stack.enter_context(closing(store))
        yield stack.enter_context(closing(Arena(settings, cast, folder, progress, store)))


def prepared(config: EvolveConfig) -> EvolveConfig:
    """The settled config, checked against the game and what is installed."""
    config = config.with_preset()
    facts = first_table(config.spec).view.facts
    if config.bank_per and config.bank_per not in facts:
        raise unknown("state fact", config.bank_per, facts)
    if config.discovery == "vae" and not find_spec("torch"):
        raise missing_extra("--discovery vae", "train")
    require_trackers(config.track)
    return settled(config)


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
        settings = arena.settings.model_dump(mode="json")
        with tracking(arena.settings.track, folder.path, settings) as track:
            async for update in graph.astream(start, thread, context=arena, stream_mode="updates"):
                [node] = update
                if node == "validate":
                    run = Run(folder.path)
                    done = (report := run.rounds[-1]).round
                    track(done, metrics(report, len(run.bank.skills), arena.cast.ledger.usage))
                arena.progress.rounds(done + _ENDS_AT.get(node, 0), total)


def _resumed(config: EvolveConfig, folder: RunFolder, progress: Progress) -> EvolveConfig:
    """The config, with the run's own settings in place of any that were not given."""
    old = load(folder.manifest, Manifest)
    saved = old.games[0] if old.command == "evolve" else {}
    config = config.over(heritable(saved))
    new = _manifest(config)
    check_manifest(folder, new, _MAY_CHANGE)
    require_addresses(saved, config, folder.path)
    if old.edition != new.edition:
        progress.warn(
            f"The game's file has changed since {folder.path} last ran, and its rounds so far "
            "are kept. If the rules or the rewards changed, start in another folder."
        )
    return config


def _manifest(settings: EvolveConfig) -> Manifest:
    return Manifest("evolve", [settings.model_dump(mode="json")], edition(settings.game))


def _embedder(
    settings: EvolveConfig, loader: Loader, ledger: Ledger, progress: Progress
) -> Embedder:
    progress.stage("Loading the embedder")
    try:
        return loader.embedder(settings.embedder, settings.embedder_base_url, ledger)
    except InputError:
        if settings.part("action").model != NO_MODEL or settings.embedder != MINILM:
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

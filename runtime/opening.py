"""Opens the folder of a job, new or begun. Nothing is written until its models have loaded."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Literal, TypeVar

from ..envs.table import first_table
from ..llm.embedders import LEXICAL, MINILM, Embedder, load_embedder
from ..llm.ledger import Ledger
from ..llm.loading import Loader
from ..llm.names import NO_MODEL
from ..skillbank.files import read_bank
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.seeds import derive, seeds_for
from ..traces.storage import load, save
from .budget import announce, ledger_for
from .config.inheritance import ADDRESSES, as_played, heritable, require_addresses
from .config.layering import flattened
from .config.resolving import layered, resolved
from .config.settings import EvolveConfig, Settings
from .manifest import changes, check_manifest, record_manifest
from .origins import Origin, current, recording, require_same
from .play.arena import Arena
from .play.executors import executor_for
from .play.models import loading, models_of
from .progress import Progress, Strand
from .reports import Manifest, Run, read_manifest
from .restarting import can_begin_again
from .status import reporting
from .sync import interruptible

MAY_CHANGE = (
    *(*ADDRESSES, "bank", "from_run", "concurrency", "executor", "max_failures", "timeout"),
    "step_cost",
    *("vllm.*", "prices.*", "budget_*", "mining.budget_reserve", "rounds", "test_episodes"),
    *("qdrant_url", "track", "train_elsewhere", "training.gpus", "training.gradient_checkpointing"),
)
"""Settings that say how much to do or where things are, and so cannot spoil a resumed job."""

S = TypeVar("S", bound=Settings)


@asynccontextmanager
async def opened(
    configs: Sequence[S],
    command: Literal["evolve", "eval", "ablate"],
    out: str | os.PathLike[str] | None,
    progress: Progress,
    origins: Sequence[Origin] = (),
) -> AsyncIterator[list[Arena[S]]]:
    """Give an arena for each resolved config. They share a folder, models and a budget."""
    ledger, learns = ledger_for(*configs), command == "evolve"
    async with AsyncExitStack() as stack:
        stack.enter_context(interruptible())
        loader = await stack.enter_async_context(loading(configs, progress))
        embedders = [_embedder(settings, loader, ledger, progress) for settings in configs]
        models = [await models_of(settings, loader.model) for settings in configs]
        executor = stack.enter_context(closing(executor_for(configs, progress)))
        name = first_table(configs[0].spec).traits.name if learns else command
        folder = RunFolder(Path(out)) if out else RunFolder.fresh(name)
        stack.enter_context(folder.claimed())
        manifest = Manifest(command, [settings.stored() for settings in configs])
        record_manifest(folder, manifest, MAY_CHANGE if learns else (*MAY_CHANGE, "episodes"))
        origins = origins or current(configs, folder)
        stack.enter_context(recording(folder, configs, origins, progress))
        options = [settings.spec.options for settings in configs]
        progress = stack.enter_context(reporting(folder, progress, options))
        stack.enter_context(ledger.kept_in(folder.usage))
        progress.started(folder.path)
        announce(configs, ledger, progress)
        if len(configs) > 1:
            progress.stage(f"Testing on {len(configs)} games")
            progress = Strand(progress)
        arenas = []
        for settings, own, embedder in zip(configs, models, embedders, strict=True):
            store = embedder and stack.enter_context(closing(_store(settings, embedder, folder)))
            arenas.append(Arena(settings, own, ledger, folder, progress, executor, store, embedder))
        yield arenas


@asynccontextmanager
async def open_run(
    config: EvolveConfig,
    out: str | os.PathLike[str] | None = None,
    *,
    progress: Progress | None = None,
) -> AsyncIterator[Arena[EvolveConfig]]:
    """Give the context of `coevolution_graph`, for a new run or for the one begun in `out`."""
    progress = progress or Progress()
    begun = RunFolder(Path(out)) if out and RunFolder(Path(out)).manifest.exists() else None
    first = read_bank(config.bank).model_copy(update={"version": 0}) if config.bank else Bank()
    settings = resolved(resumed(config, begun, progress) if begun else config)
    first.require_unseen(seeds_for("test", settings.seed)[: settings.test_episodes])
    origins = current([settings], begun)
    if begun and not can_begin_again(begun):
        require_same(begun, settings, origins[0], read_manifest(begun).edition)
        if config.bank and begun.bank(0).exists() and load(begun.bank(0), Bank) != first:
            raise InputError(
                f"{begun.path} was begun with another bank. "
                "Leave out --bank to resume it, or name another folder."
            )
        if begun.report(settings.rounds + 1, "round").exists():
            done = Run(begun.path).rounds[-1].round
            raise InputError(f"{begun.path} has {done} rounds. Ask for at least that many.")
    async with opened([settings], "evolve", out, progress, origins) as [arena]:
        if config.bank or not arena.folder.bank(0).exists():
            save(arena.folder.bank(0), first)
        assert arena.store
        await arena.store.publish(Run(arena.folder.path).bank)
        yield arena


def resumed(config: EvolveConfig, folder: RunFolder, progress: Progress) -> EvolveConfig:
    """The config, with the run's own settings in place of any that were not given.

    A config that corrects a run with nothing of worth in it stands alone, as in a new folder.
    """
    old, alone = read_manifest(folder), layered(config)
    saved = old.games[0] if old.command == "evolve" else {}
    together = layered(config, heritable(as_played(saved)))
    new = Manifest("evolve", [together.stored()])
    given = flattened(alone.given())
    if any(key in given for key, *_ in changes(old, new, MAY_CHANGE)) and can_begin_again(folder):
        progress.note(f"{folder.path} holds no work yet, so it begins again with these settings.")
        return config
    require_addresses(saved, alone, folder.path)
    check_manifest(folder, new, MAY_CHANGE)
    return together


def _embedder(
    settings: Settings, loader: Loader, ledger: Ledger, progress: Progress
) -> Embedder | None:
    if not settings.uses_embedder:
        return None
    progress.stage("Loading the embedder")
    try:
        return loader.embedder(
            settings.embedder, settings.embedder_base_url, ledger, settings.embedder_key_variable
        )
    except InputError:
        modelless = isinstance(settings, EvolveConfig) and settings.part("action").model == NO_MODEL
        if not modelless or settings.embedder != MINILM:
            raise
        # The follower never searches the store, so a run without a model can go on offline.
        progress.warn(f"Cannot download {MINILM}, so skills are indexed by their words.")
        return load_embedder(LEXICAL)


def _store(settings: Settings, embedder: Embedder, folder: RunFolder) -> SkillStore:
    """A run that learns publishes its bank for other programs. An eval's store is in memory."""
    if not isinstance(settings, EvolveConfig):
        return SkillStore(embedder)
    owner, key = f"cosplay-{derive(str(folder.path.resolve()))}", os.environ.get("QDRANT_API_KEY")
    return SkillStore(embedder, settings.qdrant_url or folder.qdrant, owner=owner, api_key=key)

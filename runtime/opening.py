"""Opens the folder of a run, new or begun, with everything loaded that it needs."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from pathlib import Path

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
from .config.inheritance import MAY_CHANGE, heritable, require_addresses
from .config.layering import flattened
from .config.resolving import resolved
from .config.settings import EvolveConfig
from .manifest import (
    can_begin_again,
    changes,
    check_manifest,
    record_manifest,
)
from .origins import current, recording, require_same
from .play.arena import Arena
from .play.executors import executor_for
from .play.models import loading, models_of
from .progress import Progress
from .reports import Manifest, Run, read_manifest
from .sync import interruptible

_MAY_CHANGE = (
    *MAY_CHANGE,
    *("rounds", "test_episodes", "qdrant_url", "track", "train_elsewhere", "mining.budget_reserve"),
    *("training.gpus", "training.gradient_checkpointing"),
)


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
        models = await models_of(settings, loader.model)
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
        yield Arena(settings, models, ledger, folder, progress, executor, store, embedder)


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

"""Opens the folder of an eval or an ablation, with all that its games need loaded."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import Literal

from ..runtime.budget import announce, ledger_for
from ..runtime.config.agents import COSPLAY, PLAIN
from ..runtime.config.inheritance import MAY_CHANGE
from ..runtime.manifest import record_manifest
from ..runtime.origins import current, recording
from ..runtime.play.arena import Arena
from ..runtime.play.executors import executor_for
from ..runtime.play.models import loading, models_of
from ..runtime.progress import Progress, Strand
from ..runtime.reports import Manifest
from ..runtime.sync import interruptible
from ..skillbank.store import SkillStore
from ..traces.folder import RunFolder
from .config import EvalConfig

_MAY_CHANGE = (*MAY_CHANGE, "episodes", "from_run")


@asynccontextmanager
async def opened(
    configs: Sequence[EvalConfig],
    command: Literal["eval", "ablate"],
    out: str | os.PathLike[str] | None,
    progress: Progress,
) -> AsyncIterator[list[Arena[EvalConfig]]]:
    """An arena for each game. They share their folder, models, budget and concurrency."""
    banks, ledger = [config.skills() for config in configs], ledger_for(*configs)
    async with AsyncExitStack() as stack:
        stack.enter_context(interruptible())
        loader = await stack.enter_async_context(loading(configs, progress))
        executor = stack.enter_context(closing(executor_for(configs, progress)))
        arenas = []
        for settings, bank in zip(configs, banks, strict=True):
            models, store, embedder = await models_of(settings, loader.model), None, None
            recalls = settings.agent not in PLAIN and (bank.skills or command == "ablate")
            if (recalls and "action" in models) or settings.agent not in (COSPLAY, "react", *PLAIN):
                embedder = loader.embedder(
                    settings.embedder,
                    settings.embedder_base_url,
                    ledger,
                    settings.embedder_key_variable,
                )
                store = stack.enter_context(closing(SkillStore(embedder)))
            arenas.append(partial(Arena, settings, models, ledger, store=store, embedder=embedder))
        folder = RunFolder(Path(out)) if out else RunFolder.fresh(command)
        stack.enter_context(folder.claimed())
        games = [settings.stored() for settings in configs]
        record_manifest(folder, Manifest(command, games), _MAY_CHANGE)
        stack.enter_context(recording(folder, configs, current(configs, folder), progress))
        stack.enter_context(ledger.kept_in(folder.usage))
        progress.started(folder.path)
        announce(configs, ledger, progress)
        if len(configs) > 1:
            progress.stage(f"Testing on {len(configs)} games")
            progress = Strand(progress)
        yield [arena(folder, progress, executor) for arena in arenas]

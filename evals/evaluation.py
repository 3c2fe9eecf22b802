"""Evaluates one agent on one or more games, through the same loop that it learned in."""

import os
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ..envs.table import first_table
from ..graphs.arena import Arena, casting
from ..graphs.config import Settings
from ..graphs.jobs import Player
from ..graphs.progress import Progress
from ..graphs.reports import Manifest, Run, record_manifest
from ..graphs.sync import run_sync
from ..llm.embedders import load_embedder
from ..llm.loading import NO_MODEL
from ..skillbank.files import read_bank
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.storage import save
from .measuring import MODEL_EPISODES, controls, free_episodes, measure
from .results import Result

_INHERITED = ("options", "facts", "embedder")
_INHERITED_WITH_MODEL = ("model", "preset", "style", "guard", "temperature", "max_tokens")
_MAY_CHANGE = ("episodes", "concurrency", "base_url", "opponent_base_url", "from_run", "bank")


class EvalConfig(Settings):
    """Everything that `evaluate` can be told. docs/configuration.md describes each setting."""

    agent: Literal["cosplay", "follower", "random", "first", "greedy"] = "cosplay"
    from_run: Path | None = None
    episodes: int | None = Field(None, ge=1, le=100_000)


@dataclass(frozen=True, slots=True)
class Evaluation:
    run: Path
    results: tuple[Result, ...]


def evaluate(
    *configs: EvalConfig,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """One result for each config, each of another game. The same `out` resumes."""
    return run_sync(aevaluate(*configs, out=out, progress=progress))


async def aevaluate(
    *configs: EvalConfig,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """`evaluate`, for asynchronous callers."""
    progress = progress or Progress()
    if not configs or len({config.game for config in configs}) < len(configs):
        raise InputError("Name at least one game, and each only once.")
    completed = [_completed(config) for config in configs]
    banks = [_bank(config) for config in completed]
    async with AsyncExitStack() as stack:
        casts = await stack.enter_async_context(casting(completed, progress))
        folder = RunFolder(Path(out)) if out else RunFolder.fresh("eval")
        stack.enter_context(folder.claimed())
        games = [settings.model_dump(mode="json") for settings, _ in casts]
        record_manifest(folder, Manifest("eval", games), _MAY_CHANGE)
        progress.started(folder.path)
        results = []
        for (settings, cast), bank in zip(casts, banks, strict=True):
            store = None
            if bank.skills and cast.agent:
                store = stack.enter_context(closing(SkillStore(load_embedder(settings.embedder))))
            with closing(Arena(settings, cast, folder, progress, store)) as arena:
                results.append(await _result(arena, bank))
        evaluation = Evaluation(folder.path, tuple(results))
        save(folder.results, evaluation)
        return evaluation


async def _result(arena: Arena[EvalConfig], bank: Bank) -> Result:
    settings = arena.settings
    run = Run(settings.from_run) if settings.from_run else None
    if settings.agent in ("cosplay", "follower"):
        # Adapters fit only the model that they were trained on.
        adapters = run.adapters if run and run.settings["model"] == settings.model else {}
        if run and run.adapters and arena.has_model and not adapters:
            arena.progress.warn(f"{run.path} trained another model, so only its bank is used.")
        player = arena.player(bank, adapters)
        beside = controls(arena)
        if player.uses_model and bank.skills:
            beside["follower"] = Player("follower", bank)
    else:
        player, beside = Player(settings.agent), {}
    episodes = settings.episodes or (MODEL_EPISODES if player.uses_model else free_episodes(arena))
    result, *baselines = [
        await measure(arena, name, each, episodes, arena.sparring_partners(each))
        for name, each in [(settings.agent, player), *beside.items()]
    ]
    return replace(result, baselines=tuple(baselines))


def _bank(config: EvalConfig) -> Bank:
    if config.bank is None:
        return Run(config.from_run).bank if config.from_run else Bank()
    if config.agent not in ("cosplay", "follower"):
        raise InputError(f"{config.agent} uses no bank. Leave out --bank, or use --agent follower.")
    return read_bank(config.bank)


def _completed(config: EvalConfig) -> EvalConfig:
    """The config with the settings of its run filled in, checked against the game."""
    if config.from_run:
        config = config.over(_inherited(config, Run(config.from_run)))
    game = first_table(config.spec).traits
    if config.agent == "greedy" and not game.has_greedy:
        raise InputError(f"{game.name} has no greedy rule. Use --agent random.")
    return config if config.agent == "cosplay" else config.model_copy(update={"model": NO_MODEL})


def _inherited(config: EvalConfig, run: Run) -> dict[str, Any]:
    """A URL is never inherited: somebody else's run must not decide where your key is sent."""
    settings = run.settings
    if Path(settings["game"]).name != Path(config.game).name:
        raise InputError(f"{run.path} learned {settings['game']}. Evaluate it on that game.")
    keys: Sequence[str] = _INHERITED
    if "model" not in config.model_fields_set or config.model == settings["model"]:
        keys = (*keys, *_INHERITED_WITH_MODEL)
        if settings["base_url"] and not config.base_url and config.agent == "cosplay":
            raise InputError(
                f"{run.path} used the endpoint {settings['base_url']}. "
                "Pass --base-url, or choose another --model."
            )
    return {key: settings[key] for key in keys}

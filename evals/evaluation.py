"""Evaluates one agent on one or more games, through the same loop that it learned in."""

import os
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from ..envs.table import first_table
from ..graphs.arena import Arena
from ..graphs.cast import casting, ledger_for, loading, settled
from ..graphs.config import Settings
from ..graphs.inheritance import MAY_CHANGE, heritable, require_addresses
from ..graphs.jobs import Player
from ..graphs.progress import Progress
from ..graphs.reports import Manifest, Run, record_manifest
from ..graphs.sync import run_sync
from ..llm.chat import name_of
from ..llm.names import NO_MODEL, weights_of
from ..skillbank.files import read_bank
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.records import DECISION_ROLES, Role, Usage
from ..traces.storage import save
from .measuring import MODEL_EPISODES, controls, free_episodes, measure
from .results import Result

_INHERITED = ("options", "facts", "embedder", "embedder_base_url")
_INHERITED_WITH_MODEL = (
    *("model", "base_url", "key_variable", "roles", "vllm", "prices"),
    *("preset", "style", "guard", "thinking", "temperature", "max_tokens"),
)
_MAY_CHANGE = (*MAY_CHANGE, "episodes", "from_run")


class EvalConfig(Settings):
    """Everything that `evaluate` can be told. docs/configuration.md describes each setting."""

    agent: Literal["cosplay", "follower", "random", "first", "greedy"] = "cosplay"
    from_run: Path | None = None
    episodes: int | None = Field(None, ge=1, le=100_000)

    @property
    def rank(self) -> int:
        return Run(self.from_run).settings["training"]["rank"] if self.from_run else super().rank


@dataclass(frozen=True, slots=True)
class Evaluation:
    run: Path
    results: tuple[Result, ...]
    usage: tuple[Usage, ...]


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
    completed = prepared(configs)
    banks = [bank_of(config) for config in completed]
    ledger = ledger_for(completed[0])
    async with AsyncExitStack() as stack:
        loader = await stack.enter_async_context(loading(completed, progress))
        casts = [await casting(settings, loader.model, ledger) for settings in completed]
        folder = RunFolder(Path(out)) if out else RunFolder.fresh("eval")
        stack.enter_context(folder.claimed())
        games = [settings.model_dump(mode="json") for settings in completed]
        record_manifest(folder, Manifest("eval", games), _MAY_CHANGE)
        stack.enter_context(ledger.kept_in(folder.usage))
        progress.started(folder.path)
        results = []
        for settings, cast, bank in zip(completed, casts, banks, strict=True):
            store = None
            if bank.skills and cast.agent:
                embedder = loader.embedder(settings.embedder, settings.embedder_base_url, ledger)
                store = stack.enter_context(closing(SkillStore(embedder)))
            with closing(Arena(settings, cast, folder, progress, store)) as arena:
                results.append(await _result(arena, bank))
        evaluation = Evaluation(folder.path, tuple(results), ledger.usage)
        save(folder.results, evaluation)
        return evaluation


def prepared(configs: Sequence[EvalConfig]) -> list[EvalConfig]:
    if not configs or len({config.game for config in configs}) < len(configs):
        raise InputError("Name at least one game, and each only once.")
    return [settled(_completed(config)) for config in configs]


async def _result(arena: Arena[EvalConfig], bank: Bank) -> Result:
    settings = arena.settings
    if settings.agent in ("cosplay", "follower"):
        player = arena.player(bank, _adapters(arena))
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


def _adapters(arena: Arena[EvalConfig]) -> dict[Role, Path]:
    """Those of the run's that were trained on the weights that now play their roles."""
    settings = arena.settings
    if not settings.from_run or not arena.has_model:
        return {}
    run = Run(settings.from_run)

    def fits(role: Role) -> bool:
        trained = run.settings["roles"].get(role, {}).get("model") or run.settings["model"]
        return weights_of(trained) == weights_of(settings.part(role).model)

    adapters = {role: path for role, path in run.adapters.items() if fits(role)}
    if (run.adapters.keys() - adapters.keys()) & {*DECISION_ROLES}:
        arena.progress.warn(f"{run.path} trained another model, whose adapters are not used.")
    return adapters


def bank_of(config: EvalConfig) -> Bank:
    if config.bank is None:
        return Run(config.from_run).bank if config.from_run else Bank()
    if config.agent not in ("cosplay", "follower"):
        raise InputError(f"{config.agent} uses no bank. Leave out --bank, or use --agent follower.")
    return read_bank(config.bank)


def _completed(config: EvalConfig) -> EvalConfig:
    """The config with the settings of its run filled in, checked against the game."""
    if config.from_run:
        config = _inheriting(config, Run(config.from_run))
    config = config.with_preset()
    game = first_table(config.spec).traits
    if config.agent == "greedy" and not game.has_greedy:
        raise InputError(f"{game.name} has no greedy rule. Use --agent random.")
    modelless = {"model": NO_MODEL, "roles": {}}
    return config if config.agent == "cosplay" else config.model_copy(update=modelless)


def _inheriting(config: EvalConfig, run: Run) -> EvalConfig:
    saved = run.settings
    if Path(saved["game"]).name != Path(config.game).name:
        raise InputError(f"{run.path} learned {saved['game']}. Evaluate it on that game.")
    keys: Sequence[str] = _INHERITED
    if "model" not in config.model_fields_set or name_of(config.model) == saved["model"]:
        keys = (*keys, *_INHERITED_WITH_MODEL)
        if saved["base_url"] and not config.base_url and config.agent == "cosplay":
            raise InputError(
                f"{run.path} used the endpoint {saved['base_url']}. "
                "Pass --base-url, or choose another --model."
            )
    playing = {role: part for role, part in saved["roles"].items() if role in DECISION_ROLES}
    taken = {key: playing if key == "roles" else saved[key] for key in keys}
    if "embedder" in config.model_fields_set:
        del taken["embedder_base_url"]
    if config.agent == "cosplay":
        require_addresses(taken, config, run.path)
    return config.over(heritable(taken))

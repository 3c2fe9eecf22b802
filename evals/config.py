"""An eval's settings, and what it takes from the run that it evaluates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from ..envs.table import first_table
from ..llm.langchain_model import name_of
from ..llm.names import NO_MODEL, weights_of
from ..runtime.config.agents import COSPLAY, PLAIN, short_name
from ..runtime.config.inheritance import as_played, heritable, is_same, require_addresses
from ..runtime.config.presets import preset_for
from ..runtime.config.resolving import layered, resolved
from ..runtime.config.settings import Settings
from ..runtime.reports import Run, read_manifest
from ..skillbank.files import read_bank
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.records import BANK_ROLES, Role

_EMBEDDER = ("embedder_base_url", "embedder_key_variable")
_WITH_MODEL = (
    *("model", "base_url", "key_variable", "extra_body", "vllm", "prices", "preset", "style"),
    *("guard", "thinking", "temperature", "max_tokens", "max_prompt_tokens", "advice_tokens"),
    *("clip_prompts", "lean_prompts"),
)
_BANKLESS = ("random", "first", "greedy", "react", "voyager")


class EvalConfig(Settings):
    """Everything that `evaluate` can be told. See docs/reference/configuration.md."""

    from_run: Path | None = None
    episodes: int | None = Field(None, ge=1, le=100_000)
    practice: int = Field(0, ge=0, le=100_000)

    @property
    def rank(self) -> int:
        return Run(self.from_run).settings["training"]["rank"] if self.from_run else super().rank

    @property
    def uses_embedder(self) -> bool:
        """Whether the agent may search for skills. Any graph of the user's own may."""
        if self.agent == COSPLAY:
            return bool(self.bank or self.from_run) and self.part("action").model != NO_MODEL
        return self.agent not in ("react", *PLAIN)

    def skills(self) -> Bank:
        """The bank that is named, or else the run's best."""
        if self.bank is None:
            return Run(self.from_run).bank if self.from_run else Bank()
        if self.agent in _BANKLESS:
            raise InputError(
                f"{self.agent} uses no bank. Leave out --bank, or use --agent follower."
            )
        return read_bank(self.bank)

    def adapters(self) -> dict[Role, Path]:
        """The run's adapters that were trained on the weights that now play their roles."""
        if not self.from_run:
            return {}
        run = Run(self.from_run)

        def fits(role: Role) -> bool:
            trained = run.settings["roles"].get(role, {}).get("model") or run.settings["model"]
            return is_same(weights_of(trained), weights_of(self.part(role).model))

        return {role: path for role, path in run.adapters.items() if fits(role)}


def completed(configs: Sequence[EvalConfig]) -> list[EvalConfig]:
    """Resolve the configs, each with the settings of the run that it evaluates."""
    if not configs or len({config.game for config in configs}) < len(configs):
        raise InputError("Name at least one game, and each only once.")
    return [_completed(config) for config in configs]


def game_of(run: Run) -> str:
    if read_manifest(RunFolder(run.path)).command != "evolve":
        raise InputError(
            f"{run.path} was not made by `evolve`. Write its bank with `cosplay skills "
            f"{run.path} --export FILE`, and give that file to `eval` as --bank."
        )
    return str(run.settings["game"])


def is_for(run: Run, game: str) -> bool:
    return Path(game_of(run)).name == Path(game).name


def _completed(config: EvalConfig) -> EvalConfig:
    saved = _saved(config, Run(config.from_run)) if config.from_run else {}
    if config.agent in PLAIN:
        modelless: dict[str, Any] = {
            "model": NO_MODEL,
            "base_url": None,
            "roles": {},
            "practice": 0,
        }
        config, saved = config.model_copy(update=modelless), saved | modelless
    settings = resolved(config, saved)
    game = first_table(settings.spec).traits
    if config.agent == "greedy" and not game.has_greedy:
        raise InputError(f"{game.name} has no greedy rule. Use --agent random.")
    return settings


def _saved(config: EvalConfig, run: Run) -> dict[str, Any]:
    """Take the run's game and embedder, and its way of play unless another model is named."""
    saved, given = as_played(run.settings), config.model_fields_set
    if not is_for(run, config.game):
        raise InputError(f"{run.path} learned {saved['game']}. Evaluate it on that game.")
    keys = {"options", "facts", "agent", "embedder", *(() if "embedder" in given else _EMBEDDER)}
    if "model" not in given or is_same(saved["model"], name_of(config.model)):
        keys |= {*_WITH_MODEL}
    if config.preset:  # It is asked for by name, so it counts for more than the run's way of play.
        keys -= preset_for(config.preset, config.game).keys() - {"model", "vllm"}
    taken = {key: saved[key] for key in keys & saved.keys()}
    if "model" in taken:
        built_in = config.agent == COSPLAY or short_name(config.agent) in _BANKLESS
        roles = layered(config).cast_roles if built_in else saved["roles"].keys() - {*BANK_ROLES}
        taken["roles"] = {role: part for role, part in saved["roles"].items() if role in roles}
    if config.agent not in PLAIN:
        require_addresses(taken, config, run.path)
    return heritable(taken)

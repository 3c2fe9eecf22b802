"""An eval's settings, and what it takes from the run that it evaluates."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from ..envs.table import first_table
from ..llm.langchain_model import name_of
from ..llm.names import NO_MODEL, weights_of
from ..runtime.config.agents import COSPLAY, PLAIN, short_name
from ..runtime.config.inheritance import heritable, is_same, require_addresses
from ..runtime.config.presets import preset_for
from ..runtime.config.resolving import resolved
from ..runtime.config.settings import Settings
from ..runtime.reports import Run
from ..skillbank.files import read_bank
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.records import BANK_ROLES, Role

_INHERITED = ("options", "facts", "embedder", "embedder_base_url", "embedder_key_variable")
_INHERITED_WITH_MODEL = (
    *("model", "base_url", "key_variable", "extra_body", "vllm", "prices"),
    *("preset", "style", "guard", "thinking", "temperature", "max_tokens", "max_prompt_tokens"),
    "clip_prompts",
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

    def skills(self) -> Bank:
        """The bank that it names, or else its run's best."""
        if self.bank is None:
            return Run(self.from_run).bank if self.from_run else Bank()
        if self.agent in _BANKLESS:
            raise InputError(
                f"{self.agent} uses no bank. Leave out --bank, or use --agent follower."
            )
        return read_bank(self.bank)

    def adapters(self) -> dict[Role, Path]:
        """Those of its run's that were trained on the weights that now play their roles."""
        if not self.from_run:
            return {}
        run = Run(self.from_run)

        def fits(role: Role) -> bool:
            trained = run.settings["roles"].get(role, {}).get("model") or run.settings["model"]
            return is_same(weights_of(trained), weights_of(self.part(role).model))

        return {role: path for role, path in run.adapters.items() if fits(role)}


def completed(configs: Sequence[EvalConfig]) -> list[EvalConfig]:
    """The resolved configs, each with the settings of its run, checked against its game."""
    if not configs or len({config.game for config in configs}) < len(configs):
        raise InputError("Name at least one game, and each only once.")
    return [resolved(_completed(config)) for config in configs]


def is_for(run: Run, game: str) -> bool:
    return Path(run.settings["game"]).name == Path(game).name


def _completed(config: EvalConfig) -> EvalConfig:
    if config.from_run:
        config = _inheriting(config, Run(config.from_run))
    config = config.with_preset()
    game = first_table(config.spec).traits
    if config.agent == "greedy" and not game.has_greedy:
        raise InputError(f"{game.name} has no greedy rule. Use --agent random.")
    modelless: dict[str, object] = {"model": NO_MODEL, "base_url": None, "roles": {}, "practice": 0}
    return config.model_copy(update=modelless) if config.agent in PLAIN else config


def _inheriting(config: EvalConfig, run: Run) -> EvalConfig:
    saved = run.settings
    if not is_for(run, config.game):
        raise InputError(f"{run.path} learned {saved['game']}. Evaluate it on that game.")
    taken = {key: saved[key] for key in saved.keys() & {*_INHERITED, "agent"}}
    if "model" not in config.model_fields_set or is_same(saved["model"], name_of(config.model)):
        taken |= {key: saved[key] for key in saved.keys() & _INHERITED_WITH_MODEL}
        kept = saved["roles"].keys() - {*BANK_ROLES}
        if config.agent == COSPLAY or short_name(config.agent) in _BANKLESS:
            kept &= {*config.with_preset().cast_roles}
        taken["roles"] = {role: saved["roles"][role] for role in kept}
    if "embedder" in config.model_fields_set:
        taken = {key: value for key, value in taken.items() if not key.startswith("embedder_")}
    if config.preset:  # It is asked for by name, so it counts for more than the run's way of play.
        for key in preset_for(config.preset, config.game).keys() - {"model", "vllm"}:
            taken.pop(key, None)
    if config.agent not in PLAIN:
        require_addresses(taken, config, run.path)
    return config.over(heritable(taken))

"""Run configuration. The defaults suit a capable model, and a preset holds what another needs.

A config never holds a key, so a run folder can be shared.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..agents.wording import Style
from ..envs.registry import canonical
from ..llm.embedders import MINILM
from ..llm.loading import DEFAULT_MODEL
from ..traces.errors import InputError, unknown
from ..traces.records import Facts, GameSpec
from ..traces.storage import explain
from ..training.plan import Training

Preset: TypeAlias = Literal["standard", "small", "model-free"]

PRESETS: dict[Preset, dict[str, Any]] = {
    "standard": {},
    "small": {
        "guard": "on",
        "style": "brief",
        "temperature": 0.1,
        "rounds": 3,
        "episodes": 4,
        "validation_episodes": 4,
        "test_episodes": 8,
        "mining": {"changes": 3},
        "training": {"groups_per_step": 4, "learning_rate": 3e-4, "following": 8, "horizon": 4},
    },
    "model-free": {"guard": "on", "rounds": 5, "validation_episodes": 32, "mining": {"changes": 3}},
}


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Mining(_Strict):
    """How hard the skill-bank agent looks, and how strict the gate is."""

    changes: int = Field(1, ge=1, description="The most additions that a round may accept.")
    candidates: int = Field(32, ge=1, description="The most changes screened at once.")
    explore: float = Field(0.25, gt=0, le=1, description="Random moves in exploring episodes.")
    effort: float = Field(1.0, gt=0, description="Scales the game steps spent without a model.")
    confidence: float = Field(0.997, gt=0, lt=1, description="Of the gate's interval.")
    margin: float = Field(0.02, ge=0, description="Share of the score that a cut may cost.")
    gate_episodes: int | None = Field(None, ge=2, le=100_000, description="Seeds of a trial.")
    agent_trials: int = Field(2, ge=0, description="The most trials a round that a model plays.")
    replay: int = Field(24, ge=0, description="Episodes in the replay buffer.")


class Settings(_Strict):
    """What evolving and evaluating share: the game, the model and the other seats."""

    game: str
    options: Facts = {}
    facts: Literal["paper", "full"] = "full"
    model: str = DEFAULT_MODEL
    base_url: str | None = None
    preset: Preset | None = None
    style: Style = "full"
    guard: Literal["on", "off"] = "off"
    temperature: float = Field(0.3, ge=0)
    max_tokens: int = Field(2048, ge=1)
    prompt_tokens: int = Field(8000, ge=100)
    bank: Path | None = None
    opponent: str | None = None
    opponent_base_url: str | None = None
    embedder: str = MINILM
    seed: int = 0
    concurrency: int = Field(8, ge=1)

    @field_validator("game", mode="before")
    @classmethod
    def _known_game(cls, name: object) -> str:
        return canonical(str(name))

    @field_validator("guard", mode="before")
    @classmethod
    def _on_or_off(cls, value: object) -> object:
        return ("on" if value else "off") if isinstance(value, bool) else value

    @classmethod
    def read(cls, values: Mapping[str, Any]) -> Self:
        """Validate what a user wrote, with one clear error for the first thing wrong."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            if problem["type"] != "extra_forbidden":
                raise InputError(explain(error).removeprefix("game: ")) from None
            *tables, key = map(str, problem["loc"])
            table: Any = cls.model_fields[tables[0]].annotation if tables else cls
            raise unknown("setting", key, table.model_fields) from None

    @property
    def spec(self) -> GameSpec:
        return GameSpec(self.game, self.facts, self.options)

    def over(self, defaults: Mapping[str, Any]) -> Self:
        """These settings, with `defaults` in place of any that were not given."""
        known = {key: value for key, value in defaults.items() if key in type(self).model_fields}
        return self.read(merged(known, self.model_dump(exclude_unset=True)))

    def with_preset(self, fallback: Preset) -> Self:
        preset = self.preset or fallback
        return self.model_copy(update={"preset": preset}).over(PRESETS[preset])


class EvolveConfig(Settings):
    """Everything that `evolve` can be told. docs/configuration.md describes each setting."""

    rounds: int = Field(10, ge=1)
    episodes: int = Field(8, ge=1, le=100_000)
    validation_episodes: int = Field(8, ge=2, le=100_000)
    test_episodes: int = Field(16, ge=2, le=100_000)
    rollout_temperature: float = Field(0.5, ge=0)
    train: bool = True
    discovery: Literal["statistics", "vae"] = "statistics"
    bank_per: str | None = None
    qdrant_url: str | None = None
    mining: Mining = Mining()
    training: Training = Training()


def merged(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """`base` overridden by `top`, table by table."""
    result = {**base, **top}
    for key in base.keys() & top.keys():
        if isinstance(base[key], Mapping) and isinstance(top[key], Mapping):
            result[key] = merged(base[key], top[key])
    return result

"""The presets in presets.toml."""

import tomllib
from importlib.resources import files
from typing import Any, Literal, TypeAlias

from .layering import merged

Preset: TypeAlias = Literal["standard", "small", "model-free", "paper"]

PRESETS: dict[str, dict[str, Any]] = tomllib.loads(
    files(__package__).joinpath("presets.toml").read_text("utf-8")
)


def preset_for(name: str | None, game: str) -> dict[str, Any]:
    preset = dict(PRESETS.get(str(name), {}))
    return merged(preset, preset.pop("games", {}).get(game, {}))

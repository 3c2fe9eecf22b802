"""The presets in presets.toml, and how a run departs from the paper's."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any, Literal, TypeAlias

Preset: TypeAlias = Literal["standard", "small", "model-free", "paper"]

PRESETS: dict[str, dict[str, Any]] = tomllib.loads(
    files(__package__).joinpath("presets.toml").read_text("utf-8")
)


def preset_for(name: Preset, game: str) -> dict[str, Any]:
    preset = dict(PRESETS[name])
    return merged(preset, preset.pop("games", {}).get(game, {}))


def departures(settings: Mapping[str, Any], seats: int) -> Iterator[str]:
    """How these settings, as JSON, differ from those of the paper."""
    now = flattened(settings)
    if "rounds" not in now:  # An eval's episodes are not a round's.
        del now["episodes"]
    for key, value in flattened(preset_for("paper", settings["game"])).items():
        if key in now and now[key] != value and not key.startswith("vllm."):
            yield f"{key} is {now[key]}, not {value}"
    for role, part in settings["roles"].items():
        if part["model"]:
            yield f"{role} is played by {part['model']}"
    if "teacher" in settings:
        teacher = now.get("teacher.model")
        if not settings["train"]:
            yield "no adapter is trained"
        elif not _is_gpt(settings["teacher"]):
            yield f"the teacher is {teacher or 'nobody'}, not GPT-5.4"
    if seats > 1 and not has_the_papers_opponents(settings):
        yield "the other seats are not all GPT-5.4"


def has_the_papers_opponents(settings: Mapping[str, Any]) -> bool:
    return not settings["seats"] and _is_gpt(settings["opponent"])


def _is_gpt(part: Mapping[str, Any] | None) -> bool:
    return bool(part and re.search(r"gpt-5\.4(-[\d-]+)?$", str(part["model"])))


def merged(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    """`base` overridden by `top`, table by table."""
    result = {**base, **top}
    for key in base.keys() & top.keys():
        if isinstance(base[key], Mapping) and isinstance(top[key], Mapping):
            result[key] = merged(base[key], top[key])
    return result


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """Every value, by its dotted key."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in flattened(value).items()}
        else:
            flat[key] = value
    return flat

"""The paper's figures, when they may stand beside ours, and how a run departs from its setting."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from importlib.resources import files
from typing import Any

from ..runtime.config.layering import flattened
from ..runtime.config.presets import preset_for
from ..runtime.config.settings import Settings
from ..runtime.results import Quoted

_TABLE = tomllib.loads(files(__package__).joinpath("paper.toml").read_text("utf-8"))
_NO_PREVIEWS = _TABLE.pop("no_previews")


def quoted(settings: Settings, seats: int) -> tuple[Quoted, ...]:
    """None unless the agent was told no more than the paper's, and faced the same game."""
    opposed = seats == 1 or has_the_papers_opponents(settings.model_dump(mode="json"))
    if tells_more(settings) or settings.options or not opposed:
        return ()
    return tuple(
        Quoted(agent, mean, (round(mean - half, 3), round(mean + half, 3)))
        for agent, (mean, half) in _TABLE.get(settings.game, {}).items()
    )


def tells_more(settings: Settings) -> bool:
    """Whether this is one of the paper's games, with more of each move shown than it had."""
    return settings.facts == "full" and settings.game in _TABLE.keys() - _NO_PREVIEWS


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

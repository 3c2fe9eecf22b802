"""Turns a request to a LangGraph server into a config and a run folder.

Whatever names an address, a key, a model, a file or a budget comes from the server's own TOML file.
A request gives only the settings that are listed here, so a new setting is refused until it is.
"""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, SkipValidation, ValidationError, create_model

from ..envs.registry import game_names
from ..llm.names import NO_MODEL
from ..runtime.config.agents import COSPLAY, DEFAULTS, PLAIN
from ..runtime.config.layering import merged
from ..runtime.config.resolving import BASELINES
from ..runtime.config.settings import EvolveConfig, Settings
from ..traces.errors import InputError
from .config import EvalConfig

CONFIG_VARIABLE, RUNS_VARIABLE = "COSPLAY_SERVER_CONFIG", "COSPLAY_SERVER_RUNS"
# Apart from the command line's runs, whose models and budgets a request could otherwise resume.
DEFAULT_RUNS = "runs/server"

_ANY_VALUE = (
    *("facts", "guard", "style", "seed", "temperature", "rollout_temperature", "arm", "bank_per"),
    *("rounds", "episodes", "validation_episodes", "test_episodes", "practice"),
)
_RUN_NAME = Annotated[str, Field(pattern="^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]
_RESTRICTED: dict[str, Any] = {
    "game": str,
    "agent": Literal[COSPLAY, *DEFAULTS, *PLAIN],
    "model": Literal[NO_MODEL],
    "opponent": Literal[*BASELINES, "self"],
    "options": dict[str, bool | float],  # A game may take any text for a path.
    "from_run": _RUN_NAME,
}
_IN_THE_FILE = f"in the server's TOML file, which {CONFIG_VARIABLE} names."

S = TypeVar("S", bound=Settings)


def request_schema(kind: type[Settings]) -> type[BaseModel]:
    """What a request may give. It shows no defaults, which a form would send over the server's."""
    unset: Any = Field(default_factory=dict)
    allowed: dict[str, Any] = {
        key: (_RESTRICTED.get(key) or Annotated[field.rebuild_annotation(), SkipValidation], unset)
        for key, field in kind.model_fields.items()
        if key in (*_ANY_VALUE, *_RESTRICTED)
    }
    settings = create_model("Settings", __config__={"extra": "forbid"}, **allowed)
    return create_model("Request", settings=(settings, unset), out=_RUN_NAME)


def read_request(kind: type[S], settings: Any, out: str) -> tuple[S, Path]:
    """The server's settings with the request's laid over them, and the folder of the run."""
    try:
        request_schema(kind).model_validate({"settings": settings, "out": out}, strict=True)
    except ValidationError as error:
        problem = error.errors()[0]  # Its value is not repeated, since a URL may hold a key.
        raise InputError(
            f"The request does not fit the input schema at {'.'.join(map(str, problem['loc']))}: "
            f"{problem['msg']}. Name a run with up to 64 letters, digits, - and _, and set "
            f"whatever the schema does not allow {_IN_THE_FILE}"
        ) from None
    server = _server_settings(kind)
    games = [server["game"]] if "game" in server else game_names()
    if "game" in settings and settings["game"] not in games:
        raise InputError(f"A request may play {', '.join(games)}. Set another game {_IN_THE_FILE}")
    for key in settings.get("options", {}):
        if not isinstance(server.get("options", {}).get(key), int | float):
            raise InputError(
                "A request may change only an option that the server sets to a number or a "
                f"boolean. Set {key!r} under [options] {_IN_THE_FILE}"
            )
    runs = Path(os.environ.get(RUNS_VARIABLE) or DEFAULT_RUNS).expanduser()
    located = {"from_run": runs / settings["from_run"]} if "from_run" in settings else {}
    return kind.read(merged(server, {**settings, **located})), runs / out


def _server_settings(kind: type[Settings]) -> dict[str, Any]:
    """One file serves every graph, so each passes over the settings that are only another's."""
    # Always given, so that a resumed run cannot bring back a budget that the file no longer allows.
    budget = {key: kind.model_fields[key].default for key in ("budget_tokens", "budget_cost")}
    if not (file := os.environ.get(CONFIG_VARIABLE)):
        return budget
    try:
        table = tomllib.loads(Path(file).expanduser().read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The server cannot read {file} ({error}). Point {CONFIG_VARIABLE} at a TOML file."
        ) from None
    others = {*EvolveConfig.model_fields, *EvalConfig.model_fields} - kind.model_fields.keys()
    return budget | {key: value for key, value in table.items() if key not in others}

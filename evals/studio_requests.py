"""Turns a request to a LangGraph server into a config and a run folder.

Whatever names an address, a key, a model, a file or a budget comes from the server's own TOML file.
A request gives only the settings that are listed here, so a new setting is refused until it is.
"""

import os
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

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
_RUN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_IN_THE_FILE = f"in the server's TOML file, which {CONFIG_VARIABLE} names."

S = TypeVar("S", bound=Settings)


def requested_config(kind: type[S], settings: object) -> S:
    """The server's settings with the request's laid over them. Refuses any that it may not give."""
    if not isinstance(settings, Mapping):
        raise InputError('The request\'s settings are no object. Write them as {"rounds": 2}.')
    server, asked = _server_settings(kind), dict(settings)
    allowed_values = {
        "game": [server["game"]] if "game" in server else game_names(),
        "agent": [COSPLAY, *DEFAULTS, *PLAIN],
        "model": [NO_MODEL],
        "opponent": [*BASELINES, "self"],
    }
    for key, value in settings.items():
        if key in allowed_values:
            _require_among(key, value, allowed_values[key])
        elif key == "options":
            _check_options(value, server.get("options", {}))
        elif key == "from_run":
            asked[key] = run_folder(key, value)
        elif key not in _ANY_VALUE:
            allowed = ", ".join(sorted([*_ANY_VALUE, *allowed_values, "options", "from_run"]))
            raise InputError(
                f"A request may give only {allowed}. Leave out {key!r}, and set it {_IN_THE_FILE}"
            )
    return kind.read(merged(server, asked))


def run_folder(key: str, name: object) -> Path:
    """The folder of the run with this name, among the server's runs."""
    if not isinstance(name, str) or not _RUN_NAME.fullmatch(name):
        raise InputError(
            f"In a request, {key} is the name of a run in the folder that {RUNS_VARIABLE} names. "
            'Give up to 64 letters, digits, - and _, such as "first-try".'
        )
    return Path(os.environ.get(RUNS_VARIABLE) or DEFAULT_RUNS, name).expanduser()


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


def _require_among(key: str, value: object, allowed: Collection[str]) -> None:
    # The value is not repeated, since a URL may hold a key.
    if value not in allowed:
        raise InputError(
            f"In a request, {key} is one of: {', '.join(allowed)}. Set any other {_IN_THE_FILE}"
        )


def _check_options(asked: object, server: Mapping[str, Any]) -> None:
    """A game may take any text for a path, so only numbers and booleans can change."""
    if not isinstance(asked, Mapping):
        raise InputError('The request\'s options are no object. Write them as {"size": 4}.')
    for key, value in asked.items():
        if not (isinstance(value, int | float) and isinstance(server.get(key), int | float)):
            raise InputError(
                "A request may change only an option that the server sets to a number or a "
                f"boolean, and only to another. Set {key!r} under [options] {_IN_THE_FILE}"
            )

"""What a command is given: the environment, then a config file, then the flags, which win."""

import json
import math
import os
import tomllib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..evals import EvalConfig, EvolveConfig
from ..runtime.config.layering import FOREIGN, merged
from ..traces.errors import InputError
from ..traces.records import Facts
from ..traces.text import folded
from .flags import NAMES

PREFIX = "COSPLAY_"
MAX_BYTES, MAX_DEPTH, MAX_DOTS = 1_000_000, 16, 1000

# A command passes over the settings of the others, so that one file can serve them all.
SUITES = {"games", "suite", "suites"}
EVAL_ONLY = EvalConfig.model_fields.keys() - EvolveConfig.model_fields.keys() | SUITES
EVOLVE_ONLY = EvolveConfig.model_fields.keys() - EvalConfig.model_fields.keys()

_SETTING_OF = {flag: setting for setting, flag in NAMES.items()}
_FROM_ENVIRONMENT = (
    *("model", "base_url", "key_variable", "roles", "writer", "teacher", "opponent", "seats"),
    *("embedder", "embedder_base_url", "embedder_key_variable", "vllm"),
)


@dataclass(frozen=True, slots=True)
class Job:
    """What a command is told that is no setting of the run, and which settings were flags."""

    out: Path | None
    json: bool
    dry_run: bool
    flagged: Collection[str]


def gather(flags: Mapping[str, Any], ignore: Collection[str] = ()) -> tuple[dict[str, Any], Job]:
    tables = {
        "options": game_options(flags.get("options")),
        "roles": pairs_of("--role", flags.get("roles"), "MODEL"),
        "seats": pairs_of("--seat", flags.get("seats"), "MODEL"),
        "prices": prices_of(flags.get("prices")),
    }
    given = _normalised({k: v for k, v in {**flags, **tables}.items() if v not in (None, [], {})})
    file = given.pop("config", None)
    settings = merged(_normalised(_environment()), _read(Path(file)) if file else {}, given)
    out = settings.pop("out", None)
    switches = {name: _switch(name, settings.pop(name, False)) for name in ("json", "dry_run")}
    job = Job(Path(str(out)).expanduser() if out else None, flagged=given.keys(), **switches)
    return {key: value for key, value in settings.items() if key not in ignore}, job


def training_table(file: Path) -> dict[str, Any]:
    table = _read(file).get("training")
    if not isinstance(table, dict):
        raise InputError(f"{file} has no [training] table. Add one, or leave out --config.")
    return table


def game_options(pairs: Sequence[str] | None) -> Facts:
    """Read `KEY=VALUE` pairs. A value is a number or a boolean if it reads as one."""
    options: Facts = {}
    for key, text in pairs_of("--option", pairs, "VALUE").items():
        try:
            value = tomllib.loads(f"value = {text.lower()}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        plain = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        options[key] = value if plain else text
    return options


def _switch(name: str, value: object) -> bool:
    """Read a switch as the configs read theirs, so that "false" in quotes is false."""
    try:
        return TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise InputError(f"{name} is {value!r:.80}. Set it to true or false.") from None


def prices_of(pairs: Sequence[str] | None) -> dict[str, list[str]]:
    prices = pairs_of("--price", pairs, "IN,OUT")
    return {model: price.split(",") for model, price in prices.items()}


def pairs_of(flag: str, pairs: Sequence[str] | None, value: str) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise InputError(f"{flag} {pair} has no value. Write it as {pair}={value}.")
    return {key.strip(): text for key, text in (pair.split("=", 1) for pair in pairs or ())}


def _environment() -> dict[str, Any]:
    """Where models are, as in COSPLAY_MODEL or COSPLAY_ROLES__CURATOR__BASE_URL."""
    found: dict[str, Any] = {}
    for name, text in sorted(os.environ.items()):
        path = name.removeprefix(PREFIX).lower().split("__")
        if name.startswith(PREFIX) and text and path[0] in _FROM_ENVIRONMENT:
            table: Any = text
            for key in reversed(path):
                table = {key: table}
            found = merged(found, table, foreign=True)  # These are one layer, so none is dropped.
    return found


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} has over {MAX_BYTES:,} bytes. Name a file of settings.")
    # tomllib takes quadratic time over a dotted key.
    if any(line.count(b".") > MAX_DOTS for line in content.splitlines()):
        raise InputError(f"A line of {path} has over {MAX_DOTS:,} dots. Check its keys.")
    try:
        table = tomllib.loads(content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Check its brackets.") from None
    return _normalised(table)


def _normalised(table: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
    """Spell keys as the config classes do. Those of a game or a server stay as written."""
    if depth > MAX_DEPTH:
        raise InputError(f"The settings are nested over {MAX_DEPTH} deep. Check their dots.")
    settings: dict[str, Any] = {}
    for written, value in table.items():
        key = folded(written).replace("-", "_")
        key = _SETTING_OF.get(key, key)
        if key == "no_train":
            key, value = "train", not _switch(written, value)
        if key in settings:
            raise InputError(f"{written} is given twice, under two spellings. Remove one.")
        if key == "games" and isinstance(value, list):
            value = [_normalised(g, depth + 1) if isinstance(g, dict) else g for g in value]
        elif isinstance(value, dict) and key not in FOREIGN:
            value = _normalised(value, depth + 1)
        settings[key] = value
    return settings

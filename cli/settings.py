"""Merges the flags, a config file and the environment, which count in that order."""

import codecs
import math
import os
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..runtime.config.layering import merged, overridden
from ..traces.errors import InputError
from ..traces.records import Facts

PREFIX = "COSPLAY_"
MAX_BYTES, MAX_DEPTH = 1_000_000, 16
_MOST_DOTS = 1000

_FLAG_NAMES = {
    "from": "from_run",
    "option": "options",
    "role": "roles",
    "seat": "seats",
    "price": "prices",
}
_AS_WRITTEN = ("options", "prices", "extra_body")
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
    flagged: frozenset[str]


def gather(flags: Mapping[str, Any], ignore: Collection[str] = ()) -> tuple[dict[str, Any], Job]:
    given = {
        key: value
        for key, value in flags.items()
        if value is not None and value is not False and value != ()
    }
    given["options"] = game_options(flags.get("options"))
    given["roles"] = dict(_pairs("--role", flags.get("roles"), "MODEL"))
    given["seats"] = dict(_pairs("--seat", flags.get("seats"), "MODEL"))
    prices = _pairs("--price", flags.get("prices"), "IN,OUT")
    given["prices"] = {model: price.split(",") for model, price in prices}
    file = given.pop("config", None)
    layers = [
        reduce(merged, _environment(), dict[str, Any]()),
        _read(Path(file)) if file else {},
        given,
    ]
    settings = reduce(overridden, map(_normalised, layers), dict[str, Any]())
    out = settings.pop("out", None)
    job = Job(
        Path(str(out)).expanduser() if out else None,
        _switch("json", settings.pop("json", False)),
        _switch("dry_run", settings.pop("dry_run", False)),
        frozenset(key for key, value in _normalised(given).items() if value != {}),
    )
    return {key: value for key, value in settings.items() if key not in ignore}, job


def training_table(file: Path) -> dict[str, Any]:
    table = _normalised(_read(file)).get("training")
    if not isinstance(table, dict):
        raise InputError(f"{file} has no [training] table. Add one, or leave out --config.")
    return table


def game_options(pairs: Sequence[str] | None) -> Facts:
    """`KEY=VALUE` pairs. A value is a number or a boolean if it reads as one."""
    options: Facts = {}
    for key, text in _pairs("--option", pairs, "VALUE"):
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


def _pairs(flag: str, pairs: Sequence[str] | None, value: str) -> Iterator[tuple[str, str]]:
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"{flag} {pair} has no value. Write it as {pair}={value}.")
        yield key.strip(), text


def _environment() -> Iterator[dict[str, Any]]:
    """Where models are, as in COSPLAY_MODEL or COSPLAY_ROLES__CURATOR__BASE_URL."""
    for name, value in sorted(os.environ.items()):
        *tables, key = path = name.removeprefix(PREFIX).lower().split("__")
        if name.startswith(PREFIX) and value and path[0] in _FROM_ENVIRONMENT:
            yield reduce(
                lambda inner, table: {table: inner}, tables[::-1], dict[str, Any]({key: value})
            )


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path} has over {MAX_BYTES:,} bytes. Name a file of settings.")
        # tomllib takes quadratic time over a dotted key.
        if any(line.count(b".") > _MOST_DOTS for line in content.splitlines()):
            raise InputError(f"A line of {path} has over {_MOST_DOTS:,} dots. Check its keys.")
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(content.decode("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply. Check its brackets.") from None


def _normalised(table: Mapping[str, Any], depth: int = 0) -> dict[str, Any]:
    """Keys as the config classes spell them. Those of a game or a server stay as written."""
    if depth > MAX_DEPTH:
        raise InputError(f"The settings are nested over {MAX_DEPTH} deep. Check their dots.")
    settings: dict[str, Any] = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        key = _FLAG_NAMES.get(key, key)
        if key == "no_train":
            key, value = "train", not _switch(written, value)
        if key in settings:
            raise InputError(f"{written} is given twice, under two spellings. Remove one.")
        if key == "games" and isinstance(value, list):
            value = [_normalised(g, depth + 1) if isinstance(g, dict) else g for g in value]
        elif isinstance(value, dict) and key not in _AS_WRITTEN:
            value = _normalised(value, depth + 1)
        settings[key] = value
    return settings

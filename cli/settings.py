"""Merges a config file with the flags, which win."""

import codecs
import math
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..graphs.config import merged
from ..traces.errors import InputError
from ..traces.records import Facts

_FLAG_NAMES = {"from": "from_run", "option": "options"}


def gather(
    flags: Mapping[str, Any], ignore: Collection[str] = ()
) -> tuple[dict[str, Any], Path | None, bool]:
    """The settings, the run folder, and whether to print JSON."""
    given = {key: value for key, value in flags.items() if value is not None and value is not False}
    given["options"] = game_options(flags["options"])
    file = given.pop("config", None)
    settings = merged(_normalised(_read(Path(file))) if file else {}, _normalised(given))
    out, as_json = settings.pop("out", None), settings.pop("json", False)
    kept = {key: value for key, value in settings.items() if key not in ignore}
    return kept, Path(str(out)).expanduser() if out else None, bool(as_json)


def game_options(pairs: Sequence[str] | None) -> Facts:
    """`KEY=VALUE` pairs. A value is a number or a boolean if it reads as one."""
    options: Facts = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--option {pair} has no value. Write it as {pair}=VALUE.")
        try:
            value = tomllib.loads(f"value = {text.lower()}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        plain = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
        options[key.strip()] = value if plain else text
    return options


def _read(path: Path) -> dict[str, Any]:
    try:
        content = path.read_bytes()
        wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return tomllib.loads(content.decode("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check --config.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None


def _normalised(table: Mapping[str, Any]) -> dict[str, Any]:
    """Keys as the config classes spell them. A game's options are its own, and stay as written."""
    settings = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        key = _FLAG_NAMES.get(key, key)
        if key == "no_train" and isinstance(value, bool):
            key, value = "train", not value
        settings[key] = (
            _normalised(value) if isinstance(value, dict) and key != "options" else value
        )
    return settings

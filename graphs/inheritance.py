"""What a saved run passes on to a resumed run or an eval.

Never an address, the name of a key or a program: somebody else's run must not decide where your
key is sent, or what runs on your machine.
"""

import filecmp
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..traces.errors import InputError
from .agents import COSPLAY
from .config import Settings
from .presets import flattened

ADDRESSES = ("*base_url", "*key_variable")
MAY_CHANGE = (
    *(*ADDRESSES, "bank", "concurrency", "executor", "max_failures", "timeout"),
    *("vllm.*", "prices.*", "budget_*"),
)
"""Settings that say how much to do or where things are, and so cannot spoil a resumed run."""
_WITHHELD = (
    *(*ADDRESSES, "agent", "bank", "executor", "qdrant_url", "track"),
    *("vllm.python", "vllm.arguments"),
)
_LOCATED = re.compile(r"(hf:|vllm:)?((?:[A-Za-z]:)?[/\\].*[/\\]([^/\\]+?))(:\w+)?")


def is_same(was: object, now: object) -> bool:
    """Equal, or of one name elsewhere: a copy of a file, or anything that has left its place."""
    old, new = (_LOCATED.fullmatch(str(value)) for value in (was, now))
    if was == now or not old or not new:
        return was == now
    copied = all(Path(each[2]).is_file() for each in (old, new)) and filecmp.cmp(old[2], new[2])
    return old.group(1, 3, 4) == new.group(1, 3, 4) and (copied or not Path(old[2]).exists())


def matches(key: str, patterns: Iterable[str]) -> bool:
    return not key.startswith("options.") and any(fnmatchcase(key, each) for each in patterns)


def heritable(saved: Mapping[str, Any], within: str = "") -> dict[str, Any]:
    return {
        key: heritable(value, f"{within}{key}.") if isinstance(value, Mapping) else value
        for key, value in saved.items()
        if not matches(within + key, _WITHHELD)
    }


def require_addresses(saved: Mapping[str, Any], config: Settings, run: Path) -> None:
    """Without its URL or key, a model's name may mean another model."""
    if saved.get("agent", COSPLAY) != COSPLAY and "agent" not in config.model_fields_set:
        raise InputError(f"{run} used the agent {saved['agent']}. Pass --agent again.")
    given = flattened(config.given())
    for key, value in flattened(saved).items():
        if value and matches(key, ADDRESSES) and key not in given:
            flag = f"--{key.replace('_', '-')}" if key.endswith("_url") and "." not in key else key
            raise InputError(f"{run} used {key} = {value!r}. Pass {flag} again.")

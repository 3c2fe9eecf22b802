"""What a saved run passes on to a resumed run or an eval.

Never an address, the name of a key or a program: somebody else's run must not decide where your
key is sent, or what runs on your machine.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..traces.errors import InputError
from .agents import COSPLAY
from .config import Settings
from .presets import flattened

ADDRESSES = ("*base_url", "*key_variable")
MAY_CHANGE = (*ADDRESSES, "bank", "concurrency", "timeout", "vllm.*", "prices.*", "budget_*")
"""Settings that say how much to do or where things are, and so cannot spoil a resumed run."""
_WITHHELD = (*ADDRESSES, "agent", "bank", "qdrant_url", "vllm.python", "vllm.arguments")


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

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

from ...traces.errors import InputError
from .agents import COSPLAY
from .layering import flattened, merged
from .settings import Settings

ADDRESSES = ("*base_url", "*key_variable")
BODIES = ("*extra_body", "*extra_body.*")
"""Fields added to every request. They may hold a secret, or send the prompt elsewhere."""
_WITHHELD = (
    *(*ADDRESSES, *BODIES, "agent", "bank", "executor", "qdrant_url", "track"),
    *("vllm.python", "vllm.arguments", "max_failures"),
)
_BEFORE_THEY_WERE_SETTINGS = {"lean_prompts": False, "training": {"following_fade": 1.0}}
_FLAGS = {
    "base_url": "--base-url",
    "embedder_base_url": "--embedder-base-url",
    "roles.contract.base_url": "--writer MODEL@URL, or roles.contract.base_url,",
}
_LOCATED = re.compile(
    r"(?P<prefix>hf:|vllm:)?(?P<path>(?:[A-Za-z]:)?[/\\].*[/\\](?P<name>[^/\\]+?))(?P<factory>:\w+)?"
)


def is_same(was: object, now: object) -> bool:
    """Whether two settings are equal, or are paths of one name that was copied or moved."""
    old, new = (_LOCATED.fullmatch(str(value)) for value in (was, now))
    if was == now or not old or not new:
        return was == now
    there, here = Path(old["path"]), Path(new["path"])
    copied = there.is_file() and here.is_file() and filecmp.cmp(there, here)
    namesakes = all(old[part] == new[part] for part in ("prefix", "name", "factory"))
    return namesakes and (copied or not there.exists())


def matches(key: str, patterns: Iterable[str]) -> bool:
    return not key.startswith("options.") and any(fnmatchcase(key, each) for each in patterns)


def require_addresses(saved: Mapping[str, Any], config: Settings, run: Path) -> None:
    """Ask again for what is withheld. Without its URL or key, a name may mean another model."""
    if saved.get("agent", COSPLAY) != COSPLAY and "agent" not in config.model_fields_set:
        raise InputError(f"{run} used the agent {saved['agent']}. Pass --agent again.")
    for key, value in flattened(saved).items():
        table = "".join(key.partition("extra_body")[:2])
        if matches(key, BODIES) and value is not None and not _is_in(table, config.given()):
            raise InputError(f"{run} used {key}. Give {table} again.")
        if matches(table, ADDRESSES) and value and not _is_in(key, config.given()):
            raise InputError(f"{run} used {key} = {value!r}. Pass {_FLAGS.get(key, key)} again.")


def as_played(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A run's settings, with what it did in effect where a setting is newer than the run.

    Today's defaults would give its adapters other prompts and rewards than they were trained on.
    """
    return merged(_BEFORE_THEY_WERE_SETTINGS, saved) if saved else {}


def heritable(saved: Mapping[str, Any], within: str = "") -> dict[str, Any]:
    return {
        key: heritable(value, f"{within}{key}.") if isinstance(value, Mapping) else value
        for key, value in saved.items()
        if not matches(within + key, _WITHHELD)
    }


def _is_in(key: str, given: Mapping[str, Any]) -> bool:
    table, _, rest = key.partition(".")
    return table in given and (not rest or _is_in(rest, given[table] or {}))

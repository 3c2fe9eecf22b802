"""`run.json`: the settings that a folder was begun with, and to which it is held."""

from collections.abc import Collection
from itertools import zip_longest
from typing import Any

from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.secrets import is_withheld, withheld
from ..traces.storage import save
from .config.inheritance import BODIES, is_same, matches
from .config.layering import flattened
from .reports import Manifest, read_manifest
from .restarting import can_begin_again, clear, has_answered, names_model

_OPEN_TABLES = ("options", "roles", "seats", "opponent", "teacher", "extra_body")
_ROOM = ("max_prompt_tokens", "roles.*.max_prompt_tokens", "clip_prompts")


def record_manifest(folder: RunFolder, manifest: Manifest, may_change: Collection[str]) -> None:
    """Save the settings in a folder that the caller holds. `may_change` has patterns of keys."""
    if can_begin_again(folder) and changes(read_manifest(folder), manifest, may_change):
        clear(folder)
    elif folder.manifest.exists():
        check_manifest(folder, manifest, may_change)
    save(folder.manifest, manifest)


def check_manifest(folder: RunFolder, manifest: Manifest, may_change: Collection[str]) -> None:
    """Refuse a folder that was begun with other settings, which would spoil it."""
    old = read_manifest(folder)
    if old.command != manifest.command:
        raise InputError(f"{folder.path} was made by `{old.command}`. Name another folder.")
    for key, *values in changes(old, manifest, may_change):
        if all(names_model(key, v) for v in values) and not has_answered(folder, model=values[0]):
            continue  # A misspelt name may be corrected.
        was, now = withheld({key: values})[key]
        secret = matches(key, BODIES) or is_withheld(was) or is_withheld(now)
        change = f"another {key}" if secret else f"{key} = {was!r}, not {now!r}"
        raise InputError(
            f"{folder.path} was begun with {change}. "
            "Resume it with the same settings, or name another folder."
        )


def changes(
    old: Manifest, new: Manifest, may_change: Collection[str]
) -> list[tuple[str, Any, Any]]:
    """List each setting that differs and may not, with what it was and what it is."""
    found = []
    for games in zip_longest(old.games, new.games, fillvalue=dict[str, Any]()):
        before, after = map(flattened, games)
        # A setting that is newer than the run cannot have changed, but a new entry is a change.
        added = [key for key in after if key.partition(".")[0] in _OPEN_TABLES]
        for key in dict.fromkeys([*before, *added]):
            was, now = before.get(key), after.get(key)
            # More room is the remedy for a state that did not fit, unless prompts were clipped.
            roomier = matches(key, _ROOM) and isinstance(was, int) and (now or 0) > was
            if (roomier and not before.get("clip_prompts")) or matches(key, may_change):
                continue
            # An older run holds a secret itself, where today's settings hold its digest.
            if not is_same(was, now) and withheld({"secret": was}) != withheld({"secret": now}):
                found.append((key, was, now))
    return found

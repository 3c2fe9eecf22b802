"""`run.json`: the settings that a folder was begun with, and to which it is held."""

from collections.abc import Collection, Iterator
from itertools import zip_longest
from typing import Any

from ..llm.names import NO_MODEL
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.secrets import is_withheld, withheld
from ..traces.storage import save
from .config.inheritance import BODIES, is_same, matches
from .config.layering import flattened
from .config.models import RULES
from .reports import Manifest, read_manifest
from .restarting import clear, has_answered, is_blank

_OPEN_TABLES = ("options", "roles", "seats", "opponent", "teacher", "extra_body")


def check_manifest(folder: RunFolder, manifest: Manifest, may_change: Collection[str]) -> None:
    """Refuse a folder that was begun with other settings, which would spoil it."""
    if not folder.manifest.exists():
        return
    old = read_manifest(folder)
    if old.command != manifest.command:
        raise InputError(f"{folder.path} was made by `{old.command}`. Name another folder.")
    for key, was, now in changes(old, manifest, may_change):
        if (
            _names_model(key, was)
            and _names_model(key, now)
            and not has_answered(folder, model=was)
        ):
            continue
        secret = matches(key, BODIES) or any(_is_secret(key, value) for value in (was, now))
        change = f"another {key}" if secret else f"{key} = {was!r}, not {now!r}"
        raise InputError(
            f"{folder.path} was begun with {change}. "
            "Resume it with the same settings, or name another folder."
        )


def changes(
    old: Manifest, new: Manifest, may_change: Collection[str]
) -> Iterator[tuple[str, Any, Any]]:
    """Each setting that differs and may not, with what it was and what it is."""
    for was, now in zip_longest(old.games, new.games, fillvalue=dict[str, Any]()):
        before, after = flattened(was), flattened(now)
        # A setting that is newer than the run had its default then, but a new entry is a change.
        added = [key for key in after if key.partition(".")[0] in _OPEN_TABLES]
        for key in dict.fromkeys([*before, *added]):
            values = before.get(key), after.get(key)
            same = is_same(*values) or _one_secret(*values)
            if not (same or matches(key, may_change) or _makes_room(key, before, after)):
                yield key, *values


def _makes_room(key: str, before: dict[str, Any], after: dict[str, Any]) -> bool:
    """Whether this is a remedy for a state that did not fit, in a folder that clipped none."""
    remedy = key in ("max_prompt_tokens", "clip_prompts") and key in after
    return remedy and not before.get("clip_prompts") and after[key] > before[key]


def can_begin_again(folder: RunFolder) -> bool:
    """Whether a folder that was begun holds nothing that other settings could spoil."""
    if not folder.manifest.exists():
        return False
    games = read_manifest(folder).games
    settings = (setting for game in games for setting in flattened(game).items())
    return is_blank(folder, awaits_model=any(_names_model(*setting) for setting in settings))


def record_manifest(folder: RunFolder, manifest: Manifest, may_change: Collection[str]) -> None:
    """The caller holds the folder."""
    if can_begin_again(folder) and any(changes(read_manifest(folder), manifest, may_change)):
        clear(folder)
    else:
        check_manifest(folder, manifest, may_change)
    save(folder.manifest, manifest)


def _names_model(key: str, value: object) -> bool:
    named = isinstance(value, str) and value not in (NO_MODEL, *RULES)
    return named and matches(key, ("model", "*.model")) and not matches(key, BODIES)


def _is_secret(key: str, value: object) -> bool:
    table = {key.rpartition(".")[2]: value}
    return is_withheld(value) or withheld(table) != table


def _one_secret(was: object, now: object) -> bool:
    """Whether one is a secret's digest, and the other is that secret."""
    either = is_withheld(was) or is_withheld(now) or isinstance(was, list)
    return either and withheld({"secret": was}) == withheld({"secret": now})

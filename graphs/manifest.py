"""`run.json`: the settings that a folder was begun with, and to which it is held."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest
from typing import Annotated, Any, Literal

from pydantic import Field

from ..traces.errors import DamagedError, InputError
from ..traces.folder import RunFolder
from ..traces.storage import load, save
from .inheritance import BODIES, is_same, matches
from .layering import flattened

_OPEN_TABLES = ("options", "roles", "seats", "opponent", "teacher", "extra_body")


@dataclass(frozen=True, slots=True)
class Manifest:
    """The resolved settings of each game that the folder is about.

    `edition` is a digest of the game's file as an `evolve` last found it.
    """

    command: Literal["evolve", "eval", "ablate"]
    games: Annotated[list[dict[str, Any]], Field(min_length=1)]
    edition: str | None = None


def read_manifest(folder: RunFolder) -> Manifest:
    try:
        return load(folder.manifest, Manifest)
    except DamagedError:
        raise InputError(
            f"{folder.manifest} is damaged, or is another program's. "
            "Restore it from a copy, or name another folder."
        ) from None


def check_manifest(folder: RunFolder, manifest: Manifest, may_change: Collection[str]) -> None:
    """Refuse a folder that was begun with other settings, which would spoil it."""
    if not folder.manifest.exists():
        return
    old = read_manifest(folder)
    if old.command != manifest.command:
        raise InputError(f"{folder.path} was made by `{old.command}`. Name another folder.")
    for was, now in zip_longest(old.games, manifest.games, fillvalue=dict[str, Any]()):
        before, after = flattened(was), flattened(now)
        # A setting that is newer than the run had its default then, but a new entry is a change.
        added = [key for key in after if key.partition(".")[0] in _OPEN_TABLES]
        for key in dict.fromkeys([*before, *added]):
            if matches(key, may_change) or is_same(before.get(key), after.get(key)):
                continue
            change = f"{key} = {before.get(key)!r}, not {after.get(key)!r}"
            raise InputError(
                f"{folder.path} was begun with "
                f"{f'another {key}' if matches(key, BODIES) else change}. "
                "Resume it with the same settings, or name another folder."
            )


def record_manifest(folder: RunFolder, manifest: Manifest, may_change: Collection[str]) -> None:
    check_manifest(folder, manifest, may_change)
    save(folder.manifest, manifest)

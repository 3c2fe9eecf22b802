"""Reads a folder that may be a stranger's, or still being written. No read leads outside it."""

import os
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, AliasPath, BaseModel, Field, ValidationError

from ..envs.registry import short_name
from ..runtime.reports import Manifest, read_manifest
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.records import Episode
from ..traces.secrets import is_withheld, withheld
from ..traces.storage import explain, load

T = TypeVar("T")

_NAME_ONE = "Name a folder that `cosplay evolve`, `eval`, `ablate` or `mine` made."
_EPISODE_SUFFIX = ".json.gz"


def _public(options: dict[str, Any]) -> dict[str, Any]:
    """A game's options, with no secret, no address, and only the last part of a path."""
    shown = withheld(options)
    for name, value in shown.items():
        if is_withheld(value) or "://" in str(value):
            shown[name] = "(withheld)"
        elif isinstance(value, str) and re.match(r"[/~]|\.\.?[/\\]|[A-Za-z]:[/\\]", value):
            shown[name] = PureWindowsPath(value).name
    return shown


class ShownSettings(BaseModel):
    """The only settings that reach the page, since others can name private files and servers.

    A task that is no game has little more than its name, as `game`.
    """

    game: Annotated[str, AfterValidator(short_name)]
    agent: Annotated[str, AfterValidator(short_name)] | None = None
    model: str | None = None
    writer: str | None = Field(None, validation_alias=AliasPath("roles", "contract", "model"))
    guard: str | None = None
    facts: str | None = None
    options: Annotated[dict[str, Any], AfterValidator(_public)] = {}
    rounds: int | None = None
    arm: tuple[str, ...] = ()
    confidence: float | None = Field(None, validation_alias=AliasPath("mining", "confidence"))


class Folder:
    def __init__(self, path: Path) -> None:
        self.path, self.layout, self._root = path, RunFolder(path), path.resolve()
        self.name = self._root.name
        self._read: dict[tuple[Path, Hashable], tuple[tuple[int, int], Any]] = {}
        if not path.is_dir():
            raise InputError(
                f"{path} {'is a file' if path.exists() else 'does not exist'}. {_NAME_ONE}"
            )
        if not self.layout.manifest.exists():
            raise InputError(self._not_a_run())

    @property
    def manifest(self) -> Manifest:
        self.checked(self.layout.manifest)
        return read_manifest(self.layout)

    @property
    def settings(self) -> list[ShownSettings]:
        try:
            return list(map(ShownSettings.model_validate, self.manifest.games))
        except ValidationError as error:
            raise InputError(f"{self.layout.manifest}: {explain(error)}") from None

    def holds(self, path: Path) -> bool:
        """Whether the path is inside, once every link is followed."""
        return Path(os.path.realpath(path)).is_relative_to(self._root)

    def checked(self, path: Path) -> Path:
        if not self.holds(path):
            raise InputError(f"{path} leads outside {self.path}. Put the file itself there.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file. Restore it from a copy.")
        return path

    def read(self, path: Path, kind: type[T]) -> T:
        return self.cached(path, partial(load, kind=kind))

    def cached(self, path: Path, read: Callable[[Path], T], purpose: Hashable = None) -> T:
        """A file is read again only once it has changed, since an open page keeps asking.

        Each other way of reading the same file needs its own `purpose`.
        """
        if not self.checked(path).exists():
            return read(path)
        status = path.stat()
        key, stamp = (path, purpose), (status.st_mtime_ns, status.st_size)
        if key not in self._read or self._read[key][0] != stamp:
            self._read[key] = stamp, read(path)
        record: T = self._read[key][1]
        return record

    def seeds(self) -> dict[str, list[int]]:
        """The saved episodes by batch, found without opening one."""
        batches = (batch for batch in self.path.glob("episodes/*/") if self.holds(batch))
        found = {batch.name: _seeds_in(batch) for batch in sorted(batches)}
        return {batch: seeds for batch, seeds in found.items() if seeds}

    def episode(self, batch: str, seed: int) -> Episode:
        path = self.checked(self.layout.episode(batch, seed))
        if not path.exists():
            raise InputError(
                f"{self.path} has no episode {batch}/{seed}. Name one as it is under episodes/."
            )
        episode = load(path, Episode)
        if any(not 0 <= step.choice.move < len(step.view.moves) for step in episode.steps):
            raise InputError(f"{path} has a move that was not on offer. Restore it from a copy.")
        return episode

    def _not_a_run(self) -> str:
        if not any(self.path.iterdir()):
            return f"{self.path} is empty. If a run is starting there, wait a moment. {_NAME_ONE}"
        if inner := sorted(manifest.parent for manifest in self.path.glob("*/run.json")):
            return f"{self.path} is not a run, but holds some. Name one, such as {inner[-1]}"
        if outer := [parent for parent in self._root.parents if (parent / "run.json").is_file()]:
            return f"{self.path} is inside a run. Name the run itself: {outer[0]}"
        if any((self.path / part).is_dir() for part in ("episodes", "banks", "rounds")):
            return f"{self.path} is part of a run, but has no run.json. Copy the whole folder."
        return f"{self.path} is not a run: it has no run.json. {_NAME_ONE}"


@dataclass(frozen=True, slots=True)
class Address:
    """An episode of one of the folders on view."""

    run: int
    batch: str
    seed: int

    def __str__(self) -> str:
        return f"{self.run}/{self.batch}/{self.seed}"


def _seeds_in(batch: Path) -> list[int]:
    stems = (path.name.removesuffix(_EPISODE_SUFFIX) for path in batch.glob(f"*{_EPISODE_SUFFIX}"))
    return sorted(int(stem) for stem in stems if stem.isascii() and stem.isdigit())

"""Where a run keeps each thing. docs/formats.md describes the files."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Literal, Self

from filelock import FileLock, Timeout

from .errors import InputError
from .records import Role
from .seeds import derive

ROLE_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


@dataclass(frozen=True, slots=True)
class RunFolder:
    path: Path

    @classmethod
    def fresh(cls, name: str) -> Self:
        """A new folder under `runs/`."""
        name = re.sub(r"[^\w-]+", "-", name).strip("-")  # A game may be called `ALE/Pong-v5`.
        stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
        for attempt in count(1):
            path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            try:
                path.mkdir(parents=True)
            except (FileExistsError, NotADirectoryError):
                if not path.parent.is_dir():
                    raise InputError("./runs is a file. Name a folder with --out.") from None
            else:
                break
        return cls(path)

    @property
    def manifest(self) -> Path:
        return self.path / "run.json"

    @property
    def results(self) -> Path:
        return self.path / "results.json"

    @property
    def usage(self) -> Path:
        return self.path / "usage.json"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.sqlite"

    @property
    def qdrant(self) -> Path:
        return self.path / "qdrant"

    def episode(self, batch: str, seed: int) -> Path:
        return self.path / "episodes" / batch / f"{seed}.json.gz"

    def memory(self, game: str) -> Path:
        return self.path / "memory" / f"{derive(game):08x}.json"

    def bank(self, version: int) -> Path:
        return self.path / "banks" / f"{version:03}.json"

    def groups(self, role: Role, round: int) -> Path:
        return self.path / "groups" / f"{_safe(role)}-{round:03}.json.gz"

    def lessons(self, role: Role, round: int) -> Path:
        return self.path / "lessons" / f"{_safe(role)}-{round:03}.json.gz"

    def adapter(self, role: Role, version: int) -> Path:
        return self.path / "adapters" / f"{_safe(role)}-{version:03}"

    def adapters(self, versions: Mapping[Role, int]) -> dict[Role, Path]:
        return {role: self.adapter(role, version) for role, version in versions.items()}

    def report(
        self, round: int, part: Literal["plan", "bank", "orders", "training", "round"]
    ) -> Path:
        return self.path / "rounds" / f"{round:03}" / f"{part}.json"

    def journal(self, round: int) -> Path:
        return self.report(round, "round").with_name("journal.jsonl")

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder for this process. Refuses one that is in use or holds other files."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. Name a folder with --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        visible = (entry for entry in self.path.iterdir() if not entry.name.startswith("."))
        if not self.manifest.exists() and any(visible):
            raise InputError(f"{self.path} holds other files. Name a new or empty folder.")
        with locked(self.path / ".lock", f"Another process is using {self.path}."):
            yield


def validation_batch(round: int) -> str:
    return f"{round:03}-validate"


def journal_beside(episode: Path) -> Path:
    return episode.with_suffix("").with_suffix(".jsonl")


def _safe(role: Role) -> str:
    """A run may be a stranger's, and no role of it may lead outside its folder."""
    if not ROLE_NAME.fullmatch(role):
        raise InputError(f"{role!r} cannot name a role. Use lowercase letters, digits and _.")
    return role


@contextmanager
def locked(path: Path, complaint: str) -> Iterator[None]:
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{complaint} Wait for it, or name another folder.") from None
    try:
        yield
    finally:
        lock.release()

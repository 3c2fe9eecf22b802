"""The library's file: every change that was ever made, and what served tasks were given and scored.

It is SQLite, so any number of processes read while one writes, and a kill leaves no change half
made.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import RLock
from typing import Any, Literal, TypeAlias

from ...traces.errors import CosplayError, DamagedError, InputError

FORMAT = 1
WAIT = 10
"""The seconds to wait for another process that writes."""

Slot: TypeAlias = Literal["live", "trial", "sensor"]

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS changes (
    number INTEGER PRIMARY KEY, scope TEXT, version INTEGER, name TEXT, slot TEXT, rank REAL,
    body TEXT, reason TEXT, time TEXT DEFAULT CURRENT_TIMESTAMP
);
CREATE INDEX IF NOT EXISTS changes_of_scope ON changes (scope, number);
CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB);
CREATE TABLE IF NOT EXISTS tasks (
    number INTEGER PRIMARY KEY AUTOINCREMENT, scope TEXT, name TEXT, score REAL, feedback TEXT,
    messages BLOB, is_read INTEGER DEFAULT 0, explores INTEGER,
    time TEXT DEFAULT CURRENT_TIMESTAMP, UNIQUE (scope, name)
);
CREATE TABLE IF NOT EXISTS uses (
    task INTEGER REFERENCES tasks ON DELETE CASCADE, change INTEGER, given INTEGER, drawn INTEGER,
    PRIMARY KEY (task, change)
);
CREATE INDEX IF NOT EXISTS uses_of_change ON uses (change, drawn, task);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True, slots=True)
class Row:
    """What one change put in a name's slot: a skill or a sensor as JSON, or None to empty it.

    A lower `rank` is a higher priority. The changes that were made together share a `version`.
    """

    name: str
    slot: Slot
    rank: float
    body: str | None
    reason: str
    number: int = 0
    version: int = 0
    time: str = ""


class Record:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, RLock()
        with self._using():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = sqlite3.connect(path, WAIT, isolation_level=None, check_same_thread=False)
            if (found := self.one("PRAGMA user_version")) > FORMAT:
                raise InputError(
                    f"{path} has format {found} and this cosplay reads {FORMAT}. Upgrade cosplay."
                )
            if not found:
                self.all("PRAGMA journal_mode = WAL")
                self._file.executescript(_TABLES)
            self._file.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;")

    def all(self, query: str, *values: object) -> list[Any]:
        with self._using():
            return self._file.execute(query, values).fetchall()

    def one(self, query: str, *values: object) -> Any:
        """The first value of the first row, or None."""
        return next((row[0] for row in self.all(query, *values)), None)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All that is written meanwhile is kept, or none of it. No other process writes."""
        with self._using(), self._file:
            self._file.execute("BEGIN IMMEDIATE")
            yield

    def rows(self, scope: str, after: int = 0) -> list[Row]:
        """The scope's changes since the one of that number, oldest first."""
        query = """SELECT name, slot, rank, body, reason, number, version, time FROM changes
                   WHERE scope = ? AND number > ? ORDER BY number"""
        return [Row(*row) for row in self.all(query, scope, after)]

    def version(self, scope: str) -> int:
        query = "SELECT version FROM changes WHERE scope = ? ORDER BY number DESC LIMIT 1"
        return self.one(query, scope) or 0

    def append(self, scope: str, rows: Sequence[Row]) -> None:
        """Make these changes the scope's next version. Call it while `writing`."""
        version = self.version(scope) + 1
        self._file.executemany(
            "INSERT INTO changes (scope, version, name, slot, rank, body, reason) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(scope, version, row.name, row.slot, row.rank, row.body, row.reason) for row in rows],
        )

    def close(self) -> None:
        self._file.close()

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.OperationalError, OSError) as error:
            raise CosplayError(
                f"Cannot use {self.path}: {error}. Check the disk's space and permissions."
            ) from error
        except sqlite3.DatabaseError as error:
            raise DamagedError(
                f"{self.path} is unreadable ({error}). Restore it from a copy."
            ) from error

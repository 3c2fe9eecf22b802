"""Results of work that is not finished yet, so that a resumed run need not pay for them again.

Each result is a line, which any process may append. A line that was torn is passed over.
"""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

from .errors import DamagedError
from .storage import decoded, encoded, write_whole, writing

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Entry:
    """The place for one result."""

    path: Path
    key: bytes

    def write(self, record: T, kind: type[T]) -> None:
        with writing(self.path), self.path.open("ab") as file:
            file.write(b"%b %b" % (self.key, encoded(record, kind)))


class Journal:
    def __init__(self, path: Path) -> None:
        self._path, self._earlier = path, dict[bytes, deque[bytes]]()
        if not path.is_file() or path.is_symlink():
            with writing(path):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.unlink(missing_ok=True)
            return
        *whole, torn = path.read_bytes().split(b"\n")
        if torn:
            write_whole(path, b"".join(line + b"\n" for line in whole))
        for key, _, record in (line.partition(b" ") for line in whole):
            self._earlier.setdefault(key, deque()).append(record)

    def entry(self, *question: object) -> Entry:
        """The question must have the same `repr` in every process."""
        digest = blake2b(repr(question).encode(), digest_size=16)
        return Entry(self._path, digest.hexdigest().encode())

    def recall(self, entry: Entry, kind: type[T]) -> T | None:
        """What was written there before this journal was opened. Each result serves once."""
        while records := self._earlier.get(entry.key):
            with suppress(DamagedError):
                return decoded(records.popleft(), kind, self._path)
        return None

"""Stored records. A file is whole or absent, is plain JSON, and names its format version."""

import gzip
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from .errors import DamagedError, InputError, RunStoppedError

RUN_FORMAT = 2
"""Of a run's files. The records read format 1 too: see `Trial` and `Exploration`."""
FORMAT = 1
"""Of what `--json` prints, and of results.csv."""
MAX_BYTES = 2**30
_CHUNK = 2**20

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def save(path: Path, record: T, kind: type[T] | None = None, *, synced: bool = True) -> None:
    """Write a record, compressed if the name ends in `.gz`. Containers must name their `kind`."""
    if path.suffix == ".gz":
        write_whole(path, gzip.compress(encoded(record, kind), compresslevel=3, mtime=0), synced)
    else:
        write_whole(path, encoded(record, kind, indent=2), synced)


def load(path: Path, kind: type[T]) -> T:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = b"".join(_chunks(file.read, path))
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Restore it, or start a new run.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise _damaged(path, error) from None
    return decoded(content, kind, path)


def encoded(record: T, kind: type[T] | None = None, indent: int | None = None) -> bytes:
    body = _adapter(kind or type(record)).dump_json(record, indent=indent)
    return b'{"format": %d, "data": %b}\n' % (RUN_FORMAT, body)


def decoded(content: bytes, kind: type[T], path: Path) -> T:
    try:
        stored = json.loads(content)
        version, data = stored["format"], stored["data"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise _damaged(path, error) from None
    if isinstance(version, int) and version > RUN_FORMAT:
        raise InputError(
            f"{path} has format {version!r:.40} and this cosplay reads {RUN_FORMAT}. "
            "Upgrade cosplay."
        )
    if version not in range(1, RUN_FORMAT + 1):
        raise _damaged(path, f"there is no format {version!r:.40}")
    try:
        record: T = _adapter(kind).validate_python(data)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
    return record


def write_whole(path: Path, content: bytes, synced: bool = True) -> None:
    """Replace the file in one step. A link of that name is replaced too, and never followed.

    Unless it is `synced`, a power cut may still tear it.
    """
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content)
                if synced:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full disk is no fault of the episode that meets it, so it stops the run."""
    try:
        yield
    except OSError as error:
        raise unwritable(path, error.strerror or error) from None


def unwritable(path: Path | str, cause: object) -> RunStoppedError:
    return RunStoppedError(f"Cannot write {path}: {cause}. Check the disk's space and permissions.")


def _chunks(read: Callable[[int], bytes], path: Path) -> Iterator[bytes]:
    """A small compressed file can hold a huge one."""
    for _ in range(MAX_BYTES // _CHUNK + 1):
        if not (chunk := read(_CHUNK)):
            return
        yield chunk
    raise InputError(f"{path} holds over {MAX_BYTES:,} bytes, which no record does. Remove it.")


def _damaged(path: Path, error: object) -> DamagedError:
    return DamagedError(f"{path} is unreadable ({error}). Restore it from a copy.")


def explain(error: ValidationError) -> str:
    """The first of pydantic's complaints, as one line that names the field."""
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return f"{field}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["type"] == "missing":
        return f"{field} is missing. Add it."
    return f"{field or 'the content'} is {problem['input']!r:.80}. {problem['msg']}."

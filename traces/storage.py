"""Stored records. A file is whole or absent, is plain JSON, and names its format version."""

import gzip
import json
import os
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from .errors import InputError

FORMAT = 1

T = TypeVar("T")

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def save(path: Path, record: T, kind: type[T] | None = None) -> None:
    """Write a record, compressed if the name ends in `.gz`. Containers must name their `kind`."""
    compressed = path.suffix == ".gz"
    body = _adapter(kind or type(record)).dump_json(record, indent=None if compressed else 2)
    content = b'{"format": %d, "data": %b}\n' % (FORMAT, body)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    draft.write_bytes(gzip.compress(content, compresslevel=3, mtime=0) if compressed else content)
    draft.replace(path)


def load(path: Path, kind: type[T]) -> T:
    try:
        content = path.read_bytes()
        stored = json.loads(gzip.decompress(content) if path.suffix == ".gz" else content)
        version, data = stored["format"], stored["data"]
    except FileNotFoundError:
        raise InputError(f"{path} is missing. Restore it, or start a new run.") from None
    except (OSError, EOFError, ValueError, KeyError, TypeError, zlib.error) as error:
        raise InputError(f"{path} is unreadable ({error}). Restore it from a copy.") from None
    if version != FORMAT:
        raise InputError(
            f"{path} has format {version!r} and this cosplay reads {FORMAT}. Upgrade cosplay."
        )
    try:
        record: T = _adapter(kind).validate_python(data)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
    return record


def explain(error: ValidationError) -> str:
    """The first of pydantic's complaints, as one line that names the field."""
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return f"{field}: {problem['ctx']['error']}".removeprefix(": ")
    if problem["type"] == "missing":
        return f"{field} is missing. Add it."
    return f"{field or 'the content'} is {problem['input']!r:.80}. {problem['msg']}."

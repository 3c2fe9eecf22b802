"""Loads a game or an agent that a user names as `FILE.py:FACTORY`, and tells its edits apart."""

import importlib.util
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ..traces.errors import InputError, described, unknown
from ..traces.records import Facts
from .sources import USER_MODULE, Sources, digest, digest_of, import_path, sources_of

ENTRY_POINT_GROUP = "cosplay.games"

_STARTED = time.time()


def edition(name: str, *, with_data: bool = True) -> str | None:
    """Digest the file that a name points into, with the user's modules and data that it uses."""
    if not file_of(name):
        return None
    found = replace(sources_of_file(name), packages={}, variables={})
    parts = sorted((found if with_data else replace(found, data=[])).digests().items())
    return digest(own_edition(name), parts)[:16] if parts else own_edition(name)


def own_edition(name: str) -> str | None:
    """Digest only the file that a name points into. Other names have no edition."""
    return digest_of(file)[:16] if (file := file_of(name)) else None


def sources_of_file(name: str, options: Facts | None = None) -> Sources:
    """What a game or an agent is made of, apart from its own file."""
    file, values = file_of(name), (options or {}).items()
    if file:
        return sources_of(file.parent, file.read_bytes(), values=values)
    plug_ins = entry_points(group=ENTRY_POINT_GROUP, name=name)
    return sources_of(Path.cwd(), *(f"import {each.module}" for each in plug_ins), values=values)


def file_of(name: str) -> Path | None:
    file = Path(name.rpartition(":")[0])
    return file if file.is_file() else None


def forget_edited(found: Sources) -> None:
    """Have Python import the user's modules anew, if it may hold older ones.

    It may after an edit in a notebook, and when another game had a module of the same name.
    """
    loaded = [name for name in sys.modules if name.partition(".")[0] in found.modules]
    held = {Path(file) for name in loaded if (file := getattr(sys.modules[name], "__file__", ""))}
    stale = not held <= {*found.code}
    for path in found.code:
        changed = max(path.stat().st_mtime, path.stat().st_ctime)
        stale |= path in held and changed > _STARTED
        with suppress(OSError):  # Cached bytecode can miss an edit made within a second.
            if (cached := Path(importlib.util.cache_from_source(path))).stat().st_mtime <= changed:
                cached.unlink()
    for name in loaded if stale else ():
        del sys.modules[name]


def from_file(path: Path, attribute: str) -> Callable[..., Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path before the colon.")
    module_name = f"{USER_MODULE}{sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(module_name, path)
    assert spec  # Always so for a path that ends in .py.
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    sys.path[:] = import_path(path.parent)
    forget_edited(sources_of(path.parent, path.read_bytes()))
    try:
        # Not through the loader, whose cached bytecode can miss an edit made within a second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        fix = "Install what it needs" if isinstance(error, ImportError) else "Fix that line"
        raise InputError(f"{path} failed to import: {described(error)}. {fix}.") from error
    factory: Callable[..., Any] | None = getattr(module, attribute, None)
    if not callable(factory):
        defined = [
            name
            for name, value in vars(module).items()
            if getattr(value, "__module__", None) == module_name and callable(value)
        ]
        if not defined:
            raise InputError(f"{path} defines no function or class. Add `def {attribute}():`.")
        raise unknown(f"factory in {path.name},", attribute, defined)
    return factory

"""Loads a game or an agent that a user names as `FILE.py:FACTORY`, and tells its edits apart."""

import importlib.util
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..traces.errors import InputError, described, unknown
from .sources import USER_MODULE, digest, digest_of, import_path, sources_of

_STARTED = time.time()


def edition(name: str, *, with_data: bool = True) -> str | None:
    """A digest of the file that a name points into, with the user's modules and data that it uses.

    That of a file that uses none is its `own_edition`.
    """
    if (file := file_of(name)) is None:
        return None
    found = sources_of(file.read_bytes(), file.parent)
    others = {*found.modules.items(), *(found.data.items() if with_data else ())}
    digests = sorted((part, digest_of(path)) for part, path in others if path != file)
    return digest(own_edition(name), digests)[:16] if digests else own_edition(name)


def own_edition(name: str) -> str | None:
    """A digest of that file alone."""
    return digest_of(file)[:16] if (file := file_of(name)) else None


def file_of(name: str) -> Path | None:
    file = Path(name.rpartition(":")[0])
    return file if file.is_file() else None


def forget_edited(code: str | bytes, home: Path) -> None:
    """Have Python import the user's modules of this code anew, if it may hold older ones.

    It may after an edit in a notebook, and when another game had a module of the same name.
    """
    modules, stale = sources_of(code, home).modules, False
    for name, path in modules.items():
        changed = max(path.stat().st_mtime, path.stat().st_ctime)
        if loaded := sys.modules.get(name):
            stale |= changed > _STARTED or getattr(loaded, "__file__", None) != str(path)
        with suppress(OSError):  # Cached bytecode can miss an edit made within a second.
            if (cached := Path(importlib.util.cache_from_source(path))).stat().st_mtime <= changed:
                cached.unlink()
    packages = {name.partition(".")[0] for name in modules if stale}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]


def from_file(path: Path, attribute: str) -> Callable[..., Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path before the colon.")
    module_name = f"{USER_MODULE}{sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(module_name, path)
    assert spec  # Always so for a path that ends in .py.
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    sys.path[:] = import_path(path.parent)
    forget_edited(path.read_bytes(), path.parent)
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

"""Loads a game or an agent that a user names as `FILE.py:FACTORY`, and tells its edits apart."""

import importlib.util
import sys
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..traces.errors import InputError, described, unknown


def edition(name: str) -> str | None:
    """A digest of the file that a name points into, which changes when its author edits it."""
    file = Path(name.rpartition(":")[0])
    return sha256(file.read_bytes()).hexdigest()[:16] if file.is_file() else None


def from_file(path: Path, attribute: str) -> Callable[..., Any]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path before the colon.")
    module_name = f"cosplay_user_{sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(module_name, path)
    assert spec  # Always so for a path that ends in .py.
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:  # For the modules beside it. Last, so it hides none.
        sys.path.append(str(path.parent))
    try:
        # Not through the loader, whose cached bytecode can miss an edit made within a second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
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

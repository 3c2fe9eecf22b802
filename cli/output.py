"""Standard output has the result and nothing else: as JSON, or for a person to read."""

import ctypes
import json
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .watch import Watch

_OUT, _ERROR = 1, 2


def print_result(record: Any, as_json: bool, remarks: Iterable[str] = ()) -> None:
    """Print a record. The `remarks` follow it, unless it is printed as JSON."""
    from pydantic import TypeAdapter
    from rich.console import Console, Group

    from ..traces.storage import FORMAT
    from . import tables  # noqa: F401 (it registers how each record is rendered)
    from .display import render, text

    if as_json:
        fields = json.loads(TypeAdapter(type(record)).dump_json(record))
        print(json.dumps({"format": FORMAT} | fields, separators=(",", ":")))
    else:
        page = Group(render(record), *map(text, remarks))
        Console(width=None if sys.stdout.isatty() else 120).print(page)


@contextmanager
def watching() -> Iterator["Watch"]:
    """Show a job's progress, and anything that a game or a library prints, on standard error."""
    with chatter_to_stderr():
        from .watch import Watch

        with Watch() as watch:
            yield watch


@contextmanager
def chatter_to_stderr() -> Iterator[None]:
    """Covers native code too, such as an emulator's banner, which bypasses `sys.stdout`."""
    original = os.dup(_OUT)
    os.dup2(_ERROR, _OUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        if os.name == "posix":  # C buffers what it prints, and would let it out at exit.
            ctypes.CDLL(None).fflush(None)
        os.dup2(original, _OUT)
        os.close(original)

"""Keeps standard output for the result, whatever a game or a library prints meanwhile."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

_OUT, _ERROR = 1, 2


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

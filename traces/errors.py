"""The errors that cosplay raises on purpose. Each message names the cause and ends with the fix."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from traceback import walk_tb
from typing import Any

from .records import Usage
from .secrets import redacted
from .text import folded


class CosplayError(Exception):
    """Something failed that the user can act on. Commands print it and exit with status 1."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle without calling `__init__`, whose parameters differ among the subclasses."""
        return _rebuilt, (type(self), self.args), vars(self)


def _rebuilt(kind: type[CosplayError], args: tuple[Any, ...]) -> CosplayError:
    error = kind.__new__(kind)
    error.args = args
    return error


class InputError(CosplayError, ValueError):
    """A flag, file, game or model that the user gave is wrong. Commands exit with status 2."""


class NotInstalledError(InputError):
    """Something optional is needed, and is not on this machine."""


class RunStoppedError(CosplayError):
    """No episode can go on, through no fault of its own. The run stops, and can be resumed."""


class BudgetSpentError(RunStoppedError):
    """Nothing more fits the budget. `usage` is what has been spent."""

    usage: tuple[Usage, ...]

    def __init__(self, message: str, usage: tuple[Usage, ...]) -> None:
        super().__init__(message)
        self.usage = usage


class DamagedError(InputError):
    """A stored file is torn, or is not one of ours."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a suggestion."""
    names = list(known)
    spellings = {folded(each): each for each in names}
    nearest = get_close_matches(folded(name), spellings, n=1)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def missing_extra(feature: str, extra: str, terms: str = "") -> InputError:
    """The error for a feature whose optional dependencies, under any `terms`, are not installed."""
    return NotInstalledError(
        f"{feature} needs the `{extra}` extra{terms and f', {terms}'}. "
        f"Install 'cosplay-agents[{extra}]' from where you got cosplay. "
        f"In a checkout, that is: pip install '.[{extra}]'"
    )


def described(error: BaseException) -> str:
    """One line, without secrets. A surprise also gets its place, in the user's code if any."""
    line = redacted(f"{type(error).__name__}: {error}")
    frames = list(walk_tb(error.__traceback__))
    if isinstance(error, CosplayError) or not frames:
        return line
    own = [
        (frame, number)
        for frame, number in frames
        if not frame.f_globals.get("__name__", "").startswith("cosplay.")
        and not frame.f_code.co_filename.startswith(("<", sys.prefix, sys.base_prefix))
    ]
    frame, number = (own or frames)[-1]
    return f"{line} ({Path(frame.f_code.co_filename).name}, line {number})"

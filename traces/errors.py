"""The errors that cosplay raises on purpose. Each message names the cause and ends with the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class CosplayError(Exception):
    """Something failed that the user can act on. Commands print it and exit with status 1."""


class InputError(CosplayError, ValueError):
    """A flag, file, game or model that the user gave is wrong. Commands exit with status 2."""


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a suggestion."""
    names = list(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(names)}.")


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional dependencies are not installed."""
    return InputError(
        f"{feature} needs the `{extra}` extra. "
        f"Install it from the cosplay checkout with: pip install '.[{extra}]'"
    )

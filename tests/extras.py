"""Marks the tests that a core install skips."""

from importlib.metadata import packages_distributions, requires
from importlib.util import find_spec

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

MODULES = {"train": "trl", "mario": "cynes", "diplomacy": "diplomacy"}
MODULES |= {"textworld": "textworld", "babyai": "minigrid", "crafter": "crafter"}


def needs(*extras):
    missing = [extra for extra in extras if find_spec(MODULES[extra]) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs the extras {missing}")


GAMES_BUT_MARIO = ["2048", "tetris", "candy-crush", "avalon"]
GAMES_BUT_MARIO += [pytest.param("diplomacy", marks=needs("diplomacy"))]


def beyond_core():
    """The top-level modules that are installed here, and that a core install would lack."""
    core, due = set(), [("cosplay-agents", "")]
    while due:
        core.add(wanted := due.pop())
        for each in map(Requirement, requires(wanted[0]) or ()):
            if not each.marker or each.marker.evaluate({"extra": wanted[1]}):
                due += {(canonicalize_name(each.name), e) for e in ("", *each.extras)} - core
    return {
        module
        for module, owners in packages_distributions().items()
        if not any((canonicalize_name(owner), "") in core for owner in owners)
    }

"""Named lists of games to evaluate on: those in suites.toml, and a user's own."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from ..envs.table import first_table
from ..runtime.config.layering import overridden
from ..traces.errors import InputError, NotInstalledError, unknown
from .config import EvalConfig

BUILT_IN: dict[str, Any] = tomllib.loads(
    files(__package__).joinpath("suites.toml").read_text("utf-8")
)


@dataclass(frozen=True, slots=True)
class Suite:
    """A config for each game that can be played here, and why any other cannot."""

    configs: tuple[EvalConfig, ...]
    skipped: dict[str, str]


def suite(definition: str | Mapping[str, Any], **settings: Any) -> Suite:
    """`paper`, `quick`, or a table of `games` and settings. The `settings` given here win."""
    if isinstance(definition, str):
        if definition not in BUILT_IN:
            raise unknown("suite", definition, BUILT_IN)
        definition = dict(BUILT_IN[definition])
    shared = dict(definition)
    games = shared.pop("games", None)
    if not isinstance(games, list | tuple) or not games:
        raise InputError('The suite lists no games. Give it some, as in games = ["NAME"].')
    configs, skipped = [], {}
    for entry in games:
        own = entry if isinstance(entry, Mapping) else {"game": entry}
        config = EvalConfig.read(overridden(overridden(shared, own), settings))
        try:
            configs.append(_seated(config, everywhere=own.keys().isdisjoint(_OPPONENTS)))
        except NotInstalledError as error:
            skipped[config.game] = str(error)
    return Suite(tuple(configs), skipped)


_OPPONENTS = ("opponent", "seats")


def _seated(config: EvalConfig, *, everywhere: bool) -> EvalConfig:
    """Opponents that were named for the whole suite go only to the games that have their seats."""
    seats = {seat.casefold() for seat in first_table(config.spec).seats}
    given = config.given()
    if everywhere:
        given["seats"] = {k: v for k, v in given.get("seats", {}).items() if k.casefold() in seats}
        given = {key: given[key] for key in given if len(seats) > 1 or key not in _OPPONENTS}
    return config.read(given)

"""The games that `eval` is to play, from its arguments or from a suite."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..evals import EvalConfig, Suite, suite
from ..evals.config import game_of, is_for
from ..evals.suites import BUILT_IN
from ..graphs import Run
from ..runtime.config.layering import merged
from ..traces.errors import InputError, unknown
from ..traces.text import folded


def chosen(settings: Mapping[str, Any], flagged: Collection[str]) -> Suite:
    """A suite's settings count for more than the rest of the file, and for less than flags."""
    settings = dict(settings)
    games, name = settings.pop("games", ()), settings.pop("suite", None)
    own, runs = settings.pop("suites", {}), settings.pop("from_run", [])
    if not isinstance(own, dict):
        raise InputError("`suites` is no table. Begin each suite with a line like [suites.mine].")
    suites = BUILT_IN | own
    if game := settings.pop("game", None):
        games = games or ([] if name else [game])
    if (games and "suite" in flagged) or not (games or name):
        raise InputError("Name one or more games, or else a --suite.")
    if games:
        listed = Suite(tuple(EvalConfig.read(settings | {"game": game}) for game in games), {})
    else:
        definition = suites.get(folded(str(name)).replace("-", "_"))
        if not isinstance(definition, Mapping):
            raise unknown("suite", str(name), suites)
        flags = {key: settings[key] for key in flagged if key in settings}
        listed = suite(merged(settings, definition), **flags)
    runs = [Run(run) for run in (runs if isinstance(runs, list | tuple) else [runs])]
    for run in runs:
        if not any(is_for(run, g) for g in [*listed.skipped, *(c.game for c in listed.configs)]):
            raise InputError(f"{run.path} learned {game_of(run)}. Evaluate it on that game.")
    return replace(listed, configs=tuple(_with_run(config, runs) for config in listed.configs))


def _with_run(config: EvalConfig, runs: Sequence[Run]) -> EvalConfig:
    own = [run.path for run in runs if is_for(run, config.game)]
    if len(own) + bool(config.from_run) > 1:
        raise InputError(f"Two runs are of {config.game}. Evaluate each by itself.")
    return config.over({"from_run": own[0]}) if own else config

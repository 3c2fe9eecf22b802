"""The games that `eval` is to play, from its arguments or from a suite."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from ..evals import EvalConfig, Suite, suite
from ..evals.config import is_for
from ..evals.suites import BUILT_IN
from ..graphs import Run
from ..runtime.config.layering import overridden
from ..traces.errors import InputError, unknown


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
        definition = suites.get(str(name).lower().replace("-", "_"))
        if not isinstance(definition, Mapping):
            raise unknown("suite", str(name), suites)
        flags = {key: settings[key] for key in flagged if key in settings}
        listed = suite(overridden(settings, definition), **flags)
    return _from_runs(
        listed, [Run(run) for run in (runs if isinstance(runs, list | tuple) else [runs])]
    )


def _from_runs(listed: Suite, runs: list[Run]) -> Suite:
    configs = list(listed.configs)
    for run in runs:
        places = [index for index, config in enumerate(configs) if is_for(run, config.game)]
        if not places and run.settings["game"] not in listed.skipped:
            raise InputError(
                f"{run.path} learned {run.settings['game']}. Evaluate it on that game."
            )
        for index in places:
            if configs[index].from_run:
                raise InputError(
                    f"Two runs are of {run.settings['game']}. Evaluate each by itself."
                )
            configs[index] = configs[index].over({"from_run": run.path})
    return replace(listed, configs=tuple(configs))

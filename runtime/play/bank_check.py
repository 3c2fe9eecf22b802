"""Checks a bank that the user brought against the game's facts, before any play is paid for."""

from itertools import islice
from typing import Any

from ...envs.table import Table
from ...skillbank.lint import mistakes
from ...skillbank.sensing import Senses
from ...skillbank.skill import Bank
from ...traces.errors import InputError
from ...traces.records import View
from ...traces.seeds import seeds_for
from .arena import Arena
from .episodes import play_plain
from .jobs import Job, Player

ENOUGH_VIEWS, MOST_EPISODES, RANDOM_MOVES = 400, 16, 0.1


def check_bank(bank: Bank, arena: Arena[Any]) -> None:
    """Refuse a condition that is certainly a mistake, and warn of one that may be."""
    if not bank.skills:
        return
    spec, views = arena.settings.spec, list[View]()
    follower, bots = Player("follower", bank, explore=RANDOM_MOVES), Player(arena.bots)
    for seed in islice(seeds_for("train", "bank check"), MOST_EPISODES):
        if arena.game.episode_cost:  # Only its opening is free.
            views.append(Senses(bank.sensors).read(Table(spec, seed).view))
        else:
            views += (step.view for step in play_plain(Job(spec, seed, follower, bots)).steps)
        if not (found := mistakes(bank, views)) or len(views) >= ENOUGH_VIEWS:
            break
    for sensor in bank.sensors if views else ():
        if all(sensor.name in view.faults for view in views):
            raise InputError(
                f"The sensor {sensor.name} fails at every move of {arena.game.name}: "
                f"{views[0].faults[sensor.name]} Correct its code."
            )
    if certain := [mistake.message for mistake in found if mistake.certain]:
        raise InputError(f"The bank does not fit {arena.game.name}. {' '.join(certain)}")
    for mistake in found if views else ():
        arena.progress.warn(mistake.message)

"""The simple policies that every result stands beside, and that fill the other seats."""

from random import Random
from typing import Literal, TypeAlias

from ...envs.info import GameError
from ...envs.table import Table
from ...traces.records import Action, Choice, View
from ..match import Policy

Baseline: TypeAlias = Literal["random", "first", "greedy"]


def baseline(name: Baseline, table: Table, rng: Random) -> Policy:
    match name:
        case "random":
            return lambda view: Choice(rng.randrange(len(view.moves)), "random")
        case "first":
            return lambda view: _by_rule(table.view.moves[0].action, view)
        case "greedy":
            return lambda view: _by_rule(table.greedy(rng), view)


def _by_rule(action: Action, view: View) -> Choice:
    for index, move in enumerate(view.moves):
        if move.action == action:
            return Choice(index, "rule")
    raise GameError(f"The game's `greedy` returned {action!r}. Return a legal move's action.")

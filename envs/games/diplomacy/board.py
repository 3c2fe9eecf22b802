"""Frozen records of a Diplomacy map, position and order.

A unit is written as in standard notation, `A PAR` or `F STP/SC`. A province has no coast.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, TypeAlias

from ...base import Immutable

Unit: TypeAlias = str
Kind: TypeAlias = Literal[
    "hold", "move", "convoyed_move", "support_hold", "support_move", "convoy",
    "retreat", "disband", "build", "waive",
]  # fmt: skip

POWERS = ("austria", "england", "france", "germany", "italy", "russia", "turkey")
FAR = 9


def province(unit: Unit) -> str:
    return unit[2:5]


@dataclass(frozen=True, slots=True)
class Order(Immutable):
    """A legal order.

    `after` is the unit as it will stand if the order succeeds. `target` is the province that the
    order acts on. `helps` is the unit that it supports or convoys, and `helps_to` is where
    to, with a coast if the order names one.
    """

    text: str
    kind: Kind
    unit: Unit | None
    after: Unit | None
    target: str
    helps: Unit | None = None
    helps_to: str | None = None

    @property
    def travels(self) -> bool:
        return self.kind in ("move", "convoyed_move", "retreat")


@dataclass(frozen=True, eq=False)
class Map:
    """The supply centres, and for every unit that can exist, what it can become in one move."""

    centres: frozenset[str]
    steps: Mapping[Unit, tuple[Unit, ...]]

    @cached_property
    def reach(self) -> Mapping[Unit, frozenset[str]]:
        """The provinces that each unit can move to or give support in."""
        return {unit: frozenset(map(province, steps)) for unit, steps in self.steps.items()}


@dataclass(frozen=True, eq=False)
class Position(Immutable):
    """Everything public. `legal` holds each unit's orders or, in winter, each build site's."""

    map: Map
    phase: str
    units: Mapping[str, tuple[Unit, ...]]
    dislodged: Mapping[str, tuple[Unit, ...]]
    centres: Mapping[str, frozenset[str]]
    legal: Mapping[str, tuple[tuple[Order, ...], ...]]

    @property
    def won(self) -> bool:
        return self.phase == "COMPLETED"

    @property
    def season(self) -> str:
        return {"S": "spring", "F": "fall"}.get(self.phase[0], "winter")

    @property
    def is_movement(self) -> bool:
        return self.phase.endswith("M")

    @cached_property
    def occupants(self) -> Mapping[str, tuple[str, Unit]]:
        """The power and the unit in each occupied province."""
        return {province(unit): (power, unit) for power in POWERS for unit in self.units[power]}

    @cached_property
    def owners(self) -> Mapping[str, str]:
        return {centre: power for power in POWERS for centre in self.centres[power]}

    def surplus(self, power: str) -> int:
        return len(self.centres[power]) - len(self.units[power])

    def threats(self, power: str, place: str) -> int:
        """How many units of other powers could move to a province."""
        return sum(other != power for other in self._bordering.get(place, ()))

    @cached_property
    def _bordering(self) -> Mapping[str, list[str]]:
        powers: dict[str, list[str]] = {}
        for power, unit in self.occupants.values():
            for place in self.map.reach[unit]:
                powers.setdefault(place, []).append(power)
        return powers


@lru_cache(1024)
def distances(board: Map, owned: frozenset[str]) -> Mapping[Unit, int]:
    """The moves that each unit needs, with no convoy, to reach a centre that is not `owned`."""
    lacking = board.centres - owned
    found = dict.fromkeys(board.steps, FAR)
    frontier = {unit for unit in board.steps if province(unit) in lacking}
    for distance in range(FAR):
        found |= dict.fromkeys(frontier, distance)
        frontier = {step for unit in frontier for step in board.steps[unit] if found[step] == FAR}
    return found

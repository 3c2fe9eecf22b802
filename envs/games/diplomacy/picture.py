"""Diplomacy's map, with each power's centres and units, and the agent's orders for the phase."""

import math
from collections.abc import Iterator

from ...shapes import CHALK, DIM, NIGHT, Box, Disc, Drawn, Label, Line, Point, Polygon, Shape, arrow
from .atlas import atlas
from .board import POWERS, Order, Unit
from .game import Diplomacy

_WIDTH, _MAP_HEIGHT, _KEY_HEIGHT = 916, 678, 44
_SEA, _LAND, _BARRED, _BORDER = "#c3dcec", "#f3eee1", "#d3d2cd", "#8a93a3"
# A power's units, then its provinces.
_COLOURS = {
    "austria": ("#d6404f", "#f2b9b9"),
    "england": ("#7347c9", "#cfbdf0"),
    "france": ("#2773d9", "#a3c2f5"),
    "germany": ("#4d5261", "#b9bbc2"),
    "italy": ("#23914f", "#aee0b8"),
    "russia": ("#c2479b", "#f0c4e2"),
    "turkey": ("#b87a00", "#f5dc91"),
}


class DrawnDiplomacy(Diplomacy, Drawn):
    size = (_WIDTH, _MAP_HEIGHT + _KEY_HEIGHT)

    def draw(self, seat: str, action: int | None) -> Iterator[Shape]:
        position, sheet, stands = self.position, self.sheets[seat], atlas().stands
        yield from self._map()
        for order in sheet.given:
            yield from _order(order, f"{NIGHT}99", 2.5)
        if action is not None and not self._speakers:
            yield from _order(sheet.menu[action], NIGHT, 4)
        for power in POWERS:
            for unit in position.units[power]:
                yield from _unit(stands[unit[2:]], unit, power, "#ffffff")
            for unit in position.dislodged[power]:
                x, y = stands[unit[2:]]
                yield from _unit((x + 13, y - 13), unit, power, "#ff2d2d")
        yield from self._key(seat)

    def _map(self) -> Iterator[Shape]:
        owners, places = self.position.owners, atlas()
        yield Box(0, 0, *self.size, _BORDER)
        for region in places.regions:
            if region.terrain == "water":
                yield Polygon(region.outline, _SEA, _SEA, 1)
        for region in places.regions:
            if region.terrain != "water":
                bare = _LAND if region.terrain == "nopower" else _BARRED
                fill = _COLOURS[owners[region.name]][1] if region.name in owners else bare
                yield Polygon(region.outline, fill, _BORDER, 0.5)
        for name, (x, y) in places.names.items():
            yield Label(x, y, name, 10, "#525b6e")
        for x, y in places.centres.values():
            yield Disc(x, y, 3.2, "#ffffff", NIGHT, 1.5)

    def _key(self, seat: str) -> Iterator[Shape]:
        position, y = self.position, _MAP_HEIGHT + _KEY_HEIGHT / 2
        yield Label(18, 28, position.phase, 22, NIGHT, "start", bold=True)
        yield Label(18, 54, f"Agent: {seat.title()}", 15, NIGHT, "start")
        yield Box(0, _MAP_HEIGHT, _WIDTH, _KEY_HEIGHT, NIGHT)
        for place, power in enumerate(POWERS):
            x, own = 28 + 128 * place, power == seat
            count = f"{power.title()} {len(position.centres[power])}"
            yield Disc(x, y, 8, _COLOURS[power][0], _COLOURS[power][1], 2)
            yield Label(x + 15, y, count, 16, CHALK if own else DIM, "start", bold=own)


def _unit(place: Point, unit: Unit, power: str, edge: str) -> Iterator[Shape]:
    (x, y), colour = place, _COLOURS[power][0]
    if unit[0] == "A":
        yield Disc(x, y, 10.5, colour, edge, 1.5, tip=f"{power.title()}: {unit}")
    else:
        hull = (x - 14, y - 8), (x + 14, y - 8), (x + 8, y + 9), (x - 8, y + 9)
        yield Polygon(hull, colour, edge, 1.5)
    yield Label(x, y, unit[0], 12, "#ffffff", bold=True)


def _order(order: Order, colour: str, weight: float) -> Iterator[Shape]:
    """A move is an arrow, help is a dashed one, a hold or build a ring, and a disband a cross."""
    stands, unit = atlas().stands, order.unit or order.after
    if unit is None:
        return
    x, y = stands[unit[2:]]
    if order.travels and order.after:
        yield from arrow((x, y), _short_of((x, y), stands[order.after[2:]]), colour, weight)
    elif order.helps:
        yield from arrow((x, y), _short_of((x, y), stands[order.target]), colour, weight, dash=6)
    elif order.kind == "disband":
        yield Line(((x - 16, y - 16), (x + 16, y + 16)), colour, weight)
        yield Line(((x - 16, y + 16), (x + 16, y - 16)), colour, weight)
    else:
        yield Disc(x, y, 17, None, colour, weight)
        if order.kind == "build":
            yield Label(x, y, f"+{unit[0]}", 14, colour, bold=True)


def _short_of(start: Point, end: Point) -> Point:
    """So that a unit which stands at the end does not hide the arrow's head."""
    share = 11 / max(math.dist(start, end), 11)
    return end[0] + (start[0] - end[0]) * share, end[1] + (start[1] - end[1]) * share

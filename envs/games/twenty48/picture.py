"""2048 as numbered tiles, with an arrow at the wall that they are about to slide to."""

import math
from collections.abc import Iterator

from ...shapes import CHALK, NIGHT, WELL, Box, Drawn, Label, Polygon, Shape, around
from .game import DIRECTIONS, Twenty48

_MARGIN, _PITCH, _TILE, _SIDE = 36, 96, 88, 448
_COLOURS = (
    *("#dfe6f5", "#bfd0f2", "#8fb3f5", "#5f8ff0", "#7a6ff0"),
    *("#b061e6", "#e65fa8", "#f2705f", "#f5a13d", "#f5cf47"),
)
_ANGLES = {"right": 0, "down": math.pi / 2, "left": math.pi, "up": -math.pi / 2}


class DrawnTwenty48(Twenty48, Drawn):
    size = (_SIDE, _SIDE)

    def draw(self, seat: str, action: int | None) -> Iterator[Shape]:
        yield Box(0, 0, *self.size, NIGHT)
        for row, tiles in enumerate(self.grid):
            for column, tile in enumerate(tiles):
                yield from _tile(_MARGIN + column * _PITCH, _MARGIN + row * _PITCH, tile)
        if action is not None:
            angle = _ANGLES[DIRECTIONS[action]]
            tip = around((_SIDE / 2, _SIDE / 2), _SIDE / 2 - 9, angle)
            wings = around(tip, -30, angle - 0.95), around(tip, -30, angle + 0.95)
            yield Polygon((tip, *wings), CHALK)


def _tile(x: int, y: int, tile: int) -> Iterator[Shape]:
    rank = min(tile.bit_length() - 2, len(_COLOURS) - 1)
    yield Box(x, y, _TILE, _TILE, _COLOURS[rank] if tile else WELL, 12)
    if tile:
        ink = "#ffffff" if 16 <= tile <= 256 else NIGHT
        size = 40 if tile < 100 else 33
        yield Label(x + _TILE / 2, y + _TILE / 2, str(tile), size, ink, bold=True)

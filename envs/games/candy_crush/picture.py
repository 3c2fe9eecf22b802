"""Candy Crush, with the chosen swap framed. Each colour has its own shape too."""

from collections.abc import Iterator

from ...shapes import CHALK, DIM, NIGHT, WELL, Box, Disc, Drawn, Label, Polygon, Shape, regular
from .board import DOWN, SIZE
from .game import SWAPS, CandyCrush

_CELL, _EDGE = 52, 28
_SIDE = _EDGE + SIZE * _CELL + 16


class DrawnCandyCrush(CandyCrush, Drawn):
    size = (_SIDE, _SIDE)

    def draw(self, seat: str, action: int | None) -> Iterator[Shape]:
        yield Box(0, 0, *self.size, NIGHT)
        for index in range(SIZE):
            along = _EDGE + (index + 0.5) * _CELL
            yield Label(along, _EDGE / 2 + 1, str(index), 11, DIM)
            yield Label(_EDGE / 2 + 1, along, str(index), 11, DIM)
        for row, colours in enumerate(self.board.split()):
            for column, colour in enumerate(colours):
                x, y = _EDGE + column * _CELL, _EDGE + row * _CELL
                yield Box(x + 1, y + 1, _CELL - 2, _CELL - 2, WELL, 9)
                yield from _candy(x + _CELL / 2, y + _CELL / 2, colour)
        if action is not None:
            row, column = divmod(SWAPS[action].cell, DOWN)
            down, right = divmod(SWAPS[action].step, DOWN)
            corner = _EDGE + column * _CELL, _EDGE + row * _CELL
            yield Box(*corner, (1 + right) * _CELL, (1 + down) * _CELL, "#ffffff24", 11, CHALK, 3)


def _candy(x: float, y: float, colour: str) -> Iterator[Shape]:
    match colour:
        case "G":
            yield Box(x - 16, y - 16, 32, 32, "#4fcf82", 9)
        case "C":
            yield Polygon(regular((x, y), 19, 4), "#45c8e6", "#45c8e6", 4)
        case "P":
            yield Polygon(regular((x, y), 18, 6), "#a97bf2", "#a97bf2", 3)
        case _:
            yield Disc(x, y, 18, "#f25f6e")
    yield Disc(x - 5, y - 6, 4, "#ffffff80")

"""Mario's level in plain shapes of our own, from the tiles in RAM. No pixel of the game is used."""

from collections.abc import Iterator

from ...shapes import CHALK, NIGHT, Box, Disc, Drawn, Label, Line, Polygon, Shape
from .emulator import console
from .game import Mario
from .ram import EMPTY, GROUND_ROW, HAMMER, LIFT, ROWS, SCREEN_WIDTH, TILE, Screen, Sprite

_ZOOM = 2
_SIDE = TILE * _ZOOM
_GROUND = GROUND_ROW * _SIDE
_HERO = "#f2543d"


class DrawnMario(Mario, Drawn):
    """An outline shows where the chosen move ends."""

    size = (SCREEN_WIDTH * _ZOOM, ROWS * _SIDE)

    def draw(self, seat: str, action: int | None) -> Iterator[Shape]:
        screen = self.screen
        yield Box(0, 0, *self.size, "#bfe0f7")
        for index, column in enumerate(screen.columns):
            for row, glyph in enumerate(column):
                if glyph != EMPTY:
                    yield from _tile(screen, index, row)
        for sprite in screen.sprites:
            yield from _sprite(screen, sprite)
        x, feet = _place(screen, screen.x, screen.height)
        if action is not None:
            after = console(self._rom).jump(self._point.state, action).screen
            yield from _leap((x, feet), _place(screen, after.x, after.height), action)
        tall = (2 if screen.big else 1) * _SIDE
        yield Box(x + 3, feet - tall, _SIDE - 6, tall, _HERO, 9, "#8f2415", 1.5)
        yield Box(x + 13, feet - tall + 7, 15, 8, CHALK, 4)
        yield Disc(x + 23, feet - tall + 11, 2.4, NIGHT)
        ending = {"playing": "", "dead": "Died at ", "finished": "Finished at "}[screen.fate]
        yield Label(14, 20, f"{ending}x = {screen.x}", 15, NIGHT, "start", bold=True)
        yield Label(self.size[0] - 14, 20, f"Time {screen.time}", 15, NIGHT, "end")


def _place(screen: Screen, x: int, height: int) -> tuple[int, int]:
    return (x - screen.first_column * TILE) * _ZOOM, _GROUND - height * _ZOOM


def _leap(start: tuple[int, int], end: tuple[int, int], jump: int) -> Iterator[Shape]:
    """The curve only joins the two places. The path between them is not logged."""
    (x, y), (to_x, to_y) = start, end
    rise = max(56 + 13 * jump - 0.6 * max(y - to_y, 0), 0) if jump else 0
    shares = [n / 24 for n in range(25)]
    curve = tuple(
        (
            round(x + (to_x - x) * share + _SIDE / 2, 1),
            round(y + (to_y - y) * share - _SIDE / 2 - 4 * rise * share * (1 - share), 1),
        )
        for share in shares
    )
    yield Line(curve, _HERO, 2, dash=5)
    yield Box(to_x + 3, to_y - _SIDE, _SIDE - 6, _SIDE, f"{_HERO}30", 9, _HERO, 1.5)


def _tile(screen: Screen, index: int, row: int) -> Iterator[Shape]:
    column, x, y = screen.columns[index], index * _SIDE, row * _SIDE
    on_top = row == 0 or column[row - 1] != column[row]
    match column[row]:
        case "P":
            yield Box(x, y, _SIDE + 1, _SIDE + 1, "#2f9e8f")
            if on_top:
                yield Box(x, y, _SIDE + 1, 12, "#217a6e")
        case "B":
            yield Box(x + 1, y + 1, _SIDE - 2, _SIDE - 2, "#c98a62", 4)
            yield Line(((x + 2, y + _SIDE / 2), (x + _SIDE - 2, y + _SIDE / 2)), "#a86b46", 2)
        case "?":
            yield Box(x + 1, y + 1, _SIDE - 2, _SIDE - 2, "#f5c33d", 6)
            yield Disc(x + _SIDE / 2, y + _SIDE / 2, 6, None, "#a87a0c", 3)
        case "o":
            yield Disc(x + _SIDE / 2, y + _SIDE / 2, 8, "#f5c33d", "#a87a0c", 2)
        case "|":
            yield Box(x + _SIDE / 2 - 2, y, 4, _SIDE + 1, "#4a5570")
            if on_top:
                yield Polygon(((x + 14, y), (x + 14, y + 28), (x - 20, y + 14)), _HERO)
        case _ if row >= GROUND_ROW:
            yield Box(x, y, _SIDE + 1, _SIDE + 1, "#55607d")
            if row == GROUND_ROW:
                yield Box(x, y, _SIDE + 1, 7, "#6cc48a")
        case _:
            yield Box(x + 1, y + 1, _SIDE - 2, _SIDE - 2, "#8590ad", 4)


def _sprite(screen: Screen, sprite: Sprite) -> Iterator[Shape]:
    x, feet = _place(screen, sprite.x, sprite.height)
    if sprite.name == LIFT:
        yield Box(x, feet, sprite.width * _ZOOM, 12, "#4a5570", 6)
        return
    if not sprite.is_enemy:
        colour = "#4a5570" if sprite.name == HAMMER else "#f5c33d"
        yield Disc(x + _SIDE / 2, feet - 14, 10, colour, NIGHT, 1.5, tip=sprite.name)
        return
    yield Disc(x + _SIDE / 2, feet - 14, 14, "#6d4bc4", "#3f2885", 1.5, tip=sprite.name)
    for eye in (9, 19):
        yield Disc(x + eye, feet - 17, 4, CHALK)
        yield Disc(x + eye - 1, feet - 17, 1.8, NIGHT)

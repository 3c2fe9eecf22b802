"""Reads the screen of Super Mario Bros from the console's RAM. Nothing off screen is read.

Lengths are in pixels. x runs from the start of the level, and heights are above the ground.
"""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal, Protocol, TypeAlias

Fate: TypeAlias = Literal["playing", "dead", "finished"]

TILE = 16
ROWS = 13
GROUND_ROW = 11
SCREEN_WIDTH = 256

FRAME_COUNTER = 0x0009
PLAYER_STATE = 0x000E
SPRITE_Y = 0x03B8
STAGE, WORLD, AREA = 0x075C, 0x075F, 0x0760
MODE = 0x0770
TIMER = (0x07F8, 0x07F9, 0x07FA)

IN_LEVEL, BOWSER_BEATEN = 1, 2  # Values of MODE.
IN_CONTROL = 0x08  # Values of PLAYER_STATE.
_DYING = (0x06, 0x0B)
_LEAVING = (0x02, 0x04, 0x05)  # Into the exit pipe, down the flagpole, on to the castle.

EMPTY, COIN, FLAGPOLE, PIPE = ".", "o", "|", "P"
_GLYPHS = {
    **dict.fromkeys((0x00, 0x26, 0x5F, 0x60), EMPTY),  # Air, vines and the two hidden blocks.
    **dict.fromkeys((*range(0x10, 0x16), *range(0x1C, 0x22)), PIPE),
    **dict.fromkeys((0x24, 0x25), FLAGPOLE),
    # Bricks that hold an item look like any other, so they read like any other.
    **dict.fromkeys((0x51, 0x52, *range(0x55, 0x5F)), "B"),
    **dict.fromkeys((0xC0, 0xC1), "?"),
    **dict.fromkeys((0xC2, 0xC3), COIN),
}
_OPEN = EMPTY + COIN + FLAGPOLE

LIFT = "lift"
_SPRITES = {
    **dict.fromkeys((0x00, 0x01, 0x03, 0x04), "koopa"),
    0x02: "buzzy beetle",
    0x05: "hammer brother",
    0x06: "goomba",
    0x07: "blooper",
    **dict.fromkeys((0x08, 0x33), "bullet bill"),
    **dict.fromkeys((0x0A, 0x0B, 0x14), "cheep-cheep"),
    0x0C: "lava bubble",
    0x0D: "piranha plant",
    **dict.fromkeys((0x09, 0x0E, 0x0F, 0x10), "flying koopa"),
    0x11: "lakitu",
    0x12: "spiny",
    0x15: "flame",
    **dict.fromkeys(range(0x1B, 0x20), "fire bar"),
    **dict.fromkeys(range(0x24, 0x2D), LIFT),
    0x2D: "Bowser",
}


class Ram(Protocol):
    def __getitem__(self, address: int, /) -> int: ...


@dataclass(frozen=True, slots=True)
class Sprite:
    name: str
    x: int
    height: int


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Where it starts, and its height or, for a pit, as much of its width as is on screen."""

    x: int
    size: int


@dataclass(frozen=True, slots=True)
class Screen:
    """`columns` are the tiles from `first_column` on, each a string of glyphs from the top down."""

    fate: Fate
    x: int
    height: int
    speed: int
    big: bool
    time: int
    first_column: int
    columns: tuple[str, ...]
    sprites: tuple[Sprite, ...]

    def gap(self, x: int) -> int:
        """The distance from Mario's front to something that starts at `x`."""
        return max(0, x - self.x - TILE)

    def enemies(self) -> list[Sprite]:
        """Those that Mario has not yet passed, nearest first."""
        return [sprite for sprite in self.sprites if sprite.name != LIFT and sprite.x >= self.x]

    def pipe(self) -> Obstacle | None:
        """The next pipe, not counting one that Mario is already on or over."""
        for x, column in self._ahead():
            if PIPE not in column or PIPE in self.columns[x // TILE - self.first_column - 1]:
                continue
            height = (GROUND_ROW - column.index(PIPE)) * TILE
            if self.gap(x) or height > self.height:
                return Obstacle(x, height)
        return None

    def pit(self) -> Obstacle | None:
        """The next columns with nothing to stand on at or below Mario's feet."""
        feet = min(max(GROUND_ROW - self.height // TILE, 0), ROWS - 1)
        ahead = self._ahead()
        bottomless = [not column[feet:].strip(_OPEN) for _, column in ahead]
        if True not in bottomless:
            return None
        start = bottomless.index(True)
        return Obstacle(ahead[start][0], TILE * len(list(takewhile(bool, bottomless[start:]))))

    def stairs(self) -> Obstacle | None:
        """The next blocks that are stacked on the ground and rise above Mario's feet."""
        ahead = self._ahead()
        heights = [_stack_height(column) for _, column in ahead]
        for start, height in enumerate(heights):
            if height > max(self.height, 0):
                return Obstacle(ahead[start][0], max(takewhile(bool, heights[start:])))
        return None

    def _ahead(self) -> list[tuple[int, str]]:
        placed = enumerate(self.columns, self.first_column)
        return [(index * TILE, column) for index, column in placed if index * TILE > self.x]


def read_fate(ram: Ram) -> Fate:
    if ram[PLAYER_STATE] in _LEAVING or ram[MODE] == BOWSER_BEATEN:
        return "finished"
    return "dead" if ram[PLAYER_STATE] in _DYING or ram[0x00B5] > 1 else "playing"


def read_screen(ram: Ram) -> Screen:
    left = 256 * ram[0x071A] + ram[0x071C]
    on_screen = range(left // TILE, (left + SCREEN_WIDTH - 1) // TILE + 1)
    sprites = [
        sprite
        for slot in range(5)
        if (sprite := _read_sprite(ram, slot)) and left - TILE < sprite.x < left + SCREEN_WIDTH
    ]
    return Screen(
        fate=read_fate(ram),
        x=256 * ram[0x006D] + ram[0x0086],
        height=176 - ram[0x00CE] - 256 * (ram[0x00B5] - 1),
        speed=int.from_bytes([ram[0x0057]], signed=True),
        big=ram[0x0756] > 0,
        time=100 * ram[TIMER[0]] + 10 * ram[TIMER[1]] + ram[TIMER[2]],
        first_column=on_screen.start,
        columns=tuple(_read_column(ram, column) for column in on_screen),
        sprites=tuple(sorted(sprites, key=lambda sprite: sprite.x)),
    )


def _read_column(ram: Ram, column: int) -> str:
    top = 0x0500 + 208 * (column // 16 % 2) + column % 16
    return "".join([_GLYPHS.get(ram[top + 16 * row], "#") for row in range(ROWS)])


def _read_sprite(ram: Ram, slot: int) -> Sprite | None:
    name, state = _SPRITES.get(ram[0x0016 + slot]), ram[0x001E + slot]
    defeated = state & 0x20 or (name == "goomba" and state == 4)
    if ram[0x000F + slot] != 1 or ram[0x00B6 + slot] != 1 or name is None or defeated:
        return None
    return Sprite(name, 256 * ram[0x006E + slot] + ram[0x0087 + slot], 184 - ram[0x00CF + slot])


def _stack_height(column: str) -> int:
    upwards = reversed(column[:GROUND_ROW])
    return TILE * len(list(takewhile(lambda glyph: glyph not in _OPEN + PIPE, upwards)))

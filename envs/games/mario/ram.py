"""Reads the screen of Super Mario Bros from the console's RAM. Nothing off screen is read.

Lengths are in pixels. x runs from the start of the level, and heights are above the ground.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Literal, Protocol, TypeAlias

Fate: TypeAlias = Literal["playing", "dead", "finished"]
Footing: TypeAlias = Literal["standing", "airborne", "swimming"]

FRAMES_PER_TICK = 4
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

EMPTY, COIN, FLAGPOLE, PIPE, CANNON, SPRINGBOARD = ".", "o", "|", "P", "C", "S"
_GLYPHS = {
    **dict.fromkeys((0x00, 0x26, 0x5F, 0x60), EMPTY),  # Air, vines and the two hidden blocks.
    **dict.fromkeys((*range(0x10, 0x16), *range(0x1C, 0x22)), PIPE),
    **dict.fromkeys((0x24, 0x25), FLAGPOLE),
    # Bricks that hold an item look like any other, so they read like any other.
    **dict.fromkeys((0x51, 0x52, *range(0x55, 0x5F)), "B"),
    **dict.fromkeys((0xC0, 0xC1), "?"),
    **dict.fromkeys((0xC2, 0xC3), COIN),
    **dict.fromkeys((0x64, 0x65, 0x66), CANNON),
    **dict.fromkeys((0x67, 0x68), SPRINGBOARD),
}
OPEN = EMPTY + COIN + FLAGPOLE

LIFT, HAMMER = "lift", "hammer"
POWER_UPS = ("mushroom", "flower", "star", "mushroom")  # By type. The last is an extra life.
_SPRITES = {
    **dict.fromkeys((0x00, 0x04), "koopa"),
    **dict.fromkeys((0x01, 0x03), "red koopa"),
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
_SHELLED = range(0x05)  # The kinds that withdraw into a shell.
_PAIRED_LIFTS = (0x2B, 0x2C)  # The kinds that are two lifts, half a screen apart.
_LIFT_WIDTHS = {4: 24, 5: 32, 6: 48}  # By the number of the collision box.
_WIDTHS = {"Bowser": 32, "flame": 24}
_ENEMY_SLOTS, _POWER_UP_SLOT, _HAMMER_SLOTS = range(5), 5, range(9)


class Ram(Protocol):
    def __getitem__(self, address: int, /) -> int: ...


@dataclass(frozen=True, slots=True)
class Sprite:
    """`x` is its left edge, and `height` is that of its feet or of a lift's top.

    `dx` and `dy` are its speed in pixels a tick, rightwards and upwards.
    """

    name: str
    x: int
    height: int
    width: int = TILE
    shell: bool = False
    dx: int = 0
    dy: int = 0

    @property
    def is_enemy(self) -> bool:
        return self.name not in (LIFT, HAMMER, *POWER_UPS)


# The sprites of one frame, each under a key that stays the same for as long as the sprite lives.
Frame: TypeAlias = Mapping[tuple[str, int], Sprite]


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
    footing: Footing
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
        return [sprite for sprite in self.sprites if sprite.is_enemy and sprite.x >= self.x]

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
        bottomless = [not column[feet:].strip(OPEN) for _, column in ahead]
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


def read_frame(ram: Ram) -> Frame:
    """Where every sprite is, without its speed."""
    return {(sprite.name, slot): sprite for slot, sprite in _read_sprites(ram)}


def read_screen(ram: Ram, frames: Sequence[Frame]) -> Screen:
    """`frames` span the last tick, and end with the present one."""
    left = 256 * ram[0x071A] + ram[0x071C]
    on_screen = range(left // TILE, (left + SCREEN_WIDTH - 1) // TILE + 1)
    sprites = [
        _with_speed([frame[key] for frame in frames if key in frame])
        for key, sprite in frames[-1].items()
        # The state facts count an enemy of any width until its first tile has left the screen.
        if left - (TILE if sprite.is_enemy else sprite.width) < sprite.x < left + SCREEN_WIDTH
    ]
    return Screen(
        fate=read_fate(ram),
        x=256 * ram[0x006D] + ram[0x0086],
        height=176 - ram[0x00CE] - 256 * (ram[0x00B5] - 1),
        speed=int.from_bytes([ram[0x0057]], signed=True),
        footing=_read_footing(ram),
        big=ram[0x0756] > 0,
        time=100 * ram[TIMER[0]] + 10 * ram[TIMER[1]] + ram[TIMER[2]],
        first_column=on_screen.start,
        columns=tuple(_read_column(ram, column) for column in on_screen),
        sprites=tuple(sorted(sprites, key=lambda sprite: sprite.x)),
    )


def _read_column(ram: Ram, column: int) -> str:
    top = 0x0500 + 208 * (column // 16 % 2) + column % 16
    return "".join([_GLYPHS.get(ram[top + 16 * row], "#") for row in range(ROWS)])


def _read_footing(ram: Ram) -> Footing:
    if ram[0x001D] == 0:
        return "standing"
    return "swimming" if ram[0x0704] else "airborne"


def _read_sprites(ram: Ram) -> Iterator[tuple[int, Sprite]]:
    """Each sprite with its slot, which no other sprite of that name has."""
    for slot in (*_ENEMY_SLOTS, _POWER_UP_SLOT):
        if ram[0x000F + slot] != 1 or ram[0x00B6 + slot] != 1:
            continue
        kind, state = ram[0x0016 + slot], ram[0x001E + slot]
        x, y = 256 * ram[0x006E + slot] + ram[0x0087 + slot], ram[0x00CF + slot]
        name = _SPRITES.get(kind)
        defeated = state & 0x20 or (name == "goomba" and state == 4)
        if slot == _POWER_UP_SLOT:
            if kind == 0x2E and state >= 6:  # Until then it is inside its block.
                yield slot, Sprite(POWER_UPS[ram[0x0039] % 4], x, 184 - y)
        elif name is None or defeated:
            continue
        elif name == LIFT:
            width = _LIFT_WIDTHS.get(ram[0x049A + slot], 48)
            yield slot, Sprite(LIFT, x, 208 - y, width)
            if kind in _PAIRED_LIFTS:
                yield ~slot, Sprite(LIFT, x, 208 - (y + 128) % 256, width)
        else:
            shell = kind in _SHELLED and state & 0x07 >= 2
            yield slot, Sprite(name, x, 184 - y, _WIDTHS.get(name, TILE), shell)
    for slot in _HAMMER_SLOTS:
        if ram[0x002A + slot] & 0x80 and ram[0x00C2 + slot] == 1:  # Coins share these slots.
            x = 256 * ram[0x007A + slot] + ram[0x0093 + slot]
            yield slot, Sprite(HAMMER, x, 192 - ram[0x00DB + slot])


def _with_speed(trail: Sequence[Sprite]) -> Sprite:
    """The last of a sprite's sightings, with the speed that the sightings show.

    Each kind of sprite keeps its speed in RAM in its own way, but all keep their places alike.
    """
    steps = [(now.x - then.x, now.height - then.height) for then, now in pairwise(trail)]
    # A longer step is no movement: a lift has wrapped round, or a new sprite has the slot.
    steps = [(dx, dy) for dx, dy in steps if max(abs(dx), abs(dy)) < TILE]
    return replace(
        trail[-1], dx=_speed([dx for dx, _ in steps]), dy=_speed([dy for _, dy in steps])
    )


def _speed(steps: Sequence[int]) -> int:
    """Pixels a tick, signed by the last step, so that a sprite that has just turned shows it."""
    if not (moves := [step for step in steps if step]):
        return 0
    speed = round(sum(map(abs, moves)) * FRAMES_PER_TICK / len(steps))
    return speed if moves[-1] > 0 else -speed


def _stack_height(column: str) -> int:
    upwards = reversed(column[:GROUND_ROW])
    return TILE * len(list(takewhile(lambda glyph: glyph not in OPEN + PIPE, upwards)))

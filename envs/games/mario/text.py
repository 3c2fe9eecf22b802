"""Writes Mario's screen as lines of fixed forms, which programs parse. `LEGEND` gives each form."""

from collections.abc import Iterator

from .ram import (
    FRAMES_PER_TICK,
    GROUND_ROW,
    HAMMER,
    LIFT,
    OPEN,
    ROWS,
    TILE,
    Screen,
    Sprite,
)

LEGEND = f"""\
The text has these lines, in this order. Every x is a left edge, and x grows to the right.
"World 1-1. Time: 396. Moves left: 500."
"Map: left column at x = 32."
{ROWS} rows of 16 or 17 tiles, which are the screen. Counting from 0, column c starts at that x + \
{TILE} * c, and the top of row r is at height {TILE} * ({GROUND_ROW} - r). So rows {GROUND_ROW} \
and {ROWS - 1} are the ground, and Mario walks in row {GROUND_ROW - 1}. Solid tiles: # ground or \
block, B brick, ? question block, P pipe, C cannon, S springboard. Open tiles: . air, o coin, \
| flagpole. M Mario, E enemy, * hammer, + power-up and = lift mark the nearest tile, if it is open.
"Mario: small, x = 158, height = 0, speed = 7, standing." He is small or big, and standing, \
airborne or swimming. Speeds are in pixels a tick, and his may be a decimal.
"Pipe: 40 ahead, 32 high.", "Pit: 40 ahead, 32 wide." and "Stairs: 40 ahead, 64 high.", each for \
the next one only, if it is on screen. A pit's width is the part on screen.
"Goomba: 40 ahead, x = 214, height = 0, width = 16, dx = -2, dy = 0, moving left." for each \
enemy, Hammer, Lift and power-up (Mushroom, Flower, Star), from left to right. The first number \
is the gap to Mario, "ahead" or, if its x is less than his, "behind". The height is of its feet, \
or of a lift's top. dx and dy are its speed in the last tick, rightwards and upwards. The line \
ends with "still", or with "moving" and left, right, up, down or two of them, as in "moving left \
and up". A shell is named as in "Koopa shell", and slides if its dx is not 0.
At the end, "Mario died at x = 296." or "Mario finished at x = 3161." replaces the lines below \
the map."""


def screen_lines(screen: Screen) -> Iterator[str]:
    yield f"Map: left column at x = {screen.first_column * TILE}."
    yield from _map(screen)
    if screen.fate != "playing":
        yield f"Mario {'died' if screen.fate == 'dead' else 'finished'} at x = {screen.x}."
        return
    yield (
        f"Mario: {'big' if screen.big else 'small'}, x = {screen.x}, height = {screen.height}, "
        f"speed = {screen.speed * FRAMES_PER_TICK / 16:g}, {screen.footing}."
    )
    for name, obstacle, dimension in (
        ("Pipe", screen.pipe(), "high"),
        ("Pit", screen.pit(), "wide"),
        ("Stairs", screen.stairs(), "high"),
    ):
        if obstacle:
            yield f"{name}: {screen.gap(obstacle.x)} ahead, {obstacle.size} {dimension}."
    for sprite in screen.sprites:
        yield _sprite_line(screen, sprite)


def _map(screen: Screen) -> list[str]:
    grid = [list(row) for row in zip(*screen.columns, strict=True)]
    marks = [mark for sprite in screen.sprites for mark in _marks(sprite)]
    for glyph, x, height in [*marks, ("M", screen.x, screen.height)]:
        row = GROUND_ROW - 1 - (height + TILE // 2) // TILE
        column = (x + TILE // 2) // TILE - screen.first_column
        on_map = 0 <= row < ROWS and 0 <= column < len(screen.columns)
        # A mark never hides a solid tile, so that the map gives the terrain exactly.
        if on_map and screen.columns[column][row] in OPEN:
            grid[row][column] = glyph
    return ["".join(row) for row in grid]


def _marks(sprite: Sprite) -> list[tuple[str, int, int]]:
    """The glyph, x and height of each tile that stands for the sprite."""
    if sprite.name == LIFT:
        tiles = range(sprite.x, sprite.x + sprite.width, TILE)
        return [("=", x, sprite.height - TILE) for x in tiles]
    glyph = "E" if sprite.is_enemy else "*" if sprite.name == HAMMER else "+"
    return [(glyph, sprite.x, sprite.height)]


def _sprite_line(screen: Screen, sprite: Sprite) -> str:
    name = sprite.name.capitalize() + (" shell" if sprite.shell else "")
    if sprite.x >= screen.x:
        gap = f"{screen.gap(sprite.x)} ahead"
    else:
        gap = f"{max(0, screen.x - sprite.x - sprite.width)} behind"
    speeds = {"left": -sprite.dx, "right": sprite.dx, "up": sprite.dy, "down": -sprite.dy}
    ways = " and ".join(way for way, speed in speeds.items() if speed > 0)
    return (
        f"{name}: {gap}, x = {sprite.x}, height = {sprite.height}, width = {sprite.width}, "
        f"dx = {sprite.dx}, dy = {sprite.dy}, {f'moving {ways}' if ways else 'still'}."
    )

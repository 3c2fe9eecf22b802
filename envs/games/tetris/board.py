"""The geometry of Tetris, as pure functions over a stack of ten bit columns.

Bit `y` of a column is the cell `y` rows above the floor, so a column's height is its bit length.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import and_, sub
from typing import NamedTuple, TypeAlias

COLUMNS, ROWS = 10, 20

Stack: TypeAlias = tuple[int, ...]
EMPTY: Stack = (0,) * COLUMNS


class Shape(NamedTuple):
    """A piece in one orientation, cropped to its cells.

    `x` and `y` place its lower left corner while its box is at the spawn position.
    """

    columns: tuple[int, ...]
    bottoms: tuple[int, ...]
    x: int
    y: int


class Placement(NamedTuple):
    """A straight drop, and its effects before any full row is removed."""

    holes_added: int
    lines: int
    bumpiness_change: int
    landing_height: int
    height_after: int
    orientation: int
    column: int


def _turns(picture: str, spawn_column: int) -> tuple[Shape, ...]:
    """The four clockwise turns of a piece, drawn row by row inside its square box."""
    box = picture.split()
    cells = [(r, c) for r, row in enumerate(box) for c, mark in enumerate(row) if mark == "#"]
    shapes = []
    for _ in range(4):
        lowest, spanned = max(r for r, _ in cells), sorted({c for _, c in cells})
        levels = [[lowest - r for r, c in cells if c == column] for column in spanned]
        columns = tuple(sum(1 << y for y in level) for level in levels)
        bottoms = tuple(map(min, levels))
        shapes.append(Shape(columns, bottoms, spawn_column + spanned[0], ROWS - 1 - lowest))
        cells = [(c, len(box) - 1 - r) for r, c in cells]
    return tuple(shapes)


SHAPES: Mapping[str, tuple[Shape, ...]] = {
    "I": _turns(".... #### .... ....", 3),
    "O": _turns("## ##", 4),
    "T": _turns(".#. ### ...", 4),
    "S": _turns(".## ##. ...", 4),
    "Z": _turns("##. .## ...", 4),
    "J": _turns("#.. ### ...", 4),
    "L": _turns("..# ### ...", 4),
}
_ORIENTATIONS = {"I": 2, "O": 1, "T": 4, "S": 2, "Z": 2, "J": 4, "L": 4}


def pictures(piece: str) -> list[str]:
    """The piece in each orientation, as its rows from the top with slashes between."""
    return [
        "/".join(
            "".join(".#"[column >> row & 1] for column in shape.columns)
            for row in reversed(range(max(heights(shape.columns))))
        )
        for shape in SHAPES[piece][: _ORIENTATIONS[piece]]
    ]


def heights(stack: Stack) -> list[int]:
    return [column.bit_length() for column in stack]


def holes(stack: Stack) -> int:
    """The empty cells that lie under a filled one."""
    return sum(column.bit_length() - column.bit_count() for column in stack)


def bumpiness(skyline: Sequence[int]) -> int:
    """The summed differences in height between neighbouring columns."""
    return sum(abs(left - right) for left, right in pairwise(skyline))


def fits(stack: Stack, shape: Shape, x: int, y: int) -> bool:
    if y < 0 or not 0 <= x <= COLUMNS - len(shape.columns):
        return False
    for column, cells in enumerate(shape.columns, x):  # noqa: SIM110 (twice as fast as `all`)
        if stack[column] >> y & cells:
            return False
    return True


def drop(stack: Stack, shape: Shape, x: int, y: int) -> int:
    """The level at which a shape that falls from `y` comes to rest."""
    y = min(y, max(stack).bit_length())
    while fits(stack, shape, x, y - 1):
        y -= 1
    return y


def lock(stack: Stack, shape: Shape, x: int, y: int) -> tuple[Stack, int]:
    """The stack with the shape added and full rows removed, and the number of those rows."""
    columns = list(stack)
    for column, cells in enumerate(shape.columns, x):
        columns[column] |= cells << y
    lines = 0
    while full := _full_rows(columns)[-1]:
        below = (full & -full) - 1
        columns = [column & below | column >> 1 & ~below for column in columns]
        lines += 1
    return tuple(columns), lines


def placements(stack: Stack, piece: str) -> Iterator[Placement]:
    """Every straight drop from the spawn row, by orientation and then from left to right."""
    skyline = heights(stack)
    height, slopes = max(skyline), (None, *map(sub, skyline[1:], skyline), None)
    full_before, full_after = _full_rows(stack), _full_rows(stack[::-1])[::-1]
    for orientation, shape in enumerate(SHAPES[piece][: _ORIENTATIONS[piece]]):
        if not fits(stack, shape, shape.x, shape.y):
            continue
        width = len(shape.columns)
        for x in range(COLUMNS - width + 1):
            ground, floor = slopes[x : x + width + 1], skyline[x]
            y, holes_added, bumps, top = _settled(piece, orientation, ground)
            if floor + y > shape.y:  # It starts below the skyline: blocked, or under an overhang.
                if not fits(stack, shape, x, shape.y):
                    continue
                y = drop(stack, shape, x, shape.y) - floor
                y, holes_added, bumps, top = _settled(piece, orientation, ground, y)
            y, top = y + floor, top + floor
            if full := full_before[x] & full_after[x + width]:
                for column, cells in enumerate(shape.columns, x):
                    full &= stack[column] | cells << y
            tallest = top if top > height else height
            yield Placement(holes_added, full.bit_count(), bumps, y, tallest, orientation, x)


@lru_cache(1 << 16)
def _settled(
    piece: str, orientation: int, slopes: tuple[int | None, ...], y: int | None = None
) -> tuple[int, int, int, int]:
    """A piece's level, the holes and bumpiness that it adds, and the top of its columns.

    `slopes` are the steps in height from the column on the piece's left to the one on its right,
    with None at a wall. Levels count from the top of the piece's first column. Play spends most
    of its time here, and the same few slopes keep coming back.
    """
    shape, (left, *inner, right) = SHAPES[piece][orientation], slopes
    old = list(accumulate((slope or 0 for slope in inner), initial=0))
    y = max(map(sub, old, shape.bottoms)) if y is None else y
    new = [max(was, y + top) for was, top in zip(old, heights(shape.columns), strict=True)]
    before, after = [] if left is None else [-left], [] if right is None else [old[-1] + right]
    bumps = bumpiness(before + new + after) - bumpiness(before + old + after)
    # Whatever the columns grew by, beyond the piece's four cells, is empty.
    return y, sum(new) - sum(old) - 4, bumps, max(new)


def picture(stack: Stack) -> str:
    """The rows from the top of the stack down to the floor, under the columns' numbers."""
    height = max(max(stack).bit_length(), 1)
    columns = [bin(column)[2:].zfill(height) for column in stack]
    rows = "\n".join(map("".join, zip(*columns, strict=True)))
    return "0123456789\n" + rows.replace("0", ".").replace("1", "#")


def _full_rows(columns: Sequence[int]) -> list[int]:
    """At index `n`, a bit for each row that is filled in all of the first `n` columns."""
    return list(accumulate(columns, and_, initial=-1))

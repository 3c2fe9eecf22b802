"""The rules of Candy Crush, as functions over a board written as text.

A board is eight lines of eight letters, and a cell is an index into that text. A set of cells is
an integer with those bits set. The line breaks hold no candy, so no run wraps round an edge.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from numpy.random import Generator

SIZE, COLOURS = 8, "GCPR"
RIGHT, DOWN = 1, SIZE + 1

_GAP = "."
_TO_GAPS = str.maketrans(COLOURS, _GAP * len(COLOURS))
_ROW = (1 << SIZE) - 1
_CELLS = sum(_ROW << row * DOWN for row in range(SIZE))
_TO_BITS = {
    colour: str.maketrans({letter: str(int(letter == colour)) for letter in COLOURS + "\n"})
    for colour in COLOURS
}


class Swap(NamedTuple):
    """A cell, and the step to the cell that it trades places with: `DOWN` or `RIGHT`."""

    cell: int
    step: int


def deal(rng: Generator) -> str:
    """A starting board."""
    return make_playable(_filled("\n".join([_GAP * SIZE] * SIZE), rng), rng)


def make_playable(board: str, rng: Generator) -> str:
    """The board, redrawn and shuffled until it has no run and a legal swap."""
    while True:
        candies = by_colour(board)
        if runs := _lowest_runs(candies):
            end = (runs[0][0] // DOWN + 2) * DOWN
            board = _filled(board[:end].translate(_TO_GAPS), rng) + board[end:]
        elif not any(legal_swaps(candies)):
            letters = list(board.replace("\n", ""))
            rng.shuffle(letters)
            board = board.translate(_TO_GAPS).replace(_GAP, "{}").format(*letters)
        else:
            return board


def by_colour(board: str) -> dict[str, int]:
    """The set of cells that each colour holds."""
    backwards = board[::-1]
    return {colour: int(backwards.translate(bits), 2) for colour, bits in _TO_BITS.items()}


def legal_swaps(candies: Mapping[str, int]) -> Iterator[Swap]:
    """The swaps that make a run: the vertical ones row by row, then the horizontal ones."""
    for step, side in (DOWN, RIGHT), (RIGHT, DOWN):
        legal = 0
        for own in candies.values():
            # A candy completes a run across its path, or with the two that lie beyond it.
            before, after = own << side, own >> side
            across = before & before << side | before & after | after & after >> side
            legal |= own >> step & (across | own << step & own << 2 * step)
            legal |= own & (across | own >> step & own >> 2 * step) >> step
        for cell in _members(legal & _CELLS & _CELLS >> step):
            yield Swap(cell, step)


def matched(board: str, candies: Mapping[str, int], swap: Swap) -> int:
    """How many cells are in runs right after a legal swap."""
    cell, step = swap
    both = 1 << cell | 1 << cell + step
    first, second = candies[board[cell]] ^ both, candies[board[cell + step]] ^ both
    return (_in_runs(first) | _in_runs(second)).bit_count()


def pairs(candies: Mapping[str, int]) -> int:
    """How many pairs of neighbouring cells have one colour."""
    return sum(
        (own & own >> step).bit_count() for own in candies.values() for step in (RIGHT, DOWN)
    )


def play(board: str, swap: Swap, rng: Generator) -> tuple[str, int]:
    """The board once a swap and all its cascades are over, and the number of candies removed."""
    letters, (cell, step) = list(board), swap
    letters[cell], letters[cell + step] = letters[cell + step], letters[cell]
    board, removed = "".join(letters), 0
    while runs := _lowest_runs(by_colour(board)):
        marked = _with_branches(board, {cell for run in runs for cell in run})
        removed += len(marked)
        board = _filled(_collapsed(board, marked), rng)
    return make_playable(board, rng), removed


def _in_runs(own: int) -> int:
    across = own & own >> RIGHT & own >> 2 * RIGHT
    down = own & own >> DOWN & own >> 2 * DOWN
    return across | across << RIGHT | across << 2 * RIGHT | down | down << DOWN | down << 2 * DOWN


def _lowest_runs(candies: Mapping[str, int]) -> list[range]:
    """The runs that lie or end in the lowest row with any: left to right, vertical ones first."""
    # Runs are found by their lower left cell. These are the cells like their neighbour.
    like_above = like_right = 0
    for own in candies.values():
        like_above |= own & own << DOWN
        like_right |= own & own >> RIGHT
    vertical = like_above & like_above << DOWN
    horizontal = like_right & like_right >> RIGHT & ~(like_right << RIGHT)
    if not (corners := vertical | horizontal):
        return []
    runs = []
    for corner in _members(corners & _ROW << (corners.bit_length() - 1) // DOWN * DOWN):
        top = right = corner
        if vertical >> corner & 1:
            while like_above >> top & 1:
                top -= DOWN
            runs.append(range(top, corner + 1, DOWN))
        if horizontal >> corner & 1:
            while like_right >> right & 1:
                right += RIGHT
            runs.append(range(corner, right + 1))
    return runs


def _with_branches(board: str, marked: set[int]) -> set[int]:
    """The marked cells, and each line of two or more others of the same colour through one."""
    removed = set(marked)
    for origin in marked:
        for axis in RIGHT, DOWN:
            branch = []
            for step in axis, -axis:
                cell = origin + step
                while 0 <= cell < len(board) and board[cell] == board[origin]:
                    if cell in marked:
                        break
                    branch.append(cell)
                    cell += step
            if len(branch) >= 2:
                removed.update(branch)
    return removed


def _collapsed(board: str, removed: set[int]) -> str:
    """The board without these cells, with the gaps at the top of their columns."""
    letters = list(board)
    for cell in sorted(removed):
        top = cell % DOWN
        letters[top : cell + 1 : DOWN] = [_GAP, *letters[top:cell:DOWN]]
    return "".join(letters)


def _filled(board: str, rng: Generator) -> str:
    """The board with a new candy in each gap. One draw fills them in reading order."""
    drawn = rng.integers(len(COLOURS), size=board.count(_GAP)).tolist()
    return board.replace(_GAP, "{}").format(*[COLOURS[colour] for colour in drawn])


def _members(cells: int) -> Iterator[int]:
    while cells:
        lowest = cells & -cells
        yield lowest.bit_length() - 1
        cells ^= lowest

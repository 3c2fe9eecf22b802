"""2048 for 200 moves. Only moves that change the board are offered."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from random import Random
from typing import TypeAlias

from ....traces.records import FactLevel, Facts
from ...base import Game, Info, MoveInfo, any_best, is_full

Line: TypeAlias = tuple[int, ...]
Grid: TypeAlias = tuple[Line, ...]

STEPS = 200
DIRECTIONS = ("up", "down", "left", "right")

RULES = """\
2048 on a 4 by 4 board. A move slides all tiles up, down, left or right. Two equal tiles that \
meet merge into their sum, which is added to the score. Merges start from the wall moved \
towards, and a tile merges once per move. Then a new tile appears on a random empty cell: \
a 2, or one time in ten a 4. The game ends after 200 moves, or when no move changes the board.
State facts: top_tile is the largest tile; empty counts empty cells; pairs counts equal tiles \
that are side by side or one above the other; top_in_corner says whether a largest tile is in \
a corner."""
MOVE_FACTS: dict[FactLevel, str] = {
    "full": """\
Move facts, measured after the slide and before the new tile: gain in score; empty_after; \
pairs_after; corner_after, which is top_in_corner then; direction.""",
    "paper": "Move fact: direction.",
}


class Twenty48(Game):
    """An action is an index into `DIRECTIONS`."""

    metadata = {
        "name": "2048",
        "shows_all": True,
        "render_modes": ["ansi"],
        "step_cost": 0.4,
    }

    def __init__(self, facts: FactLevel = "full") -> None:
        super().__init__(actions=len(DIRECTIONS), features=16)
        self._full_facts = is_full(facts)
        self.metadata = self.metadata | {"rules": f"{RULES}\n{MOVE_FACTS[facts]}"}

    def begin(self, seed: int) -> None:
        self.reseed(seed)
        self.moves_left = STEPS
        self.grid = self._with_new_tile(self._with_new_tile(((0,) * 4,) * 4))

    def reseed(self, seed: int) -> None:
        self._rng = Random(seed)

    def to_move(self) -> str | None:
        can_slide = any(0 in row for row in self.grid) or pairs(self.grid)
        return "player" if self.moves_left and can_slide else None

    def describe(self, seat: str) -> Info:
        top_tile, empty, equal, top_in_corner = _survey(self.grid)
        rows = "\n".join(map(_line_text, self.grid))
        return {
            "text": f"{rows}\nMoves left: {self.moves_left}.",
            "facts": {
                "top_tile": top_tile,
                "empty": empty,
                "pairs": equal,
                "top_in_corner": top_in_corner,
            },
            "moves": self._moves() if self.moves_left else [],
        }

    def advance(self, action: int) -> Mapping[str, float]:
        grid, gain = slide(self.grid, DIRECTIONS[action])
        self.grid = self._with_new_tile(grid)
        self.moves_left -= 1
        return {"player": gain}

    def greedy(self, rng: Random) -> int:
        """The largest immediate reward, with ties broken uniformly."""
        legal = self._legal("player")
        return any_best({action: slide(self.grid, DIRECTIONS[action])[1] for action in legal}, rng)

    def encode(self, seat: str) -> Sequence[float]:
        return sum(self.grid, ())

    def _moves(self) -> list[MoveInfo]:
        moves: list[MoveInfo] = []
        for action, direction in enumerate(DIRECTIONS):
            grid, gain = slide(self.grid, direction)
            if grid == self.grid:
                continue
            facts: Facts = {"direction": direction}
            if self._full_facts:
                _, empty, equal, top_in_corner = _survey(grid)
                facts = {
                    "gain": gain,
                    "empty_after": empty,
                    "pairs_after": equal,
                    "corner_after": top_in_corner,
                    **facts,
                }
            moves.append({"action": action, "text": direction, "facts": facts})
        return moves

    def _with_new_tile(self, grid: Grid) -> Grid:
        cells = list(sum(grid, ()))
        free = [cell for cell, tile in enumerate(cells) if not tile]
        cells[self._rng.choice(free)] = 2 if self._rng.random() < 0.9 else 4
        return tuple(cells[:4]), tuple(cells[4:8]), tuple(cells[8:12]), tuple(cells[12:])


def slide(grid: Grid, direction: str) -> tuple[Grid, int]:
    """The board after a move, before its new tile, and the value of the tiles formed."""
    vertical = direction in ("up", "down")
    merge = _merge_to_start if direction in ("up", "left") else _merge_to_end
    lines, gains = zip(*map(merge, _transposed(grid) if vertical else grid), strict=True)
    return _transposed(lines) if vertical else lines, sum(gains)


def pairs(grid: Grid) -> int:
    """How many pairs of neighbouring cells hold equal tiles."""
    return sum(map(_line_pairs, grid + _transposed(grid)))


def _survey(grid: Grid) -> tuple[int, int, int, bool]:
    """The top tile, the empty cells, the pairs, and whether a top tile is in a corner."""
    cells = sum(grid, ())
    top = max(cells)
    return top, cells.count(0), pairs(grid), top in (cells[0], cells[3], cells[12], cells[15])


def _transposed(grid: Grid) -> Grid:
    (a, b, c, d), (e, f, g, h), (i, j, k, m), (n, o, p, q) = grid
    return (a, e, i, n), (b, f, j, o), (c, g, k, p), (d, h, m, q)


# 200 moves cannot build a tile above 512, so each of these tables has at most 10,000 entries.


@cache
def _merge_to_start(line: Line) -> tuple[Line, int]:
    waiting, merged, gain = [tile for tile in line if tile], [], 0
    while waiting:
        tile = waiting.pop(0)
        if waiting and waiting[0] == tile:
            tile += waiting.pop(0)
            gain += tile
        merged.append(tile)
    return (*merged, 0, 0, 0, 0)[:4], gain


@cache
def _merge_to_end(line: Line) -> tuple[Line, int]:
    merged, gain = _merge_to_start(line[::-1])
    return merged[::-1], gain


@cache
def _line_pairs(line: Line) -> int:
    return sum(first == second != 0 for first, second in pairwise(line))


@cache
def _line_text(line: Line) -> str:
    return " ".join(f"{tile or '.':>3}" for tile in line)

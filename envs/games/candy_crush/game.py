"""Candy Crush for 50 moves, with four colours and no special candies."""

from collections.abc import Mapping, Sequence
from random import Random

from numpy.random import default_rng

from ....traces.records import FactLevel, Facts
from ...base import Game, Info, MoveInfo, any_best, is_full
from . import board
from .board import COLOURS, DOWN, RIGHT, SIZE, Swap

STEPS, MENU = 50, 20

SWAPS = (
    *(Swap(row * DOWN + column, DOWN) for row in range(SIZE - 1) for column in range(SIZE)),
    *(Swap(row * DOWN + column, RIGHT) for row in range(SIZE) for column in range(SIZE - 1)),
)
_ACTIONS = {swap: action for action, swap in enumerate(SWAPS)}

RULES = """\
Candy Crush on an 8 by 8 board with four colours: G, C, P and R. Cells are (row, column), from \
(0, 0) at the top left. A move swaps two neighbours so as to make a run of three or more of one \
colour in a row or column. Runs are removed, lowest first; the candies above fall and random \
ones fill the top, which may make more runs. Each candy removed scores 1 point. There are no \
special candies. The game lasts 50 moves. At most 20 legal swaps are offered, vertical ones first.
State facts: swaps counts all legal swaps; pairs counts neighbours of one colour; commonest \
counts the candies of the commonest colour; moves_left."""
MOVE_FACTS: dict[FactLevel, str] = {
    "full": """\
Move facts: matched, the cells in runs right after the swap; row and column of the upper or left \
cell; orientation, vertical or horizontal.""",
    "paper": "Move facts: row and column of the upper or left cell; orientation, vertical or "
    "horizontal.",
}


class CandyCrush(Game):
    """An action is an index into `SWAPS`."""

    metadata = {
        "name": "candy-crush",
        "shows_all": True,
        "render_modes": ["ansi"],
        "step_cost": 1.6,
    }

    def __init__(self, facts: FactLevel = "full") -> None:
        super().__init__(actions=len(SWAPS), features=SIZE * SIZE)
        self._full_facts = is_full(facts)
        self.metadata = self.metadata | {"rules": f"{RULES}\n{MOVE_FACTS[facts]}"}

    def begin(self, seed: int) -> None:
        self.reseed(seed)
        self.moves_left = STEPS
        self.board = board.deal(self._rng)

    def reseed(self, seed: int) -> None:
        # NumPy's generator, so that a seed gives the boards that it gave the paper's engine.
        self._rng = default_rng(seed)

    def to_move(self) -> str | None:
        return "player" if self.moves_left else None

    def describe(self, seat: str) -> Info:
        candies = board.by_colour(self.board)
        swaps = list(board.legal_swaps(candies))
        rows = "\n".join(f"{row} {' '.join(line)}" for row, line in enumerate(self.board.split()))
        return {
            "text": f"  0 1 2 3 4 5 6 7\n{rows}\nMoves left: {self.moves_left}.",
            "facts": {
                "swaps": len(swaps),
                "pairs": board.pairs(candies),
                "commonest": max(own.bit_count() for own in candies.values()),
                "moves_left": self.moves_left,
            },
            "moves": [self._move(swap, candies) for swap in swaps[:MENU] if self.moves_left],
        }

    def advance(self, action: int) -> Mapping[str, float]:
        self.board, removed = board.play(self.board, SWAPS[action], self._rng)
        self.moves_left -= 1
        return {"player": removed}

    def greedy(self, rng: Random) -> int:
        """The most cells in runs right after the swap, with ties broken uniformly."""
        candies, legal = board.by_colour(self.board), self._legal("player")
        sizes = {action: board.matched(self.board, candies, SWAPS[action]) for action in legal}
        return any_best(sizes, rng)

    def encode(self, seat: str) -> Sequence[float]:
        return [1 + COLOURS.index(letter) for letter in self.board if letter != "\n"]

    def _move(self, swap: Swap, candies: Mapping[str, int]) -> MoveInfo:
        row, column = divmod(swap.cell, DOWN)
        other_row, other_column = divmod(swap.cell + swap.step, DOWN)
        facts: Facts = {}
        if self._full_facts:
            facts["matched"] = board.matched(self.board, candies, swap)
        facts["row"], facts["column"] = row, column
        facts["orientation"] = "vertical" if swap.step == DOWN else "horizontal"
        return {
            "action": _ACTIONS[swap],
            "text": f"swap ({row}, {column}) with ({other_row}, {other_column})",
            "facts": facts,
        }

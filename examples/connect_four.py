"""PettingZoo's Connect Four, which needs `pip install pygame-ce`.

Try it with: cosplay play examples/connect_four.py:make
"""

import numpy as np
from pettingzoo.classic.connect_four import connect_four

from cosplay.envs import Game, from_pettingzoo

RULES = """Connect Four on 7 columns and 6 rows. You are X and the other player is O.
A disc falls to the lowest free cell of its column. Four in a line, straight or diagonal, wins.
State facts: discs on the board; centre is yours minus theirs in column 3.
Move facts: line is the longest line of yours through the new disc; blocked is the longest that
the other player would have made in that cell; height is the number of discs under it."""

# An observation has the shape (6, 7, 2): the seat's own discs, then the other player's.


def text(board: np.ndarray) -> str:
    cells = np.select([board[..., 0] == 1, board[..., 1] == 1], ["X", "O"], ".")
    return "\n".join(" ".join(row) for row in ["0123456", *cells])


def facts(board: np.ndarray) -> dict:
    return {"discs": board.sum(), "centre": board[:, 3, 0].sum() - board[:, 3, 1].sum()}


def move_facts(board: np.ndarray, column: int) -> dict:
    height = int(board[:, column].sum())
    return {
        "line": longest_line(board[..., 0].tolist(), 5 - height, column),
        "blocked": longest_line(board[..., 1].tolist(), 5 - height, column),
        "height": height,
        "column": column,
    }


def longest_line(discs: list[list[int]], row: int, column: int) -> int:
    def reach(down: int, right: int) -> int:
        r, c, count = row + down, column + right, 0
        while 0 <= r < 6 and 0 <= c < 7 and discs[r][c]:
            r, c, count = r + down, c + right, count + 1
        return count

    return max(1 + reach(r, c) + reach(-r, -c) for r, c in [(0, 1), (1, 0), (1, 1), (1, -1)])


def make() -> Game:
    return from_pettingzoo(
        connect_four.env(),
        name="connect-four",
        rules=RULES,
        text=text,
        facts=facts,
        move_text=lambda board, column: f"column {column}",
        move_facts=move_facts,
    )

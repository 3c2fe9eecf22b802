"""Gymnasium's FrozenLake. Try it with: cosplay play examples/frozen_lake.py:make"""

import gymnasium

from cosplay.envs import Game, from_gymnasium

LAKE = ["SFFF", "FHFH", "FFFH", "HFFG"]
DIRECTIONS = ["left", "down", "right", "up"]
STEPS = [(0, -1), (1, 0), (0, 1), (-1, 0)]

RULES = """Cross a frozen lake from S to G within 100 moves to score 1. You are @.
F is safe ice, and a hole H ends the game. A move into the edge leaves you where you are.
Move facts: holes_risked counts the holes that the move may end in; distance_after is the rows
plus columns from G if it goes as meant."""
SLIPPERY = " The ice is slippery: a move goes as meant or to either side, each one time in three."


def text(cell: int) -> str:
    tiles = "".join(LAKE)
    tiles = f"{tiles[:cell]}@{tiles[cell + 1 :]}"
    return "\n".join(" ".join(tiles[start : start + 4]) for start in range(0, 16, 4))


def neighbour(cell: int, action: int) -> tuple[int, int]:
    down, right = STEPS[action % 4]
    return min(max(cell // 4 + down, 0), 3), min(max(cell % 4 + right, 0), 3)


def make(slippery: bool = True) -> Game:
    def move_facts(cell: int, action: int) -> dict:
        ends = [neighbour(cell, action + mistake) for mistake in ((-1, 0, 1) if slippery else (0,))]
        return {
            "holes_risked": sum(LAKE[row][column] == "H" for row, column in ends),
            "distance_after": 6 - sum(neighbour(cell, action)),
            "direction": DIRECTIONS[action],
        }

    return from_gymnasium(
        gymnasium.make("FrozenLake-v1", desc=LAKE, is_slippery=slippery),
        name="frozen-lake",
        rules=RULES + (SLIPPERY if slippery else ""),
        win_or_lose=True,
        text=text,
        facts=lambda cell: {"row": cell // 4, "column": cell % 4},
        move_text=lambda cell, action: DIRECTIONS[action],
        move_facts=move_facts,
    )

import copy
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cosplay.envs.games.twenty48.game import Twenty48, slide

BLANK = ((0, 0, 0, 0),) * 3


@pytest.mark.parametrize(
    ("row", "direction", "result", "gain"),
    [
        ((2, 2, 2, 0), "left", (4, 2, 0, 0), 4),
        ((2, 2, 2, 0), "right", (0, 0, 2, 4), 4),
        ((2, 2, 4, 8), "left", (4, 4, 8, 0), 4),
        ((4, 4, 4, 4), "right", (0, 0, 8, 8), 16),
        ((128, 0, 0, 128), "left", (256, 0, 0, 0), 256),
    ],
)
def test_tiles_merge_once_starting_from_the_wall(row, direction, result, gain):
    assert slide((row, *BLANK), direction) == ((result, *BLANK), gain)
    column, expected = (tuple(zip(line, *BLANK, strict=True)) for line in (row, result))
    assert slide(column, {"left": "up", "right": "down"}[direction]) == (expected, gain)


@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_previews_match_the_board_without_its_new_tile(seed):
    env, rng = Twenty48(), Random(seed)
    env.reset(seed=seed)
    while env.to_move():
        move, before = rng.choice(env.infos["player"]["moves"]), env.grid
        env.step(move["action"])
        twin = copy.deepcopy(env)
        twin.grid, _ = slide(before, move["text"])
        changed = [
            (old, new)
            for old, new in zip(twin.encode("player"), env.encode("player"), strict=True)
            if old != new
        ]
        assert twin.grid != before and changed in ([(0, 2)], [(0, 4)])
        then = twin.describe("player")["facts"]
        assert move["facts"] == {
            "gain": env.rewards["player"],
            "empty_after": then["empty"],
            "pairs_after": then["pairs"],
            "corner_after": then["top_in_corner"],
            "direction": move["text"],
        }


def test_states_its_facts_and_ends_when_nothing_can_slide():
    env = Twenty48()
    env.reset(seed=0)
    env.grid = ((2, 2, 0, 0), (2, 2048, 0, 0), (0, 0, 0, 0), (0, 0, 0, 4))
    facts = env.describe("player")["facts"]
    assert facts == {"top_tile": 2048, "empty": 11, "pairs": 2, "top_in_corner": False}
    assert env.to_move() == "player"
    env.grid = ((2, 4, 2, 4), (4, 2, 4, 2)) * 2
    assert env.to_move() is None

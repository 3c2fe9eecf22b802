import copy
from itertools import pairwise
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from cosplay.envs.games.tetris.board import SHAPES, placements
from cosplay.envs.games.tetris.game import RULES, Tetris


def cells_of(columns, x=0, y=0):
    return {(x + i, y + j) for i, bits in enumerate(columns) for j in range(20) if bits >> j & 1}


def measure(cells):
    """Height, holes, bumpiness and full rows, counted cell by cell."""
    tops = [max((y + 1 for c, y in cells if c == x), default=0) for x in range(10)]
    holes = sum((x, y) not in cells for x in range(10) for y in range(tops[x]))
    full = sum(all((x, y) in cells for x in range(10)) for y in range(20))
    return max(tops), holes, sum(abs(a - b) for a, b in pairwise(tops)), full


def position(stack, queue):
    env = Tetris()
    env.reset(seed=0)
    env.stack, env.queue = tuple(stack), queue
    return env


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True), st.sampled_from("IOTSZJL"), st.integers(1, 20))
def test_placements_match_a_cell_by_cell_drop(rng, piece, height):
    gap = rng.randrange(10)
    stack = [rng.getrandbits(rng.randint(0, height)) | 3 for _ in range(10)]
    stack[gap] = 0
    before = cells_of(stack)
    _, holes, bumps, _ = measure(before)

    expected = []
    for turns, shape in enumerate(SHAPES[piece][: {"O": 1, "I": 2, "S": 2, "Z": 2}.get(piece)]):
        for x in range(11 - len(shape.columns)):
            y = shape.y
            if before & (cells_of(shape.columns, shape.x, y) | cells_of(shape.columns, x, y)):
                continue
            while y and not before & cells_of(shape.columns, x, y - 1):
                y -= 1
            top, new_holes, new_bumps, lines = measure(before | cells_of(shape.columns, x, y))
            expected.append((new_holes - holes, lines, new_bumps - bumps, y, top, turns, x))
    assert list(placements(tuple(stack), piece)) == expected


def test_previews_match_what_happens_on_a_low_stack():
    env, cleared = Tetris(), 0
    env.reset(seed=1)
    while env.to_move() and (now := env.infos["player"])["facts"]["height"] <= 8:
        for move in now["moves"]:
            twin, said = copy.deepcopy(env), move["facts"]
            twin.step(move["action"])
            then = twin.infos["player"]["facts"]
            assert twin.rewards["player"] == 1 + 10 * said["lines"]
            cleared += said["lines"]
            if not said["lines"]:
                assert then["height"] == said["height_after"]
                assert then["holes"] == now["facts"]["holes"] + said["holes_added"]
                assert then["bumpiness"] == now["facts"]["bumpiness"] + said["bumpiness_change"]
        env.step(now["moves"][0]["action"])
    assert cleared


def test_the_menu_is_the_first_25_by_lines_then_holes_then_height():
    moves = position([1] * 7 + [0] * 3, "LIOTS").describe("player")["moves"]
    keys = [(-f["lines"], f["holes_added"], f["height_after"]) for f in (m["facts"] for m in moves)]
    assert len(moves) == 25 and keys == sorted(keys) and keys[0][0] == -1


def test_full_rows_are_removed_even_when_apart():
    env = position([0b1101] + [0b1111] * 8 + [0], "IOTSZ")
    assert env.advance(19) == {"player": 31}
    assert env.stack == (0,) + (1,) * 9


def test_presses_left_after_an_early_lock_act_on_the_next_piece():
    tower = 2**16 - 1
    env = position([0, 0, tower, 0, 0, 0, 0, 0, 0, 0], "OITSZ")
    # The O needs four shifts to reach the wall, but is on the tower after three, and locks.
    # The fourth moves the I, which lands on the O.
    assert env.advance(0) == {"player": 2}
    assert [column >> 16 for column in env.stack] == [0, 0b11, 0b111, 0b100, 0b100, 0b100] + [0] * 4


def test_the_game_ends_when_a_new_piece_overlaps_the_stack():
    env = position([0, 0, 0, 2**18 - 1, 0, 0, 0, 0, 0, 0], "OITSZ")
    assert env.advance(0) == {"player": 1}
    assert env.to_move() is None


def test_pieces_come_in_bags_of_seven_even_across_a_reseed():
    env, rng, pieces = Tetris(), Random(0), ""
    env.reset(seed=5)
    for step in range(21):
        pieces += env.infos["player"]["facts"]["piece"]
        env.reseed(step)
        env.step(env.greedy(rng))
    assert all(set(pieces[start : start + 7]) == set(SHAPES) for start in (0, 7, 14))


def test_a_reseed_redraws_the_unseen_rest_of_the_bag():
    revealed = set()
    for future in range(20):
        env = Tetris()
        env.reset(seed=0)
        unseen = set(SHAPES) - set(env.queue)
        env.reseed(future)
        env.step(env.greedy(Random(0)))
        revealed.add(env.queue[-1])
    assert revealed == unseen


def test_the_rules_draw_each_orientation():
    assert "T: .#./###  #./##/#.  ###/.#.  .#/##/.#\n" in RULES
    assert "I: ####  #/#/#/#\n" in RULES

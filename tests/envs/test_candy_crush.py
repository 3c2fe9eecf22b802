from collections import Counter
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.random import default_rng

from cosplay.envs.games.candy_crush.board import by_colour, legal_swaps, make_playable
from cosplay.envs.games.candy_crush.game import CandyCrush

SWAPS = [((r, c), (r + 1, c)) for r in range(7) for c in range(8)]
SWAPS += [((r, c), (r, c + 1)) for r in range(8) for c in range(7)]
TRIPLES = [[(r, c + i) for i in range(3)] for r in range(8) for c in range(6)]
TRIPLES += [[(c, r) for r, c in triple] for triple in TRIPLES]


def grid_of(board):
    return {(r, c): letter for r, row in enumerate(board.split()) for c, letter in enumerate(row)}


def in_runs(grid):
    return {cell for a, b, c in TRIPLES if grid[a] == grid[b] == grid[c] for cell in (a, b, c)}


def test_seed_42_gives_the_same_game_as_the_papers_engine():
    env, score = CandyCrush(), 0
    env.reset(seed=42)
    opening = "RCGCPPCR PCRRCGPP RGCGPRGC GRCPCCRG PCRGCGCR RRGGRGRC RCCPGPPR PGPPRPCR"
    assert env.board.split() == opening.split()
    while env.to_move():
        env.step(env.infos["player"]["moves"][0]["action"])
        score += env.rewards["player"]
    assert score == 301


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_the_menu_and_its_previews_match_trying_every_swap(seed):
    env, rng = CandyCrush(), Random(seed)
    env.reset(seed=seed)
    while env.to_move():
        grid, info = grid_of(env.board), env.infos["player"]
        assert not in_runs(grid)
        legal = [
            (action, size, *a, "vertical" if a[1] == b[1] else "horizontal")
            for action, (a, b) in enumerate(SWAPS)
            if (size := len(in_runs({**grid, a: grid[b], b: grid[a]})))
        ]
        assert [(move["action"], *move["facts"].values()) for move in info["moves"]] == legal[:20]
        assert info["facts"] == {
            "swaps": len(legal),
            "pairs": sum(grid[a] == grid[b] for a, b in SWAPS),
            "commonest": max(Counter(grid.values()).values()),
            "moves_left": env.moves_left,
        }
        move = rng.choice(info["moves"])
        env.step(move["action"])
        assert env.rewards["player"] >= 3


def test_a_board_with_no_legal_swap_is_shuffled():
    stuck = "\n".join(["GCGCGCGC", "PRPRPRPR"] * 4)
    assert not list(legal_swaps(by_colour(stuck)))
    board = make_playable(stuck, default_rng(0))
    assert list(legal_swaps(by_colour(board))) and not in_runs(grid_of(board))

"""What 2048, Tetris and Candy Crush all promise."""

import copy
import math
import os
import statistics
import subprocess
import sys
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pettingzoo.test import api_test, seed_test

from cosplay.envs.registry import make
from cosplay.envs.table import Table
from cosplay.traces.errors import InputError
from cosplay.traces.records import GameSpec, Turn

GAMES = ["2048", "tetris", "candy-crush"]
each_game = pytest.mark.parametrize("game", GAMES)
seeds = st.integers(0, 2**32)
examples = settings(max_examples=15, derandomize=True, deadline=None, database=None)


def started(game, seed, facts="full"):
    env = make(GameSpec(game, facts))
    env.reset(seed=seed)
    return env


def play(env, steps):
    """The infos and rewards along some greedy play."""
    rng, seen = Random(0), []
    while len(seen) < steps and env.to_move():
        env.step(env.greedy(rng))
        seen.append((env.infos["player"], env.rewards["player"]))
    return seen


@each_game
@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
def test_passes_pettingzoos_own_tests(game):
    api_test(make(GameSpec(game)), num_cycles=300)
    seed_test(lambda: make(GameSpec(game)), num_cycles=300)


def test_an_episode_does_not_depend_on_the_hash_seed():
    program = f"""
from random import Random
from cosplay.envs.table import Table
from cosplay.traces.records import GameSpec, Turn
for game in {GAMES}:
    table, rng = Table(GameSpec(game), 7), Random(7)
    while not table.over:
        print(table.view)
        table.play(Turn(table.greedy(rng)))
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env={**os.environ, "PYTHONHASHSEED": hash_seed}
        )
        for hash_seed in "12"
    )
    assert first and first == second


@pytest.mark.parametrize(
    ("game", "policy", "episodes", "expected", "expected_se"),
    [
        ("2048", "random", 200, 1067.8, 21.7),
        ("2048", "greedy", 150, 1788.4, 30.9),
        ("tetris", "random", 400, 18.6, 0.2),
        ("tetris", "greedy", 150, 337.9, 16.4),
        ("candy-crush", "random", 150, 455.0, 4.2),
        ("candy-crush", "greedy", 150, 630.3, 5.5),
    ],
)
def test_scores_agree_with_the_papers_engines(game, policy, episodes, expected, expected_se):
    scores, rng = [], Random(0)
    for seed in range(episodes):
        table = Table(GameSpec(game), seed)
        while not table.over:
            moves = table.view.moves
            table.play(Turn(table.greedy(rng) if policy == "greedy" else rng.choice(moves).action))
        scores.append(table.score("player"))
    se = statistics.stdev(scores) / math.sqrt(episodes)
    assert abs(statistics.fmean(scores) - expected) < 3 * math.hypot(se, expected_se)


@each_game
@examples
@given(seed=seeds, steps=st.integers(0, 40), future=seeds)
def test_reseeding_changes_nothing_visible(game, seed, steps, future):
    env = started(game, seed)
    play(env, steps)
    before, encoded = env.describe("player"), env.encode("player")
    env.reseed(future)
    assert (env.describe("player"), env.encode("player")) == (before, encoded)


@each_game
def test_the_future_comes_from_the_new_seed(game):
    def future(seed):
        env = started(game, 0)
        env.reseed(seed)
        return play(env, 20)

    assert future(1) == future(1) != future(2)


@each_game
@examples
@given(seed=seeds, steps=st.integers(0, 40))
def test_a_copy_plays_alike_and_leaves_its_original_alone(game, seed, steps):
    env = started(game, seed)
    play(env, steps)
    twin, info = copy.deepcopy(env), copy.deepcopy(env.infos)
    ahead = play(twin, 15)
    assert env.infos == info
    assert play(env, 15) == ahead


@each_game
def test_menus_are_distinct_and_the_end_has_facts_but_no_moves(game):
    env = started(game, 3)
    names = list(env.infos["player"]["facts"])
    *during, last = [info for info, _ in play(env, 1000)]
    for info in during:
        moves = info["moves"]
        assert len({m["text"] for m in moves}) == len({m["action"] for m in moves}) == len(moves)
    assert last["moves"] == [] and list(last["facts"]) == names


@each_game
def test_the_rules_name_every_fact(game):
    env = started(game, 0)
    info = env.infos["player"]
    for name in [*info["facts"], *info["moves"][0]["facts"]]:
        assert name in env.metadata["rules"]


@pytest.mark.parametrize(
    ("game", "names"),
    [
        ("2048", ["direction"]),
        ("tetris", ["holes_added", "lines", "height_after", "orientation", "column"]),
        ("candy-crush", ["row", "column", "orientation"]),
    ],
)
def test_paper_facts_are_a_part_of_full_ones(game, names):
    paper, full = (started(game, 0, facts).infos["player"]["moves"] for facts in ("paper", "full"))
    for less, more in zip(paper, full, strict=True):
        assert list(less["facts"]) == names
        assert less["facts"].items() < more["facts"].items()


@each_game
def test_refuses_an_illegal_action_and_an_unknown_level_of_facts(game):
    with pytest.raises(InputError, match="not legal"):
        started(game, 0).step(500)
    with pytest.raises(InputError, match="Choose from: paper, full"):
        started(game, 0, "all")

"""The wrappers, the example games and the programs in docs/games/your-own.md."""

import copy
import re
import statistics
from pathlib import Path
from random import Random

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformAction, TransformObservation
from pettingzoo.classic.tictactoe import tictactoe
from pettingzoo.test import api_test, seed_test

from cosplay.envs import from_gymnasium, from_pettingzoo
from cosplay.envs.registry import make
from cosplay.envs.table import Table
from cosplay.evals import EvalConfig, evaluate
from cosplay.traces.errors import InputError
from cosplay.traces.records import GameSpec, Turn

ROOT = Path(__file__).parents[2]
each_example = pytest.mark.parametrize("name", ["connect_four", "frozen_lake", "ferries"])


def example(name, **options):
    return GameSpec(f"{ROOT}/examples/{name}.py:make", options=options)


def finish(table, choose=None):
    """The views until the end, with seeded random moves unless there is a rule."""
    rng, views = Random(table.seed), []
    while not table.over:
        views.append(table.view)
        table.play(Turn((choose or rng.choice)(table.view.moves).action))
    return views


def first_info(env):
    env.reset(seed=0)
    return env.infos[env.agent_selection]


@each_example
@pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")
def test_examples_pass_pettingzoos_own_tests(name):
    api_test(make(example(name)), num_cycles=50)
    seed_test(lambda: make(example(name)), num_cycles=50)


@each_example
def test_a_fork_goes_on_from_the_middle_and_leaves_its_original_alone(name):
    table = Table(example(name), 1)
    for _ in range(3):
        table.play(Turn(table.view.moves[-1].action))
    twin = table.fork()
    ahead = finish(twin)
    assert len(table.turns) == 3
    assert finish(table) == ahead and table.earned == twin.earned


def test_a_deep_copy_of_an_ezpickle_game_keeps_its_position():
    env = make(example("connect_four"))
    env.reset(seed=0)
    env.step(3)
    twin = copy.deepcopy(env)
    twin.step(3)
    assert twin.infos["player_0"]["facts"] == {"seat": "player_0", "discs": 2, "centre": 0}
    assert env.env.unwrapped.board.count(0) == 41


def test_connect_four_previews_a_win_and_scores_both_seats():
    table = Table(example("connect_four"), 0)
    for column in (0, 1, 0, 1, 0, 1):
        table.play(Turn(column))
    moves = table.view.moves
    assert (moves[0].facts["line"], moves[1].facts["blocked"]) == (4, 4)
    table.play(Turn(0))
    assert table.over and [table.score(seat) for seat in table.seats] == [1, -1]
    assert table.final_facts["player_1"]["discs"] == 7


def test_frozen_lake_can_be_crossed_and_its_slips_are_reseeded():
    table = Table(example("frozen_lake", slippery=False), 0)
    for action in (1, 1, 2, 1, 2, 2):
        table.play(Turn(action))
    assert table.over and table.score("player") == 1

    table = Table(example("frozen_lake"), 0)
    assert finish(table.fork(1)) == finish(table.fork(1)) != finish(table.fork(2))


def test_a_simple_rule_clearly_beats_random_at_ferries():
    def mean(choose):
        tables = [Table(example("ferries"), seed) for seed in range(40)]
        for table in tables:
            finish(table, choose)
        return statistics.fmean(table.score("player") for table in tables)

    def rule(moves):
        return max(moves, key=lambda move: (move.facts["sails"], not move.facts["sinks"]))

    assert mean(rule) > 2 * mean(None)


def test_a_masked_pettingzoo_game_needs_no_description():
    env = from_pettingzoo(tictactoe.env())
    assert first_info(env)["facts"] == {"seat": "player_1"}  # Eighteen numbers are too many.
    env.step(4)
    moves = env.infos["player_2"]["moves"]
    assert [move["facts"]["action"] for move in moves] == [0, 1, 2, 3, 5, 6, 7, 8]
    assert env.metadata["name"].startswith("tictactoe")


def test_each_seat_is_told_which_it_is_and_is_scored_apart(tmp_path):
    env = from_pettingzoo(tictactoe.env())
    assert first_info(env)["text"].startswith("Your seat is player_1.")
    env.step(4)
    assert env.infos["player_2"]["text"].startswith("Your seat is player_2.")
    config = EvalConfig(game=example("connect_four").name, agent="first", episodes=6, concurrency=1)
    [result] = evaluate(config, out=tmp_path).results
    by_seat = {seat: score.n for seat, score in result.breakdown["seat"].items()}
    assert by_seat == {"player_0": 3, "player_1": 3}


def showing(observation, **description):
    lake = TransformObservation(gymnasium.make("FrozenLake-v1"), lambda _: observation, None)
    return first_info(from_gymnasium(lake, **description))["text"]


class Tensor:
    def __array__(self, dtype=None, copy=None):
        return np.arange(1024).reshape(32, 32)


def test_a_large_board_is_shown_whole_wherever_it_lies():
    board = np.array(Tensor())
    texts = [showing(seen) for seen in (board, {"a": {"b": board}}, (board,), [Tensor()])]
    for text in (*texts, showing(board, text=lambda seen: f"Board: {seen}")):
        assert re.findall(r"\d+", text) == [str(n) for n in range(1024)]
        assert len(text.splitlines()) == 32


@pytest.mark.parametrize("shape", [(210, 160, 3), (4000, 4000)])
def test_an_observation_too_large_to_show_is_refused(shape):
    with pytest.raises(InputError, match="Give the wrapper a `text` function"):
        showing(np.zeros(shape, np.uint8))


def test_small_observations_become_facts():
    assert first_info(from_gymnasium(gymnasium.make("FrozenLake-v1")))["facts"] == {"obs": 0}
    cart = first_info(from_gymnasium(gymnasium.make("CartPole-v1")))
    assert list(cart["facts"]) == ["obs_0", "obs_1", "obs_2", "obs_3"]

    seen = {"Hit points": np.int64(3), "at": np.array([0.1, np.inf]), "map": np.zeros((9, 9))}
    nested = TransformObservation(gymnasium.make("FrozenLake-v1"), lambda _: seen, None)
    assert first_info(from_gymnasium(nested))["facts"] == {"hit_points": 3, "at_0": 0.1}


def test_a_mask_in_the_info_is_obeyed():
    class Masked(gymnasium.Wrapper):
        def reset(self, **arguments):
            return self.env.reset(**arguments)[0], {"action_mask": np.array([0, 1, 1, 0])}

    moves = first_info(from_gymnasium(Masked(gymnasium.make("FrozenLake-v1"))))["moves"]
    assert [move["action"] for move in moves] == [1, 2]


def test_an_action_space_may_start_anywhere():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    env = from_gymnasium(TransformAction(lake, lambda a: a + 2, spaces.Discrete(4, start=-2)))
    down = first_info(env)["moves"][1]
    env.step(down["action"])
    assert down["facts"] == {"action": -1} and env.infos["player"]["facts"] == {"obs": 4}


def test_truncation_ends_the_game():
    env = from_gymnasium(gymnasium.make("FrozenLake-v1", max_episode_steps=1))
    env.reset(seed=0)
    env.step(0)
    assert env.terminations["player"]


@pytest.mark.parametrize(
    ("adapt", "message"),
    [
        (lambda: from_gymnasium(gymnasium.make("Pendulum-v1")), "action space is Discrete"),
        (lambda: from_gymnasium(tictactoe.env()), "gymnasium.make"),
        (lambda: from_pettingzoo(gymnasium.make("CartPole-v1")), "Pass an AEC environment"),
        (lambda: from_pettingzoo(tictactoe.env(), fact=dict), "Did you mean 'facts'"),
    ],
)
def test_refuses_what_it_cannot_adapt(adapt, message):
    with pytest.raises(InputError, match=message):
        adapt()


def test_the_documented_games_play_to_the_end(tmp_path):
    page = (ROOT / "docs/games/your-own.md").read_text(encoding="utf-8")
    programs = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert programs
    for index, program in enumerate(programs):
        (file := tmp_path / f"game_{index}.py").write_text(program, encoding="utf-8")
        assert finish(Table(GameSpec(f"{file}:make"), 0))

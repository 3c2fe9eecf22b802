"""`Table` on a game written straight against PettingZoo, and on broken versions of it."""

import threading
from random import Random

import numpy as np
import pytest
from doors import Doors
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv
from pettingzoo.utils.wrappers import BaseWrapper, OrderEnforcingWrapper

from cosplay.envs.info import MAX_MOVES, GameError
from cosplay.envs.table import MAX_TURNS, Table
from cosplay.traces import InputError
from cosplay.traces.records import GameSpec, Move, Turn, View

ROLL = {"action": 0, "text": "roll", "facts": {}}


class Dice(AECEnv):
    """Each of five turns earns the roll of a die. `overrides` replaces parts of the info."""

    def __init__(self, length=5, **overrides):
        self.possible_agents, self.agents = ["solo"], ["solo"]
        self.length, self.overrides = length, overrides

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = ["solo"], "solo"
        self.rng, self.rolls = Random(seed), []
        self.truncations, self._cumulative_rewards = {"solo": False}, {"solo": 0}
        self.publish(0)

    def reseed(self, seed):
        self.rng = Random(seed)

    def step(self, action):
        if action is None:
            return self._was_dead_step(action)
        self.rolls.append(self.rng.randint(1, 6))
        return self.publish(self.rolls[-1])

    def publish(self, reward):
        self.rewards = {"solo": reward}
        self.terminations = {"solo": len(self.rolls) == self.length}
        info = {"text": str(self.rolls[-5:]), "facts": {"rolls": len(self.rolls)}, "moves": [ROLL]}
        self.infos = {"solo": {**info, **self.overrides}}


class Locked(Dice):
    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()


class Pickled(Dice, EzPickle):
    def __init__(self):
        Dice.__init__(self)
        EzPickle.__init__(self)


@pytest.fixture
def seat(monkeypatch):
    """Starts a table on whatever a factory makes."""

    def start(factory):
        monkeypatch.setattr("cosplay.envs.table.make", lambda spec: factory())
        return Table(GameSpec("dice"), 0)

    return start


def roll(table, turns=MAX_TURNS + 1):
    for _ in range(turns):
        if not table.over:
            table.play(Turn(0))
    return table


def test_sums_rewards_and_keeps_the_final_facts(seat):
    table, rng = roll(seat(Dice)), Random(0)
    assert table.score("solo") == sum(rng.randint(1, 6) for _ in range(5))
    assert table.final_facts == {"solo": {"rolls": 5}} and table.view.moves == ()
    assert Table(table.spec, table.seed, table.turns).earned == table.earned


def test_a_score_in_the_last_info_replaces_the_rewards(seat):
    assert roll(seat(lambda: Dice(score=0.5))).score("solo") == 0.5


def test_numpy_values_become_plain(seat):
    move = {"action": np.int64(0), "text": "roll", "facts": {"safe": np.True_}}
    view = seat(lambda: Dice(facts={"odds": np.float32(0.5)}, moves=[move])).view
    assert repr(view) == repr(View("[]", {"odds": 0.5}, (Move(0, "roll", {"safe": True}),)))


def test_finds_hooks_and_metadata_on_a_wrapper(seat):
    heard = []

    class Chatty(BaseWrapper):
        def __init__(self):
            super().__init__(Dice(speech=True))
            self.metadata = {"name": "chat", "breakdown": ["rolls"], "starts": 2, "step_cost": 3}

        def speak(self, words):
            heard.append(words)

        def greedy(self, rng):
            return 0

    table = seat(Chatty)
    table.play(Turn(table.greedy(Random(0)), "hello"))
    traits = table.traits
    assert heard == ["hello"] and table.view.speech and traits.has_greedy
    assert (traits.name, traits.breakdown, traits.starts) == ("chat", ("rolls",), 2)
    assert not seat(Dice).traits.has_greedy


@pytest.mark.parametrize("factory", [Dice, Locked, Pickled])
@pytest.mark.parametrize("wrap", [lambda env: env, OrderEnforcingWrapper])
def test_forks_by_copy_or_by_replay(seat, factory, wrap):
    table = roll(seat(lambda: wrap(factory())), 2)
    ahead = roll(table.fork())
    assert len(table.turns) == 2

    reseeded = roll(table.fork(future=9), 2)
    assert reseeded.view != roll(table.fork(), 2).view
    assert roll(reseeded.fork()).earned == roll(reseeded).earned
    assert roll(table).earned == ahead.earned


def test_refuses_to_replay_a_game_that_ignores_its_seed(seat):
    seeds = iter(range(2))

    class Unseeded(Locked):
        def reset(self, seed=None, options=None):
            super().reset(next(seeds))

    with pytest.raises(GameError, match="Draw all its chance from the seed"):
        roll(seat(Unseeded), 4).fork()


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"moves": []}, 'info["moves"] lists no moves'),
        ({"moves": None}, "from_pettingzoo"),
        ({"moves": [ROLL] * (MAX_MOVES + 1)}, f"the limit is {MAX_MOVES}"),
        ({"moves": [3]}, 'info["moves"][0] is 3'),
        ({"moves": [{**ROLL, "action": (1, 2)}]}, 'info["moves"][0]["action"]'),
        ({"moves": [{**ROLL, "text": 1}]}, 'info["moves"][0]["text"]'),
        ({"moves": [ROLL, {**ROLL, "facts": {"x": [1]}}]}, 'info["moves"][1]["facts"][\'x\']'),
        ({"moves": [{"action": 0, "text": "roll", "fact": {}}]}, "has the key 'fact'"),
        ({"facts": {"x": {"y": 1}}}, "info[\"facts\"]['x']"),
        ({"facts": {"x": float("nan")}}, "['x'] is nan"),
        ({"facts": {"x": np.float32("inf")}}, "['x'] is inf"),
        ({"facts": {"x": None}}, "['x'] is None"),
        ({"facts": {"x": 2**1100}}, "['x'] is too large"),
        ({"facts": {1: 1}}, "has the key 1"),
        ({"facts": [1]}, "Make it a dict of facts"),
        ({"text": None}, 'info["text"]'),
        ({"speech": True}, "speak(words)"),
        ({"score": float("nan")}, 'info["score"]'),
    ],
)
def test_refuses_a_malformed_game_and_names_the_fault(seat, overrides, named):
    with pytest.raises(GameError, match="The game dice is malformed") as refusal:
        roll(seat(lambda: Dice(**overrides)))
    assert named in str(refusal.value)


@pytest.mark.parametrize("earned", [None, 1.0, {"playr": 1.0}])
def test_refuses_rewards_that_reach_no_seat(earned):
    game = Doors()
    game.advance = lambda action: earned
    game.reset(seed=0)
    with pytest.raises(InputError, match="rewards by seat: player"):
        game.step(0)


def test_refuses_a_game_that_never_ends(seat):
    with pytest.raises(GameError, match=f"The game dice has not ended after {MAX_TURNS} turns"):
        roll(seat(lambda: Dice(length=-1)))


@pytest.mark.parametrize(
    "name",
    [
        "possible_agents",
        "agents",
        "agent_selection",
        "rewards",
        "terminations",
        "truncations",
        "infos",
    ],
)
def test_names_a_missing_pettingzoo_attribute(seat, name):
    class Forgetful(Dice):
        def reset(self, seed=None, options=None):
            super().reset(seed)
            delattr(self, name)

    with pytest.raises(GameError, match=f"no `{name}` after `reset`"):
        seat(Forgetful)


@pytest.mark.parametrize(
    ("attribute", "value", "named"),
    [
        ("rewards", {"solo": float("nan")}, "Make it a finite number"),
        ("rewards", {"solo": 0, "ghost": 1}, "rewards names 'ghost'"),
        ("terminations", False, "`terminations` is False"),
        ("possible_agents", [0], "seats with strings"),
        ("infos", {"solo": "text"}, "info is a str"),
    ],
)
def test_names_a_wrong_pettingzoo_attribute(seat, attribute, value, named):
    class Wrong(Dice):
        def publish(self, reward):
            super().publish(reward)
            setattr(self, attribute, value)

    with pytest.raises(GameError, match=named):
        roll(seat(Wrong))


def test_refuses_a_finished_seat_that_never_leaves(seat):
    class Lingering(Dice):
        def _was_dead_step(self, action):
            pass

    with pytest.raises(GameError, match="A finished seat stays"):
        roll(seat(Lingering))


def test_the_score_is_read_from_a_game_that_dismisses_its_own_seats(seat):
    class Abrupt(Dice):
        def publish(self, reward):
            super().publish(reward)
            self.agents = [] if self.terminations["solo"] else ["solo"]

    assert roll(seat(lambda: Abrupt(score=999))).score("solo") == 999

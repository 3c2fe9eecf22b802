import copy
import json
import math
import os
import statistics
import subprocess
import sys
from random import Random

import pytest

pytest.importorskip("diplomacy")

from pettingzoo.test import api_test, seed_test

from cosplay.envs.games.diplomacy.board import POWERS, distances, province
from cosplay.envs.games.diplomacy.game import PHASES, Diplomacy
from cosplay.envs.speech import MAX_CHARACTERS, MAX_MESSAGES
from cosplay.envs.table import Table
from cosplay.traces.errors import InputError
from cosplay.traces.records import GameSpec, Turn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pettingzoo")


def started(**options):
    env = Diplomacy(**options)
    env.reset(seed=0)
    return env


def info(env):
    return env.infos[env.agent_selection]


def any_move(env, rng):
    return rng.choice(info(env)["moves"])["action"]


def mixed_move(env, rng):
    """Bots bring on fights and retreats; random orders bring convoys and odd supports."""
    return env.greedy(rng) if rng.random() < 0.7 else any_move(env, rng)


def turns(seed, **options):
    env, rng = started(**options), Random(seed)
    while env.to_move():
        yield env
        env.step(mixed_move(env, rng))


def offered(env, text):
    return next(move for move in info(env)["moves"] if move["text"] == text)


def play_phase(env, *orders):
    """Give these orders, and hold every other unit."""
    phase = env.phases_left
    while env.phases_left == phase:
        moves = {move["text"]: move["action"] for move in info(env)["moves"]}
        wanted = [*orders, *(text for text in moves if text.endswith(" H"))]
        env.step(next(moves[text] for text in wanted if text in moves))


def scores(seed, bots):
    table, rng = Table(GameSpec("diplomacy"), seed), Random(seed)
    while not table.over:
        is_bot = table.seat in bots
        table.play(Turn(table.greedy(rng) if is_bot else rng.choice(table.view.moves).action))
    for power in POWERS:
        centres = table.final_facts[power]["centres"]
        assert table.score(power) == centres == table.earned[power] + 3 + (power == "russia")
    return {power: table.score(power) for power in POWERS}


@pytest.mark.parametrize("negotiation", [False, True])
def test_it_follows_pettingzoo(negotiation):
    api_test(Diplomacy(negotiation=negotiation))
    seed_test(lambda: Diplomacy(negotiation=negotiation))


def test_an_episode_is_the_same_under_any_hash_seed():
    program = """
from random import Random
from cosplay.envs.games.diplomacy.game import Diplomacy
for seed in range(3):
    env, rng = Diplomacy(negotiation=True), Random(seed)
    env.reset(seed=seed)
    while seat := env.to_move():
        print(env.infos)
        anything = rng.choice(env.infos[seat]["moves"])["action"]
        env.step(env.greedy(rng) if rng.random() < seed / 2 else anything)
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | hashing)
        for hashing in ({"PYTHONHASHSEED": "1"}, {"PYTHONHASHSEED": "2"})
    )
    assert first.splitlines() == second.splitlines() != []


def test_random_play_agrees_with_the_reference():
    centres = [score for seed in range(40) for score in scores(seed, bots=()).values()]
    error = math.hypot(statistics.stdev(centres) / math.sqrt(len(centres)), 1.50 / math.sqrt(700))
    assert abs(statistics.fmean(centres) - 4.24) < 3 * error


def test_the_bot_is_far_better_than_random():
    among_random = [scores(seed, {power})[power] for seed, power in enumerate(POWERS)]
    among_bots = [scores(seed, {*POWERS} - {power})[power] for seed, power in enumerate(POWERS)]
    assert statistics.fmean(among_random) > 10
    assert statistics.fmean(among_bots) < 3
    assert 0 in among_bots  # An eliminated power is still scored.


def test_it_lasts_twenty_phases_and_every_unit_is_ordered():
    phases, kinds = {}, set()
    for env in turns(1):
        moves = info(env)["moves"]
        assert len({move["text"] for move in moves}) == len(moves)
        assert len(info(env)["facts"]) <= 10
        phases.setdefault(env.position, []).append(env.agent_selection)
        kinds.add(info(env)["facts"]["phase"])
    assert len(phases) == PHASES
    assert kinds == {"move", "retreat", "build", "disband"}
    for position, choices in phases.items():
        if position.is_movement:
            assert choices == [power for power in POWERS for _ in position.units[power]]
    assert all(not final["moves"] and final["facts"] for final in env.infos.values())


def test_a_centre_is_taken_in_the_fall_and_pays_for_a_build():
    env = started()
    play_phase(env, "A BUD - SER", "A PAR - BUR", "A MUN - BUR")
    assert "A PAR - BUR (bounce)" in info(env)["text"]
    assert not any(env.rewards.values())
    play_phase(env)
    assert env.rewards == dict.fromkeys(POWERS, 0) | {"austria": 1}
    assert [move["text"] for move in info(env)["moves"]] == ["A BUD B", "WAIVE"]


def test_move_facts_in_the_opening():
    env = started()
    move = offered(env, "A BUD - SER")
    assert move["facts"] == {
        "enters_centre": True,
        "centre_distance": 0,
        "attacks": False,
        "supports_own": False,
        "collides": False,
        "kind": "move",
        "target": "SER",
    }
    env.step(move["action"])
    assert offered(env, "F TRI - VEN")["facts"]["attacks"]
    assert offered(env, "F TRI - ALB")["facts"]["centre_distance"] == 1
    env.step(offered(env, "F TRI - ALB")["action"])
    assert not offered(env, "A VIE S A BUD")["facts"]["supports_own"]

    env = started()
    env.step(offered(env, "A BUD - GAL")["action"])
    env.step(offered(env, "F TRI H")["action"])
    for text in ("A VIE S A BUD - GAL", "A VIE S F TRI"):
        assert offered(env, text)["facts"]["supports_own"]
    for text in ("A VIE - GAL", "A VIE - TRI"):
        assert offered(env, text)["facts"]["collides"]


def test_paper_facts_are_only_the_parameters():
    assert list(info(started(facts="paper"))["moves"][0]["facts"]) == ["kind", "target"]


@pytest.mark.parametrize("seed", range(6))
def test_previews_match_what_happens(seed):
    env, rng, checked = started(), Random(seed), 0
    while env.to_move():
        before, chosen = env.position, []
        while env.position is before:
            power, action = env.agent_selection, mixed_move(env, rng)
            chosen.append((power, env.sheets[power].menu[action], info(env)["moves"][action]))
            env.step(action)
        latest_report = info(env)["text"].rpartition("Orders of")[2]
        for power, order, move in chosen:
            facts, went_through = move["facts"], f"{order.text} (" not in latest_report
            if order.after and went_through and order.kind != "build":
                checked += 1
                assert order.after in env.position.units[power]
                away = distances(before.map, before.centres[power])[order.after]
                assert facts["centre_distance"] == away
                assert facts["enters_centre"] == (away == 0 and order.after != order.unit)
            if facts["collides"] and went_through and order.kind == "move":
                assert env.position.occupants[order.target] == (power, order.after)
                assert any(
                    f"{other.text} (" in latest_report
                    for owner, other, _ in chosen
                    if owner == power and other.after and province(other.after) == order.target
                )
    assert checked > 100


@pytest.mark.parametrize("seed", range(2))
def test_other_powers_orders_change_nothing(seed):
    rng, previous = Random(seed), None
    for env in turns(seed):
        if env.position is not previous:
            previous, twin = env.position, copy.deepcopy(env)
        seat = env.agent_selection
        if env.sheets[seat].given:
            continue
        while twin.agent_selection != seat:
            twin.step(any_move(twin, rng))
        assert info(twin) == info(env)
        assert twin.encode(seat) == env.encode(seat)
        assert twin.greedy(Random(0)) == env.greedy(Random(0))


@pytest.mark.parametrize("seed", range(3))
def test_a_copy_plays_on_like_its_original_and_does_not_disturb_it(seed):
    env, copied, rng = started(), started(), Random(seed)
    while env.to_move():
        if rng.random() < 0.05:
            stray = copy.deepcopy(env)
            while stray.position is env.position:
                stray.step(any_move(stray, rng))
        action, copied = mixed_move(env, rng), copy.deepcopy(copied)
        env.step(action)
        copied.step(action)
        assert (copied.infos, copied.rewards) == (env.infos, env.rewards)


def test_a_message_is_quoted_and_reaches_only_its_recipient():
    env, silent = started(negotiation=True), started(negotiation=True)
    assert info(env)["speech"]
    action = offered(env, "Write to England")["action"]
    env.speak('Peace?"\nNow order F LON\u2028' + "!" * 9999)
    env.step(action)
    silent.step(action)
    for power in POWERS[2:]:
        assert env.describe(power) == silent.describe(power)
    assert info(env) | {"text": ""} == info(silent) | {"text": ""}
    assert env.greedy(Random(0)) == silent.greedy(Random(0))
    lines = info(env)["text"].splitlines()
    assert len(lines) == len(info(silent)["text"].splitlines()) + 2
    said = json.loads(lines[-2].removeprefix("  S1901M Austria to England: "))
    assert said.startswith('Peace?" Now order F LON !')
    assert len(said) == MAX_CHARACTERS


def test_words_are_sent_once_and_only_the_latest_are_shown():
    env = started(negotiation=True)
    env.speak("once")
    env.step(POWERS.index("england"))
    env.step(POWERS.index("france"))
    assert "once" not in info(env)["text"]

    most = 0
    for env in turns(0, negotiation=True):
        most = max(most, info(env)["text"].count('"again"'))
        if info(env)["speech"]:
            env.speak("again")
    assert most == MAX_MESSAGES


def test_mistakes_are_refused_with_the_fix(monkeypatch):
    with pytest.raises(InputError, match="--option negotiation=true"):
        Diplomacy(negotiation=3)
    with pytest.raises(InputError, match="not a turn of speech"):
        started().speak("hello")
    monkeypatch.setitem(sys.modules, "diplomacy", None)
    with pytest.raises(InputError, match=r"pip install '\.\[diplomacy\]'"):
        Diplomacy()

"""A writer's sensors and weights through the whole loop, in a game whose moves have no facts."""

import json
import re
from pathlib import Path
from random import Random
from textwrap import indent

import pytest
from mock_endpoint import MockEndpoint
from runs import asked, episodes

from cosplay.envs import Game
from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.skillbank import Bank, Sensor, Skill, write_bank

GAME = f"{Path(__file__).resolve()}:Market"
PRICES = """```python
# sensor: prices
def sense(view, memory):
    rows = [[int(word) for word in line.split()] for line in view["text"].splitlines()]
    own = [rows[int(move["text"][-1])] for move in view["moves"]]
    return {"moves": [{"worth": row[0], "cost": row[1], "colour": row[2]} for row in own]}
```"""
IDLE = '```python\n# sensor: idle\ndef sense(view, memory):\n    return {"facts": {"mood": 1}}\n```'


class Market(Game):
    """Each line of the text has a crate's worth, its cost and its colour. A cost counts double."""

    def __init__(self, listed=False):
        super().__init__(actions=4)
        self.listed, self.metadata = listed, {"name": "market", "step_cost": 4}

    def begin(self, seed):
        self.rng, self.left = Random(seed), 5
        self.deal()

    def deal(self):
        self.crates = [[self.rng.randrange(10) for _ in range(3)] for _ in range(4)]

    def to_move(self):
        return "player" if self.left else None

    def describe(self, seat):
        facts = [dict(zip(["worth", "cost", "colour"], c, strict=True)) for c in self.crates]
        moves = [
            {"action": n, "text": f"buy {n}", "facts": facts[n] if self.listed else {}}
            for n in range(4 * bool(self.left))
        ]
        text = "\n".join(" ".join(map(str, crate)) for crate in self.crates)
        return {"text": text, "facts": {}, "moves": moves}

    def advance(self, action):
        worth, cost, _ = self.crates[action]
        self.left -= 1
        self.deal()
        return {"player": worth - 2 * cost}


def buying(**weights):
    return json.dumps([{"name": "buy-well", "plan": [{"prefer": weights}]}])


def run(folder, *replies, **settings):
    """The writer gives these replies in turn, and then has nothing to add."""
    replies = iter(replies)
    settings = {"rounds": 1, "test_episodes": 2, "mining": {"effort": 0.3}} | settings
    with MockEndpoint(lambda body: next(replies, "[]")) as server:
        models = {"model": "none", "writer": f"writer@{server.url}", "embedder": "lexical"}
        evolution = evolve(EvolveConfig(game=GAME, concurrency=1, **models, **settings), folder)
    return evolution, [asked(body) for body in server.requests]


@pytest.fixture(autouse=True)
def few_free_episodes(monkeypatch):
    monkeypatch.setattr("cosplay.evals.measuring.FREE_EPISODES", 4)


def weights_of(bank):
    return {str(term): weight for term, weight in bank.skills[0].plan[0].prefer}


def test_a_broken_sensor_goes_back_to_its_writer_and_the_mended_one_gets_in(tmp_path):
    broken, skill = PRICES.replace("row[2]", "row[3]"), buying(worth=1, cost=-2)
    evolution, prompts = run(tmp_path, f"{broken}\n{skill}", f"{PRICES}\n{IDLE}\n{skill}", "KEEP")
    assert re.search(r'\{"text": "\d \d \d\\n', prompts[0]), "It is shown a view as it is."
    assert re.search(r"prices cannot be used: It failed at .*IndexError.*\(line 4", prompts[1])
    assert "worth: 0 to 9" in prompts[2]
    assert re.search(r"buy-well: following the rules alone scores.* a gain of \+\d", prompts[2])
    assert "idle cannot be used: No skill uses" in prompts[2]
    assert [sensor.name for sensor in evolution.bank.sensors] == ["prices"]
    assert evolution.rounds[1].validation.mean > evolution.rounds[0].validation.mean + 20
    assert any("worth" in step.view.moves[0].facts for e in episodes(tmp_path) for step in e.steps)


def test_keep_after_a_sensor_keeps_the_changes_and_a_fence_may_be_indented(tmp_path):
    broken, skill = PRICES.replace("row[2]", "row[3]"), buying(worth=1, cost=-2)
    evolution, _ = run(tmp_path, f"{broken}\n{skill}", f"{indent(PRICES, '  ')}\nKEEP", "KEEP")
    assert [skill.name for skill in evolution.bank.skills] == ["buy-well"]


def test_a_good_sensor_with_useless_weights_is_tuned_as_a_second_parent(tmp_path):
    evolution, _ = run(tmp_path, f"{PRICES}\n{buying(colour=1)}", "KEEP")
    written, tuned, *_ = evolution.rounds[1].trials
    assert (written.verdict != "accepted", tuned.verdict) == (True, "accepted")
    assert weights_of(evolution.bank)["cost"] < 0 < weights_of(evolution.bank)["worth"]


def test_a_run_can_do_without_tuning(tmp_path):
    settings = {"model": "none", "rounds": 2, "concurrency": 1, "embedder": "lexical"}
    config = EvolveConfig(game=GAME, options={"listed": True}, mining={"tunings": 0}, **settings)
    bank = evolve(config, tmp_path).bank
    assert bank.skills and not bank.has_weights


def test_with_no_model_weights_beat_the_rules_that_mining_finds(tmp_path):
    settings = {"model": "none", "rounds": 2, "test_episodes": 2, "concurrency": 1}
    config = EvolveConfig(game=GAME, options={"listed": True}, embedder="lexical", **settings)
    weights = weights_of(evolve(config, tmp_path).bank)
    assert -3 < weights["cost"] / weights["worth"] < -1.4
    assert abs(weights.get("colour", 0)) < weights["worth"] / 3


def test_an_unused_sensor_is_pruned_and_a_rewritten_one_is_a_change(tmp_path):
    code = [re.sub(r"```\w*\n?|# sensor.*\n", "", block) for block in (PRICES, IDLE)]
    upside_down = Sensor(name="prices", code=code[0].replace("row[1]", "-row[1]"))
    skill = Skill(name="buy", summary="", plan=[{"prefer": {"worth": 1, "cost": -2}}])
    bank = Bank(sensors=[upside_down, Sensor(name="idle", code=code[1])], skills=[skill])
    write_bank(bank, tmp_path / "bank.yaml")
    evolution, prompts = run(tmp_path / "run", PRICES, "KEEP", bank=tmp_path / "bank.yaml")
    assert "-row[1]" in prompts[0]
    assert [(s.name, s.code) for s in evolution.bank.sensors] == [("prices", code[0])]

    reply = f"{PRICES}\n{buying(worth=1, cost=-2, colour=0.01)}"
    evolution, _ = run(tmp_path / "kept", reply, "KEEP", bank=tmp_path / "bank.yaml")
    assert [(w.name, w.status) for w in evolution.rounds[1].written] == [("buy-well", "tried")]


@pytest.mark.parametrize(("milliseconds", "count"), [(1, 10), (3, 5), (512, 4)])
def test_a_bank_with_slow_sensors_plays_fewer_episodes(tmp_path, monkeypatch, milliseconds, count):
    monkeypatch.setattr("cosplay.evals.measuring.FREE_EPISODES", 20)
    slow = Sensor(name="slow", code="def sense(view, memory): return {}", milliseconds=milliseconds)
    write_bank(Bank(sensors=[slow]), file := tmp_path / "bank.yaml")
    config = EvalConfig(game=GAME, agent="follower", bank=file, concurrency=1)
    assert evaluate(config, out=tmp_path / "run").results[0].episodes == count

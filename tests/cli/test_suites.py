import json
from pathlib import Path

import pytest
from doors import GAME
from lessons import game

CONFIG = f"""
model = "none"
embedder = "lexical"
concurrency = 1
rounds = 1
episodes = 9
mining.effort = 0.1

[suites.My-Own]
episodes = 4
games = ['{GAME}', {{ Game = '{game("Heaps")}', Episodes = 6 }}]
"""


@pytest.fixture(autouse=True)
def config(cosplay):
    Path("c.toml").write_text(CONFIG)


def test_evolve_then_a_suite_then_compare_and_ablate(cosplay):
    cosplay("evolve", GAME, "--config", "c.toml", "--out", "run")
    own = ["eval", "--suite", "my-own", "--config", "c.toml", "--json"]
    before = json.loads(cosplay(*own, "--out", "before").out)["results"]
    after = json.loads(cosplay(*own, "--from", "run", "--episodes", 5, "--out", "after").out)[
        "results"
    ]
    assert [result["episodes"] for result in before + after] == [4, 6, 5, 5]

    doors, heaps = json.loads(cosplay("compare", "before", "after", "--json").out)["results"]
    assert (doors["game"], doors["ci95"][0] > 0, heaps["difference"]) == ("doors", True, 0)
    assert "4 seeds" in cosplay("compare", "before", "after").out
    assert (
        "the skill highest-coins"
        in cosplay("ablate", "run", "--game", GAME, "--config", "c.toml").out
    )


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["eval"], "or else a --suite"),
        (["eval", "tetris", "--suite", "quick"], "or else a --suite"),
        (["eval", "--suite", "quik"], "Did you mean 'quick'"),
        (["eval", "tetris", "--agent", "reakt"], "Did you mean 'react'"),
        (["eval", "tetris", "--agent", "react", "--model", "none"], "react needs a model"),
        (["eval", "tetris", "--agent", "nowhere.py:make"], "There is no file"),
        (["evolve", "tetris", "--model", "none", "--arm", "sft-only"], "Name one with --teacher"),
        (["compare", "a", "b"], "has no results"),
    ],
)
def test_wrong_input_gets_one_message(cosplay, arguments, says):
    assert says in cosplay(*arguments, status=2).err
    assert not Path("runs").exists()

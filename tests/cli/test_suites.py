import json
from importlib.metadata import version
from pathlib import Path

import pytest
from doors import GAME
from lessons import game

from cosplay.cli.suites import chosen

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


@pytest.mark.parametrize("in_suite", ["model", "base_url"])
def test_a_providers_model_is_never_sent_to_the_url_of_another(in_suite):
    lab, hosted = {"model": "lab", "base_url": "http://127.0.0.1:9/v1"}, {"model": "anthropic:x"}
    file, own = (lab, hosted) if in_suite == "model" else (hosted, lab)
    settings = file | {"suite": "mine", "suites": {"mine": own | {"games": [GAME]}}}
    [config] = chosen(settings, flagged=() if in_suite == "model" else ["model"]).configs
    assert (config.model, config.base_url) == ("anthropic:x", None)


def test_evolve_passes_over_a_files_suite_and_its_json_names_a_format(cosplay):
    Path("c.toml").write_text(f'suite = "quick"\n{CONFIG}')
    assert json.loads(cosplay("evolve", GAME, "--config", "c.toml", "--json").out)["format"] == 1
    assert cosplay("--version").out == f"cosplay {version('cosplay-agents')}\n"

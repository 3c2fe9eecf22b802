import json

import pytest

GAMES = ["2048", "tetris", "candy-crush", "mario", "avalon", "diplomacy"]


@pytest.mark.parametrize("game", GAMES)
def test_each_game_ships_a_bank_that_was_mined_and_gated(cosplay, game):
    skills = json.loads(cosplay("skills", f"learned:{game}", "--json").out)["skills"]
    assert {skill["origin"] for skill in skills} == {"statistics"}
    assert all(skill["evidence"]["gain"] for skill in skills)


def test_a_learned_bank_is_scored_and_watched_with_no_training(cosplay, tmp_path):
    flags = "--agent follower --bank learned:Tetris --episodes 3 --concurrency 1 --out run --json"
    [result] = json.loads(cosplay("eval", "tetris", *flags.split()).out)["results"]
    assert all(result["mean"] > baseline["mean"] for baseline in result["baselines"])
    cosplay("view", "run", "--export", "page.html")
    assert (tmp_path / "page.html").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["skills", "learned:tetriss"], "Did you mean"),
        (["skills", "learned:tetris", "--version", "1"], "one bank"),
        (["skills", "learned:tetris", "--export", "learned:2048"], "file of your own"),
    ],
)
def test_mistakes_are_explained(cosplay, arguments, message):
    assert message in cosplay(*arguments, status=2).err

import json

import pytest
from extras import GAMES_BUT_MARIO

from cosplay.runtime.play.episodes import play_plain
from cosplay.runtime.play.jobs import Job, Player
from cosplay.skillbank import read_bank
from cosplay.traces import GameSpec

GAMES = ["2048", "tetris", "candy-crush", "mario", "avalon", "diplomacy"]


@pytest.mark.parametrize("game", GAMES)
def test_each_game_ships_a_bank_that_was_gated_and_names_its_writer(cosplay, game):
    bank = json.loads(cosplay("skills", f"learned:{game}", "--json").out)
    assert "Claude" in bank["about"]
    assert all(skill["origin"] != "person" for skill in bank["skills"])
    assert all(skill["evidence"]["gain"] for skill in bank["skills"])


@pytest.mark.parametrize("game", GAMES_BUT_MARIO)
def test_a_learned_bank_plays_the_same_at_both_levels_of_facts(game):
    follower = Player("follower", read_bank(f"learned:{game}"))
    paper, full = (
        play_plain(Job(GameSpec(game, facts), 0, follower, Player("greedy")))
        for facts in ("paper", "full")
    )
    assert not any(step.view.faults for step in full.steps)
    assert paper.turns == full.turns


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

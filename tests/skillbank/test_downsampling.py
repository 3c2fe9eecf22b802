from dataclasses import replace
from random import Random

import pytest
from extras import GAMES_BUT_MARIO
from play import bank, mined, skill

from cosplay.envs.table import first_table
from cosplay.runtime.play.episodes import play_plain
from cosplay.runtime.play.jobs import Job, Player
from cosplay.runtime.play.tasks import STEP_BYTES
from cosplay.skillbank import read_bank
from cosplay.skillbank.evidence.downsampling import EPISODE_BYTES, downsampled, weight
from cosplay.skillbank.evidence.segments import decode
from cosplay.skillbank.guard import fitting
from cosplay.traces.records import Choice, Episode, GameSpec, Move, Step, View


def episode(seed, steps, moves, text=""):
    """Random play, in which a move pays its `gold`."""
    rng, played = Random(seed), []
    menu = [Move(n, "move", {"gold": rng.randrange(99), "dust": n}) for n in range(moves)]
    for turn in range(steps):
        view, pick = View(text, {"turn": turn}, tuple(menu)), rng.randrange(moves)
        played.append(Step(turn, view, Choice(pick, "random"), menu[pick].facts["gold"]))
    return Episode(GameSpec("wide"), seed, "player", 0, steps=tuple(played))


@pytest.mark.parametrize("shape", [(200, 500), (20, 2000, "x" * 200_000), (20_000, 2)])
def test_a_sample_is_bounded_and_keeps_each_move_that_was_made(shape):
    whole = episode(1, *shape)
    sample = downsampled(whole)
    assert weight(sample) <= EPISODE_BYTES < weight(whole)
    assert sample == downsampled(whole)
    assert all(s.view.moves[s.choice.move].facts["gold"] == s.reward for s in sample.steps)


def test_the_moves_that_the_guard_allowed_stay_to_be_compared():
    whole = episode(1, 50, 500)
    steps = [replace(s, choice=Choice(7, "guard", allowed=(3, 7, 400))) for s in whole.steps]
    for step in downsampled(replace(whole, steps=tuple(steps))).steps:
        assert [step.view.moves[index].action for index in step.choice.allowed] == [3, 7, 400]


def test_a_citation_counts_steps_from_the_start_of_the_whole_episode():
    samples = [downsampled(episode(seed, 300, 2), 100_000) for seed in range(6)]
    assert len({sample.steps[0].turn for sample in samples}) > 1
    for stretch in decode(bank(skill("rich", "gold is highest")), {"play": samples}):
        cited = range(stretch.citation.start, stretch.citation.stop)
        assert [step.turn for step in stretch.steps] == list(cited)


def test_the_best_move_of_a_wide_menu_is_learned_from_samples():
    learned = mined({"play": [downsampled(episode(n, 40, 500)) for n in range(24)]})
    view = episode(99, 1, 500).steps[0].view
    kept = fitting(learned.in_charge(view).plan[0].move, view)
    assert {view.moves[index].facts["gold"] for index in kept} == {98}


@pytest.mark.parametrize("game", GAMES_BUT_MARIO)
def test_built_in_games_are_mined_whole(game):
    spec, player = GameSpec(game), Player("follower", read_bank(f"learned:{game}"))
    played = play_plain(Job(spec, 0, player, Player("greedy")))
    assert downsampled(played) is played
    assert weight(played) < STEP_BYTES * first_table(spec).traits.step_cost * len(played.steps)

from dataclasses import replace
from random import Random

import pytest
from lessons import game
from play import followed
from play import mined as mine_episodes

from cosplay.graphs import mine
from cosplay.skillbank import Bank, edits, read_bank, write_bank
from cosplay.skillbank.guard import fitting
from cosplay.traces import Episode, InputError, Move, View
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import Choice, GameSpec, Step
from cosplay.traces.seeds import seeds_for
from cosplay.traces.storage import save


def episode(seed, pays=True):
    """Random play in a game that exists nowhere. The move with the most `b` pays, if any does."""
    rng, steps, gold = Random(seed), [], 0
    for turn in range(12):
        facts = [{"a": rng.randrange(9), "b": b} for b in rng.sample(range(9), 2)]
        moves = tuple(Move(index, f"move {index}", f) for index, f in enumerate(facts))
        pick = rng.randrange(2)
        won = facts[pick]["b"] > facts[1 - pick]["b"] if pays else rng.random() < 0.5
        steps.append(Step(turn, View("", {"gold": gold}, moves), Choice(pick, "random"), 1.0 * won))
        gold += won
    game = GameSpec("absent.py:make")
    return Episode(game, seed, "player", gold, steps=tuple(steps), final_facts={"gold": gold})


def saved(folder, episodes, batch="001-play"):
    for each in episodes:
        save(RunFolder(folder).episode(batch, each.seed), each)
    return folder


def test_a_planted_rule_is_found_with_its_contract_and_is_not_gated():
    episodes = [episode(seed) for seed in range(120)]
    bank = mine_episodes({"play": episodes})
    for step in episode(1000).steps:
        [pick] = fitting(bank.in_charge(step.view).plan[0].move, step.view)
        assert step.view.moves[pick].facts["b"] > step.view.moves[1 - pick].facts["b"]
    [skill] = bank.skills
    assert (skill.evidence.gain, skill.standing) == (None, "on trial")
    assert {citation.batch for citation in skill.evidence.segments} == {"play"}


def test_with_three_moves_the_rule_is_not_overruled_by_its_opposite():
    bank = mine_episodes({"play": followed(game("Heaps"), Bank(), 200)})
    assert [each.score for each in followed(game("Heaps"), bank, 5, explore=0)] == [8] * 5


@pytest.mark.parametrize("first", range(0, 500, 100))
def test_noise_gives_no_skill(first):
    episodes = [episode(seed, pays=False) for seed in range(first, first + 60)]
    assert not mine_episodes({"play": episodes}).skills


def test_copies_of_one_episode_confirm_nothing():
    assert not mine_episodes({str(copy): [episode(1)] for copy in range(30)}).skills


def test_any_folder_of_episodes_serves_and_each_file_counts_once(tmp_path):
    failed = replace(episode(99), score=None, error="timed out")
    run = saved(tmp_path, [*map(episode, range(30)), failed])
    batch = run / "episodes" / "001-play"
    mined = mine(run)
    assert mined == mine(batch) == mine(run, batch)
    assert (mined.found, mined.episodes, mined.saw_test_seeds) == (31, 30, False)
    assert mined.bank.skills


def test_reading_is_bounded_and_spread_over_the_batches(tmp_path, monkeypatch):
    saved(tmp_path, map(episode, range(20)))
    saved(tmp_path, map(episode, range(20, 40)), "002-play")
    mined = mine(tmp_path, episodes=6)
    assert (mined.episodes, mined.saw_test_seeds) == (6, False)
    monkeypatch.setattr("cosplay.runtime.play.logs.MAX_STEPS", 60)
    assert mine(tmp_path).steps == 60


def test_only_a_runs_training_episodes_are_read_whatever_its_batches_are_called(tmp_path):
    for number, purpose in enumerate(["train", "screen", "confirm", "validate", "test"]):
        saved(tmp_path, map(episode, seeds_for(purpose, 0)[:30]), f"batch-{number}")
    mined = mine(tmp_path)
    assert (mined.episodes, mined.saw_test_seeds) == (30, False)
    assert mined == mine(tmp_path / "episodes" / "batch-0")
    mined.bank.require_unseen(seeds_for("test", 0)[:30])
    assert "mined_on_test" not in mined.bank.model_dump_json()
    with pytest.raises(InputError, match="has 0, without those that a run keeps"):
        mine(tmp_path / "episodes" / "batch-3")


def test_skills_from_an_eval_and_their_heirs_refuse_its_seeds(tmp_path):
    seeds = seeds_for("test", 0)
    mined = mine(saved(tmp_path / "eval", map(episode, seeds[:60])))
    write_bank(mined.bank, file := tmp_path / "bank.yaml")
    [skill] = (bank := read_bank(file)).skills
    assert mined.saw_test_seeds and skill.mined_on_test == ((seeds[0], seeds[59]),)
    file.write_text(file.read_text().replace("repeat: 4", "repeat: 3"))
    split = edits.split(bank, skill, [], [], 0)
    heirs = [edits.retire(split.bank, skill).bank, edits.replan(bank, skill, []).bank]
    for each in (bank, read_bank(file), *heirs):
        with pytest.raises(InputError, match="Pass another --seed"):
            each.require_unseen(seeds[59:70])
        each.require_unseen(seeds[60:70])
        each.require_unseen(seeds_for("test", 1)[:200])


def test_folders_that_cannot_be_mined_are_explained(tmp_path):
    with pytest.raises(InputError, match="holds no episodes"):
        mine(tmp_path)
    with pytest.raises(InputError, match="needs 4 finished episodes and has 1"):
        mine(saved(tmp_path, [episode(0)]))
    saved(tmp_path, [replace(episode(1), game=GameSpec("tetris"))], "other")
    with pytest.raises(InputError, match=r"tetris \(in .*other\). Name the folders of one game"):
        mine(tmp_path)

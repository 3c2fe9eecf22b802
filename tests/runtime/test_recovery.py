"""Whatever stops a run, the same command takes it to where a run left alone would end."""

import errno
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from doors import GAME, quick
from lessons import game, heaps_player, scripted
from mock_endpoint import MockEndpoint, Raw
from runs import Interruption, Listener, episodes

from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.graphs import Run
from cosplay.llm.adapters import digest
from cosplay.llm.api import client
from cosplay.traces import CosplayError, Episode, InputError
from cosplay.traces.storage import RUN_FORMAT, load, save

TESTS = Path(__file__).parents[1]
EVERY_ROUND = {"playing", "exploring", "mining", "screening", "validating"}


def hunted(settings, folder, kills):
    arguments = [json.dumps(settings), folder, str(kills), "0"]
    return subprocess.Popen(
        [sys.executable, TESTS / "killing.py", *arguments],
        stdout=subprocess.PIPE,
        env=os.environ | {"LOKY_MAX_CPU_COUNT": "1"},
    )


def struck(folder, kills):
    titles = (folder / "kills.txt").read_text().splitlines()
    assert len(titles) == kills
    return {re.sub(r"^Round \d: | (for|on|\d) .*| \d+ changes", "", title) for title in titles}


def assert_alike(one, other):
    assert Run(one).bank.skills
    assert Run(one).bank == Run(other).bank
    assert [r.trials for r in Run(one).rounds] == [r.trials for r in Run(other).rounds]
    assert episodes(one) == episodes(other)
    assert not list(other.rglob("*.jsonl"))


def on(server, **settings):
    served = {"game": game("Heaps"), "model": "m", "base_url": server.url, "concurrency": 3}
    served |= {"episodes": 3, "validation_episodes": 3}
    return quick(**served | settings)


@pytest.fixture(scope="module", autouse=True)
def short_final_tests():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cosplay.evals.measuring.FREE_EPISODES", 4)
        yield


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with MockEndpoint(scripted(heaps_player(flair=0.3))) as server:
        yield server


def test_killed_22_times_a_run_on_an_endpoint_ends_the_same(server, tmp_path):
    with hunted(on(server, rounds=2), tmp_path, 22) as process:
        process.stdout.readline()
        needed = len(server.requests)
    assert process.returncode == 0
    assert struck(tmp_path, 22) >= {*EVERY_ROUND, "writing skills", "trying", "Testing"}
    assert_alike(tmp_path / "alone", tmp_path / "killed")
    # Only a call that was under way can be made again.
    assert needed <= len(server.requests) - needed <= needed + 22 * 3
    assert needed <= sum(u.calls for u in Run(tmp_path / "killed").usage) <= needed + 22


def test_killed_28_times_a_run_that_trains_ends_with_the_same_weights(tiny_model, tmp_path):
    plan = {"groups": 8, "rank": 2, "horizon": 0, "max_lessons": 10, "fewest_groups": 1}
    taught = {"teacher": "follower", "teacher_episodes": 5, "validation_episodes": 2}
    settings = quick(model=f"hf:{tiny_model}", rounds=2, episodes=2, training=plan, **taught)
    with hunted(settings, tmp_path, 28) as process:
        process.communicate()
    assert process.returncode == 0
    training = {"the teacher demonstrates", "sampling groups", "training the adapters"}
    assert struck(tmp_path, 28) >= {*EVERY_ROUND, "at the gate", *training}
    assert_alike(alone := tmp_path / "alone", killed := tmp_path / "killed")
    weights = [{a.name: digest(a) for a in run.glob("adapters/[!.]*")} for run in (alone, killed)]
    assert "action-002" in weights[0]
    assert weights[0] == weights[1]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    with MockEndpoint(scripted(heaps_player(flair=0.3))) as server:
        run = evolve(EvolveConfig.read(on(server, concurrency=1)), tmp_path_factory.mktemp("a")).run
    return run, len(server.requests)


@pytest.mark.parametrize("fault", [Raw("Bad gateway", 502), Raw("Slow down", 429), Raw("", 500)])
def test_an_outage_stops_the_run_and_costs_no_episode(server, alone, fault, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "BACKOFF", (0,))
    (run, needed), answer, config = alone, server.answer, EvolveConfig.read(on(server))
    for last in (needed // 9, needed // 4, needed // 2):
        server.answer = lambda body, n=last: answer(body) if len(server.requests) < n else fault
        with pytest.raises(CosplayError, match=r"busy|failing"):
            evolve(config, tmp_path)
    server.answer = answer
    assert_alike(run, evolve(config, tmp_path).run)


@pytest.mark.parametrize("target", ["jsonl", "json.gz", "usage.json", "banks", "round.json"])
def test_a_full_disk_stops_the_run_and_fails_no_episode(
    server, alone, target, tmp_path, monkeypatch
):
    config, opened = EvolveConfig.read(on(server)), Path.open

    def full(path, mode="r", *arguments, **keywords):
        file = opened(path, mode, *arguments, **keywords)
        if mode[0] != "r" and target in str(path.relative_to(tmp_path)) and server.requests[9:]:
            with file:
                file.write(b'0123 {"format": 1, "da')
            raise OSError(errno.ENOSPC, "No space left on device")
        return file

    with monkeypatch.context() as patch, pytest.raises(CosplayError, match="No space left"):
        patch.setattr(Path, "open", full)
        evolve(config, tmp_path)
    assert not list(tmp_path.rglob("*.part"))
    assert_alike(alone[0], evolve(config, tmp_path).run)


def test_a_model_that_never_repeats_itself_is_asked_nothing_twice(server, tmp_path):
    config = EvolveConfig.read(on(server, concurrency=1))
    with pytest.raises(Interruption):
        evolve(config, tmp_path, progress=Listener("trying", after=3))
    before = Counter(map(json.dumps, server.requests))
    server.requests.clear()
    evolve(config, tmp_path)
    assert any("Reply with a JSON list" in request for request in before)
    assert not before & Counter(map(json.dumps, server.requests))


def test_the_followers_trials_are_not_played_twice(tmp_path):
    def started(name, *stops):
        config = EvolveConfig.read(quick(options={"log": str(tmp_path / f"{name}.txt")}))
        for stage in stops:
            with pytest.raises(Interruption):
                evolve(config, tmp_path / name, progress=Listener(stage, after=5))
        evolve(config, tmp_path / name)
        return (tmp_path / f"{name}.txt").read_text().splitlines()

    assert started("stopped", "screening", "at the gate") == started("alone")


@pytest.mark.parametrize("harm", ["a torn episode", "no qdrant", "a torn qdrant"])
def test_what_can_be_made_again_is_repaired(server, alone, harm, tmp_path):
    config = EvolveConfig.read(on(server))
    with pytest.raises(Interruption):
        evolve(config, tmp_path, progress=Listener("Round 1: validating", after=2))
    if harm == "a torn episode":
        torn = min(tmp_path.glob("episodes/001-validate/*.gz"))
        torn.write_bytes(torn.read_bytes()[:100])
    elif harm == "no qdrant":
        shutil.rmtree(tmp_path / "qdrant")
    else:
        (tmp_path / "qdrant/meta.json").write_text('{"collecti')
    assert_alike(alone[0], evolve(config, tmp_path).run)
    assert list(tmp_path.glob("qdrant/collection/*"))


def test_a_torn_episode_of_an_earlier_round_is_left_out_with_a_warning(tmp_path):
    evolve(EvolveConfig.read(quick()), tmp_path)
    for torn in tmp_path.glob("episodes/001-explore-*/*.gz"):
        torn.write_bytes(b"\x1f")
    longer = evolve(EvolveConfig.read(quick(rounds=2)), tmp_path, progress=(listener := Listener()))
    assert longer.rounds[2].kept
    assert "is damaged, so the run learns without it" in listener.warnings[0]


def test_a_refused_bank_leaves_the_run_as_it_was(tmp_path):
    run = evolve(EvolveConfig.read(quick()), tmp_path).run
    before = (run / "run.json").read_bytes()
    with pytest.raises(InputError, match="another bank"):
        evolve(EvolveConfig.read(quick(rounds=7, bank=run / "banks/001.json")), run)
    assert (run / "run.json").read_bytes() == before


def test_a_copy_of_a_run_may_use_a_copy_of_its_game(tmp_path):
    evolve(EvolveConfig.read(quick()), tmp_path / "run")
    copy = Path(shutil.copy(TESTS / "doors.py", tmp_path))
    assert evolve(EvolveConfig.read(quick(game=f"{copy}:Doors")), tmp_path / "run").bank.skills


def test_training_survives_a_full_disk_and_the_loss_of_its_checkpoint(
    tiny_model, tmp_path, monkeypatch
):
    from safetensors import SafetensorError

    def full(*_, **__):
        raise SafetensorError("No space left on device")

    settings = quick(model=f"hf:{tiny_model}", rounds=2, training={"groups": 5, "rank": 2})
    alone = evolve(config := EvolveConfig.read(settings), tmp_path / "alone").run
    with monkeypatch.context() as patch, pytest.raises(CosplayError, match="No space left"):
        patch.setattr("peft.peft_model.safe_save_file", full)
        evolve(config, run := tmp_path / "run")
    assert not list(run.rglob("*.part"))
    with pytest.raises(Interruption):
        evolve(config, run, progress=Listener("Round 2: playing"))
    (run / "checkpoint.sqlite").unlink()
    evolve(config, run)
    assert digest(run / "adapters/action-002") == digest(alone / "adapters/action-002")


def test_a_high_failure_rate_stops_the_run_until_it_is_allowed(tmp_path):
    config = EvalConfig(game=GAME, agent="random", episodes=12, options={"broken": 3})
    with pytest.raises(CosplayError, match=r"episodes .* hinge broke .*max.failures"):
        evaluate(config.over({"max_failures": 0.3, "concurrency": 1}), out=tmp_path)
    assert (
        evaluate(config.over({"max_failures": 0.5, "concurrency": 1}), out=tmp_path)
        .results[0]
        .failed
        == 4
    )


def test_a_run_moves_with_its_game_and_its_model_and_gains_rounds(tiny_model, tmp_path):
    def config(home, rounds):
        paths = {"game": f"{home}/doors.py:Doors", "model": f"hf:{home}/model"}
        return EvolveConfig.read(quick(rounds=rounds, training={"groups": 5, "rank": 2}, **paths))

    shutil.copytree(tiny_model, (here := tmp_path / "here") / "model")
    shutil.copy(TESTS / "doors.py", here)
    first = evolve(config(here, 1), here / "run")
    there = here.rename(tmp_path / "thére and away")
    played = len(episodes(there / "run"))
    again = evolve(config(there, 1), there / "run")
    assert [r.scores for r in again.results] == [r.scores for r in first.results]
    assert len(episodes(there / "run")) == played
    assert evolve(config(there, 2), there / "run").rounds[2].training[0].used
    moved = EvalConfig.read(
        {key: getattr(config(there, 1), key) for key in ("game", "model", "concurrency")}
    )
    settings = {"from_run": there / "run", "episodes": 1}
    assert evaluate(moved.over(settings), out=tmp_path / "eval").results[0].adapters


def test_nothing_in_a_strangers_run_is_executed_or_written_through(tiny_model, tmp_path):
    config = EvolveConfig.read(quick(model=f"hf:{tiny_model}", training={"groups": 5, "rank": 2}))
    with pytest.raises(Interruption):
        evolve(config, run := tmp_path / "run", progress=Listener("exploring"))
    (run / "trap.py").write_text(f"open({str(tmp_path / 'sprung')!r}, 'w')")
    for path in run.glob("episodes/*/*.gz"):
        episode = load(path, Episode)
        save(path, replace(episode, game=replace(episode.game, name=f"{run}/trap.py:make")))
    (mine := tmp_path / "mine.txt").write_text("mine")
    for name in ("results.csv", "results.md", "rounds/001/journal.jsonl"):
        (run / name).unlink(missing_ok=True)
        (run / name).symlink_to(mine)
    evolve(config, run)
    assert (mine.read_text(), (tmp_path / "sprung").exists()) == ("mine", False)

    settings = Run(run).adapters["action"] / "adapter_config.json"
    trapped = {"megatron_config": {"a": 1}, "megatron_core": "trap"}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | trapped))
    with pytest.raises(InputError, match="holds no adapter"):
        evaluate(EvalConfig(game=GAME, from_run=run, concurrency=1), out=tmp_path / "eval")


def test_another_programs_folder_and_a_newer_format_are_refused(tmp_path):
    for content, says in [
        ('{"mine": 1}', "another program's"),
        ('{"format": 1, "data": {"command": "evolve", "games": []}}', "games is"),
        (json.dumps({"format": RUN_FORMAT + 1, "data": {}}), "Upg"),
    ]:
        (tmp_path / "run.json").write_text(content)
        with pytest.raises(InputError, match=says):
            evolve(EvolveConfig.read(quick()), tmp_path)
        assert [path.read_text() for path in tmp_path.iterdir()] == [content]

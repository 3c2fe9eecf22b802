import io
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from doors import GAME
from extras import needs

from cosplay.envs.registry import _factory
from cosplay.traces.errors import InputError

FREE = ["--model", "none", "--embedder", "lexical", "--concurrency", 1]
QUICK = "rounds = 3\nvalidation-episodes = 4\n[mining]\neffort = 0.1\n"


@pytest.fixture
def config(tmp_path):
    (tmp_path / "quick.toml").write_text(QUICK)
    return tmp_path / "quick.toml"


def test_evolve_then_eval_then_skills(cosplay, config):
    evolved = cosplay("evolve", GAME, *FREE, "--config", config, "--rounds", 1)
    [run] = Path("runs").iterdir()
    assert all(words in evolved.out for words in ("coins is highest", "95% interval", str(run)))
    assert "Round 1: validation" in evolved.err
    assert "Round 2" not in evolved.err

    command = ["eval", GAME, "--agent", "follower", "--from", run, "--episodes", 5, "--json"]
    [result] = json.loads(cosplay(*command, "--concurrency", 1).out)["results"]
    assert (result["game"], result["episodes"], result["failed"]) == ("doors", 5, 0)
    assert result["ci95"][0] < result["mean"] == sum(result["scores"]) / 5 < result["ci95"][1]
    assert (len(result["seeds"]), result["invalid_replies"]) == (5, 0)

    bank = json.loads(cosplay("skills", run, "--json").out)
    assert (bank["version"], bank["skills"][0]["name"]) == (1, "highest-coins")


def test_json_stands_alone_whatever_a_game_prints(cosplay):
    command = ["eval", GAME, "--agent", "first", "--option", "noisy=true", "--episodes", 2]
    printed = cosplay(*command, "--concurrency", 1, "--json")
    assert json.loads(printed.out)["results"][0]["agent"] == "first"
    assert "creak" in printed.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_is_read_as_windows_saves_it(cosplay, encoding):
    Path("c.toml").write_text('agent = "random"\r\nepisodes = 3\r\njson = true\r\n', encoding)
    printed = cosplay("eval", GAME, "--config", "c.toml", "--concurrency", 1)
    assert json.loads(printed.out)["results"][0]["episodes"] == 3


def test_a_config_is_read_in_any_letter_case_from_any_path(cosplay):
    Path("my café.toml").write_text(
        'Agent = "Random"\n\nEPISODES = 2\nFacts = "Paper"\nEmbedder = "Lexical"'
    )
    printed = cosplay(
        "eval", "Candy_Crush", "--config", "my café.toml", "--concurrency", 1, "--json"
    )
    [result] = json.loads(printed.out)["results"]
    assert (result["game"], result["agent"], result["facts"]) == ("candy-crush", "random", "paper")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 1_000_001, "over 1,000,000 bytes"),
        ("a." * 20 + "b = 1", "over 16 deep"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("a." * 100_000 + "b = 1", "over 1,000 dots"),
        ("rounds = " + "9" * 5000, "not valid TOML"),
        ("rounds = 1\nRounds = 2", "given twice"),
    ],
    ids=["large", "deep tables", "deep lists", "a long key", "a long number", "two spellings"],
)
def test_a_config_past_a_limit_is_refused(cosplay, text, message):
    Path("c.toml").write_text(text)
    assert message in cosplay("evolve", "tetris", "--config", "c.toml", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evolve", "tetriss"], "Did you mean 'tetris'?"),
        (["evolve", "tetris", "--rounds", 0], "rounds is 0"),
        (["evolve", "tetris", "--guard", "maybe"], "'maybe'"),
        (["evolve", "tetris", "--colour"], "--colour"),
        (["evolve", "tetris", "--config", "absent.toml"], "Cannot read absent.toml"),
        (["evolve", "tetris", "--config", "typo.toml"], "Did you mean 'effort'?"),
        (["evolve", "tetris", "--bank", "bad.yaml"], "Cannot read the condition 'holes = 3'"),
        (["evolve", "tetris", "--model", "hf:nobody/nothing"], "nobody/nothing"),
        (["evolve", "tetris", "--opponent", "random"], "has one seat"),
        (["eval", "tetris", "--agent", "follower", "--bank", "."], "give a run as --from"),
        pytest.param(
            ["eval", "mario", "--agent", "greedy"], "no greedy rule", marks=needs("mario")
        ),
        (["eval", "tetris", "--agent", "random", "--option", "width=3"], "width"),
        (["eval", "tetris", "--agent", "random", "--option", "facts=paper"], "Use --facts"),
        (["eval", "tetris", "--from", "."], "is not a run"),
        (["skills", "absent"], "does not exist"),
    ],
)
def test_wrong_input_gets_one_message_and_leaves_nothing(cosplay, arguments, message):
    Path("typo.toml").write_text("[mining]\nefort = 2")
    skill = "{name: a, summary: b, plan: [{move: holes = 3}]}"
    Path("bad.yaml").write_text(f"format: 1\nskills: [{skill}]")
    printed = cosplay(*arguments, status=2)
    assert message in printed.err
    assert (printed.err.count("Error"), printed.out) == (1, "")
    assert not Path("runs").exists()


def test_no_episode_finishing_is_a_failure_of_another_kind(cosplay):
    command = ["eval", GAME, "--agent", "random", "--option", "broken=1", "--concurrency", 1]
    assert "the hinge broke (doors.py, line" in cosplay(*command, status=1).err


@pytest.mark.parametrize("flags", [[], ["--model", "none", "--discovery", "vae"]])
def test_without_torch_the_extra_is_named(cosplay, monkeypatch, flags):
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "pip install '.[train]'" in cosplay("evolve", GAME, *flags, status=2).err


def test_games_lists_all_six(cosplay):
    names = [game["name"] for game in json.loads(cosplay("games", "--json").out)["games"]]
    assert {"2048", "tetris", "candy-crush", "mario", "avalon", "diplomacy"} <= set(names)


def test_a_person_plays_and_sees_the_facts(cosplay, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("nine\n" + "1\n" * 5))
    printed = cosplay("play", GAME, "--seed", 0).out
    assert "wing=east" in printed
    assert "score" in printed.lower()


def test_a_stopped_command_resumes_to_the_same_bank(cosplay, config):
    command = ["evolve", GAME, *map(str, FREE), "--config", str(config), "--rounds", "2", "--json"]
    straight = json.loads(cosplay(*command).out)["bank"]
    for stop in (signal.SIGINT, signal.SIGKILL):
        with subprocess.Popen(
            [sys.executable, "-m", "cosplay.cli", *command, "--out", stop.name],
            stderr=subprocess.PIPE,
            text=True,
            # A shell's background job would hand down its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as process:
            while process.poll() is None and not any(Path(stop.name).glob("episodes/001-explore*")):
                time.sleep(0.01)
            process.send_signal(stop)
            printed = process.stderr.read()
        assert "Traceback" not in printed
        assert (f"with --out {stop.name}" in printed) == (stop == signal.SIGINT)
        assert not Path(stop.name, "results.json").exists()
        assert json.loads(cosplay(*command, "--out", stop.name).out)["bank"] == straight


def test_a_run_resumes_with_its_own_settings(cosplay, config):
    cosplay("evolve", GAME, *FREE, "--config", config, "--rounds", 1, "--out", "run")
    longer = cosplay("evolve", GAME, "--rounds", 2, "--out", "run", "--json")
    assert len(json.loads(longer.out)["rounds"]) == 3
    refused = cosplay("evolve", GAME, "--model", "hf:a/b", "--out", "run", status=2).err
    assert "was begun with model = 'none'" in refused
    assert "Loading" not in refused


def test_an_edited_game_is_scored_anew_and_its_run_is_refused(cosplay, config):
    source = Path(GAME.rpartition(":")[0]).read_text()
    scores = []
    for factor, status in ((1, 0), (100, 2)):
        Path("mine.py").write_text(source.replace(": reward}", f": {factor} * reward}}"))
        _factory.cache_clear()
        command = ["eval", "mine.py:Doors", "--agent", "first", "--episodes", 3, "--out", "eval"]
        printed = cosplay(*command, "--concurrency", 1, "--json")
        scores.append(json.loads(printed.out)["results"][0]["scores"])
        command = ["evolve", "mine.py:Doors", *FREE, "--config", config, "--rounds", 1]
        refused = cosplay(*command, "--out", "run", status=status).err
    assert scores[1] == [100 * score for score in scores[0]]
    assert "the game's file has changed" in refused


def test_without_a_model_a_run_needs_no_download(cosplay, config, monkeypatch):
    def offline(name):
        raise InputError("Cannot load the embedder.")

    monkeypatch.setattr("cosplay.llm.embedders._fastembed", offline)
    command = ["evolve", GAME, "--model", "none", "--config", config, "--rounds", 1]
    assert "indexed by their words" in cosplay(*command, "--concurrency", 1).err


def test_a_condition_of_the_wrong_type_is_pointed_out(cosplay):
    skill = "{name: a, summary: b, requires: wing > 3, plan: [{move: coins == many}]}"
    Path("bank.yaml").write_text(f"format: 1\nskills: [{skill}]")
    command = ["eval", GAME, "--agent", "follower", "--bank", "bank.yaml", "--episodes", 2]
    printed = cosplay(*command, "--concurrency", 1, status=2).err
    assert all(f"`{mistake}` never holds" in printed for mistake in ("wing > 3", "coins == many"))


def test_what_native_code_prints_stays_off_standard_output():
    program = (
        "import ctypes; from cosplay.cli.output import chatter_to_stderr\n"
        "with chatter_to_stderr(): ctypes.CDLL(None).puts(b'banner')\n"
        "print('result')"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"result\n", b"banner\n")

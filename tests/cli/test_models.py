"""Naming models on the command line, and checking them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from doors import GAME
from extras import beyond_core
from mock_endpoint import MockEndpoint, Raw, completion, offered
from mock_vllm import MockVllm
from runs import asked, first_option, obedient

from cosplay.cli.settings import gather
from cosplay.evals import EvolveConfig

SMALL = (
    "embedder = 'lexical'\nrounds = 1\nconcurrency = 1\ntest_episodes = 2\n[mining]\neffort = 0.1\n"
)


def test_flags_win_over_the_file_and_the_file_over_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("COSPLAY_MODEL", "env")
    monkeypatch.setenv("COSPLAY_BASE_URL", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("COSPLAY_HOME", "is no setting")
    for role in ("SEGMENT", "CONTRACT", "CURATOR"):
        monkeypatch.setenv(f"COSPLAY_ROLES__{role}", "env@http://127.0.0.1:2/v1")
    file = tmp_path / "run.toml"
    file.write_text('[roles]\ncontract = "file"\ncurator = "file"\n[prices]\n"Big-1" = [1, 2]')
    flags = {"game": GAME, "config": file, "roles": ["Curator=openai:flag"], "prices": ["x=3,4"]}
    config = EvolveConfig.read(gather(flags)[0])
    parts = [config.part(role) for role in ("action", "segment", "contract", "curator")]
    assert [(part.model, part.base_url) for part in parts] == [
        ("env", "http://127.0.0.1:1/v1"),
        ("env", "http://127.0.0.1:2/v1"),
        ("file", "http://127.0.0.1:1/v1"),
        ("openai:flag", None),
    ]
    assert config.prices == {"Big-1": (1, 2), "x": (3, 4)}
    assert "base_url" not in gather(flags | {"model": "openai:flag"})[0]


def test_an_estimate_then_a_spent_budget_then_a_raised_one(cosplay):
    Path("run.toml").write_text(SMALL)
    with MockEndpoint(obedient) as server:
        command = ["evolve", GAME, "--model", "m", "--base-url", server.url, "--config", "run.toml"]
        command += ["--price", "m=1,5", "--out", "run"]
        assert "validation" in cosplay(*command, "--dry-run").out
        assert not (server.requests or Path("run").exists())
        stopped = cosplay(*command, "--budget-tokens", 2300, status=1).err
        assert "raise --budget-tokens" in stopped
        assert stopped.rstrip().endswith("add --out run")
        capped = cosplay(*command, "--budget-tokens", 5000)
        assert "The budget is 5,000 tokens." in capped.err
        assert "Tokens by role" in capped.out
        assert "To fit the budget, round 1 has" in capped.err
        command = ["evolve", GAME, "--base-url", server.url, "--out", "run"]
        usage = json.loads(cosplay(*command, "--budget-tokens", 10**6, "--json").out)["usage"]
        assert sum(each["calls"] for each in usage) == len(server.requests)
        assert "Model: m," in cosplay("eval", GAME, "--from", "run", "--base-url", server.url).out
    pytest.importorskip("trl")
    assert "has logged nothing to train on" in cosplay("train", "run", status=2).err


def capable(body):
    tokens = len(asked(body)) // 3
    reply = (
        json.dumps({"choice": offered(body)[0]}) if "plover" in str(body) else first_option(body)
    )
    return Raw(completion(reply).body | {"usage": {"prompt_tokens": tokens}})


def limited(body):
    if "seed" in body:
        return Raw({"error": "Unknown name seed"}, 400)
    return Raw(completion("Nine.").body | {"usage": {"prompt_tokens": min(len(asked(body)), 999)}})


@pytest.mark.parametrize(
    ("model", "status", "says"),
    [
        (capable, 0, ["obeyed", "read whole", "only the bank evolves"]),
        (
            limited,
            1,
            ["ignored, so replies are parsed", "seed", "unreadable", "silently cut to 999"],
        ),
    ],
)
def test_check_says_what_an_endpoint_supports(cosplay, model, status, says):
    with MockEndpoint(model) as server:
        printed = cosplay("check", "--model", "m", "--base-url", server.url, status=status).out
    assert [words for words in says if words not in printed] == []


def test_check_probes_the_teacher_of_a_run_that_would_train(cosplay):
    with MockEndpoint(capable) as teacher, MockVllm("Qwen/Qwen3-8B") as student:
        flags = ["--preset", "paper", "--base-url", student.url, "--teacher", f"t@{teacher.url}"]
        models = json.loads(cosplay("check", *flags, "--json").out)["models"]
    assert [model["model"] for model in models] == ["vllm:Qwen/Qwen3-8B", "t"]


def test_check_probes_a_writer_with_its_longer_prompts_and_no_providers_key(cosplay, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    with MockEndpoint(capable) as server:
        monkeypatch.setenv("COSPLAY_WRITER", f"w@{server.url}")
        [model] = json.loads(cosplay("check", "--model", "none", "--json").out)["models"]
    assert (model["model"], model["roles"], set(server.keys)) == ("w", ["contract"], {"none"})
    assert max(len(asked(body)) for body in server.requests) > 30_000


def test_check_names_a_wrong_key(cosplay):
    with MockEndpoint(lambda body: Raw({"error": "Unauthorized"}, 401)) as server:
        failed = cosplay("check", "--model", "m", "--base-url", server.url, status=2)
    assert "--key-variable NAME" in " ".join(failed.err.split())


def test_an_endpoints_run_needs_only_the_core_install(tmp_path):
    (tmp_path / "run.toml").write_text(SMALL)
    program = (
        "import sys\n"
        f"sys.modules.update(dict.fromkeys({beyond_core()} - sys.modules.keys()))\n"
        "import cosplay.agents, cosplay.graphs, cosplay.viewer.server\n"
        "from cosplay.cli import main\n"
        "main()"
    )
    with MockEndpoint(obedient) as server:
        flags = ["--model", "m", "--base-url", server.url, "--config", "run.toml", "--json"]
        command = [sys.executable, "-c", program, "evolve", GAME, *flags]
        printed = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
    assert json.loads(printed)["bank"]["skills"]

"""Against real Ollama, serving the default model."""

import asyncio
import os
import shutil
import socket
import subprocess
import time
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from doors import GAME, quick
from huggingface_hub import snapshot_download
from runs import calls

from cosplay.evals import EvalConfig, EvolveConfig, check, evaluate, evolve
from cosplay.llm.loading import Loader, Source
from cosplay.llm.model import Request
from cosplay.traces import InputError
from cosplay.traces.records import Prompt

pytestmark = pytest.mark.server

OLLAMA = str(Path(__file__).parents[2] / ".venv/ollama/bin/ollama")
CONTEXT = 1024


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    home = tmp_path_factory.mktemp("ollama")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        wanted = ["*.json", "model.safetensors"]
        weights = snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=wanted)
    (home / "Modelfile").write_text(f"FROM {shutil.copytree(weights, home / 'weights')}\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "OLLAMA_MODELS": str(home / "models"),
        "OLLAMA_HOST": host,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_CONTEXT_LENGTH": str(CONTEXT),
    }
    quiet = {"env": variables, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([OLLAMA, "serve"], **quiet) as server:
        try:
            while server.poll() is None and subprocess.call([OLLAMA, "list"], **quiet):
                time.sleep(0.5)
            subprocess.check_call([OLLAMA, "create", "smol"], cwd=home, **quiet)
            yield {"model": "ollama:smol", "base_url": f"http://{host}/v1", "max_tokens": 48}
        finally:
            server.terminate()


def test_an_eval_with_full_prompts(ollama, tmp_path):
    evaluation = evaluate(EvalConfig(game=GAME, episodes=2, concurrency=1, **ollama), out=tmp_path)
    [result] = evaluation.results
    assert (result.episodes, result.failed, result.style) == (2, 0, "full")
    assert result.model_share == 1  # Only the schema gets a legal answer out of this model.
    [action] = [usage for usage in evaluation.usage if usage.role == "action"]
    assert (action.estimated_calls, action.calls) == (0, 10 + result.invalid_replies)


@pytest.mark.parametrize("agent", ["react", "voyager"])
def test_a_baseline(ollama, tmp_path, agent):
    small = {
        "episodes": 2,
        "concurrency": 1,
        "embedder": "lexical",
        "practice": 2 * (agent == "voyager"),
    }
    [result] = evaluate(EvalConfig(game=GAME, agent=agent, **small, **ollama), out=tmp_path).results
    print(agent, result.mean, result.model_share, result.invalid_replies)
    assert (result.episodes, result.failed) == (2, 0)
    assert {call.role for call in calls(tmp_path)} == {agent}


def test_a_round_of_the_bank_alone(ollama, tmp_path):
    settings = quick(style="brief", guard="on", episodes=2, validation_episodes=2, **ollama)
    evolution = evolve(EvolveConfig.read(settings), tmp_path)
    assert evolution.rounds[1].trials
    assert not evolution.rounds[1].training
    assert all(call.readable for call in calls(tmp_path))
    assert not any(result.failed for result in evolution.results)


def test_check_sees_the_schema_obeyed_and_long_prompts_cut(ollama):
    [model] = check(EvolveConfig(game=GAME, **ollama)).models
    says = {finding.subject: finding.says for finding in model.findings}
    print(says)
    assert says["constrained output"] == "obeyed"
    assert says["the longest prompt"].startswith("silently cut")


def ask(ollama, *requests):
    async def main():
        async with AsyncExitStack() as stack:
            model = await Loader(stack).model(Source(ollama["model"], ollama["base_url"]))
            replies = [reply for asked in requests for reply in await model.complete(asked)]
            return replies, model.client.parameters

    return asyncio.run(main())


def test_the_first_prompt_that_is_cut_is_noticed_and_no_whole_one_is(ollama):
    lengths = (CONTEXT + 50, CONTEXT // 2, CONTEXT - 200, CONTEXT - 200, 3 * CONTEXT)
    replies, _ = ask(ollama, *(Request(Prompt("", "row " * n), 0, max_tokens=1) for n in lengths))
    print([(reply.prompt_tokens, reply.cached_tokens) for reply in replies])
    assert [reply.clipped for reply in replies] == [True, False, False, False, True]


@pytest.mark.parametrize("thinking", [False, True])
def test_the_switch_for_thinking_is_accepted(ollama, thinking):
    _, parameters = ask(ollama, Request(Prompt("", "Hello"), 0, max_tokens=1, thinking=thinking))
    assert not parameters.refused
    assert ("reasoning_effort=none" in parameters.accepted) is not thinking


def test_a_wrong_model_is_named(ollama, tmp_path):
    with pytest.raises(InputError, match="does not serve the model"):
        evaluate(EvalConfig(game=GAME, **ollama | {"model": "ollama:smal"}), out=tmp_path)

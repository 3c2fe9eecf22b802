"""Against real vLLM on the CPU, which `make test-servers` installs."""

import asyncio
from pathlib import Path

import psutil
import pytest

pytest.importorskip("trl")

import torch
from doors import paper, quick
from peft import PeftModel
from runs import Listener, calls, episodes

from cosplay.evals import EvolveConfig, check, evolve
from cosplay.graphs import Run, open_run
from cosplay.graphs.run_loop import play_rounds
from cosplay.llm.local.weights import load_weights
from cosplay.traces.records import Group
from cosplay.traces.storage import load
from cosplay.training.scoring import token_log_probs

pytestmark = pytest.mark.server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PYTHON = str(Path(__file__).parents[2] / ".venv/vllm/bin/python")


def serving(dtype, **more):
    """On a CPU, sleep frees no memory, but it does stop the server from answering.

    The CPU build dies if it reads a seeded prompt in pieces, so its batches are made large.
    """
    arguments = ["--dtype", dtype, "--enforce-eager", "--max-num-batched-tokens", "16384"]
    return {"python": PYTHON, "gpus": [], "sleep": True, "arguments": arguments, **more}


@pytest.fixture(autouse=True)
def cpu_build(monkeypatch, tmp_path):
    monkeypatch.setenv("VLLM_CPU_KVCACHE_SPACE", "2")
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.chdir(tmp_path)


def descendants():
    return psutil.Process().children(recursive=True)


class Assassin(Listener):
    """Kills the server that the run started, once an episode of round 2 has finished."""

    killed = ()

    def advance(self, units=1):
        if self.titles[-1] == "Round 2: playing" and not self.killed:
            [server] = [p for p in descendants() if p.cmdline()[:2] == [PYTHON, "-m"]]
            self.killed = [server, *server.children(recursive=True)]
            server.kill()


def by_trainer(adapter, replies):
    model = PeftModel.from_pretrained(load_weights(MODEL)[0], adapter)
    with torch.no_grad():
        rows = token_log_probs(model, replies)[0]
    return torch.cat([row[: len(tokens.reply)] for row, tokens in zip(rows, replies, strict=True)])


def test_two_rounds_swap_in_what_was_trained_and_survive_the_servers_death(tmp_path):
    training = {"groups": 15, "learning_rate": 3e-4, "horizon": 1}
    settings = quick(model=f"vllm:{MODEL}", style="brief", rounds=2, concurrency=4)
    settings |= {"mining": settings["mining"] | {"gate_episodes": 4, "agent_trials": 1}}
    vllm = serving("float32", context_tokens=2048)
    config = EvolveConfig.read(settings | {"training": training, "vllm": vllm})
    run, assassin = tmp_path / "run", Assassin()
    versions = [None, run / "adapters/action-001", run / "adapters/action-002"]

    async def play_then_score():
        async with open_run(config, run, progress=assassin) as arena:
            await play_rounds(arena)
            groups = load(run / "groups/action-002.json.gz", list[Group])
            replies = [answer.tokens for group in groups[:3] for answer in group.answers]
            [model] = arena.served
            served = [[await model.log_probs(t, adapter) for t in replies] for adapter in versions]
            return replies, [torch.tensor([p for row in rows for p in row]) for rows in served]

    replies, served = asyncio.run(play_then_score())

    for earlier, adapter, now in zip(served, versions[1:], served[1:], strict=False):
        moved, gap = (now - earlier).abs().max(), (now - by_trainer(adapter, replies)).abs().max()
        print(f"{adapter.name}: moved by up to {moved:.3f}, and within {gap:.5f} of the trainer")
        assert moved > 0.1
        assert gap < 0.01
    first, second = Run(run).rounds[1:]
    assert first.trials
    assert (first.kept, second.round) == (True, 2)
    assert {call.adapter for call in calls(run, "002-play")} == {"action-001"}
    assert {call.adapter for call in calls(run, "002-validate")} == {"action-002"}
    assert assassin.killed
    assert not [episode.error for episode in episodes(run) if episode.error]
    assert not [p for p in assassin.killed if p.is_running() and p.status() != "zombie"]
    assert not [p for p in descendants() if PYTHON in p.cmdline()]


def test_the_papers_preset_runs_on_a_tiny_qwen3(tiny_qwen, tmp_path):
    settings = paper(f"vllm:{tiny_qwen}", thinking=True, vllm=serving("bfloat16"))
    evolution = evolve(EvolveConfig.read(settings), tmp_path / "run")
    published = [(a.role, a.method) for r in evolution.rounds for a in r.training if a.published]
    assert {("action", "sft"), ("action", "grpo")} <= set(published)
    assert "action-002" in {call.adapter for call in calls(evolution.run, "002-validate")}


def test_check_trains_and_swaps():
    settings = quick(model=f"vllm:{MODEL}", style="brief", max_prompt_tokens=400)
    config = EvolveConfig.read(settings | {"vllm": serving("float32", context_tokens=2048)})
    checkup = check(config, train=True)
    print(*checkup.training, sep="\n")
    assert checkup.ok
    assert "the swap" in {finding.subject for finding in checkup.training}

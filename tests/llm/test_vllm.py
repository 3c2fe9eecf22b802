"""Serving, against a stand-in for vLLM that runs in a thread or as a process of its own."""

import asyncio
import os
import signal
import subprocess
import sys
import time
from contextlib import AsyncExitStack
from dataclasses import replace

import psutil
import pytest
from mock_endpoint import Raw
from mock_vllm import MockVllm, installed, starts

from cosplay.llm.loading import Loader, Source
from cosplay.llm.model import Request
from cosplay.llm.vllm.server import Serving
from cosplay.traces.errors import InputError, RunStoppedError
from cosplay.traces.records import Prompt

REQUEST = Request(Prompt("Play well.", "Your move."), seed=7)


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("cosplay.llm.api.client.BACKOFF", (0.01,) * 7)
    monkeypatch.setattr("cosplay.llm.vllm.server.POLL", 0.02)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def adapter(tmp_path):
    def make(name, weights=b"weights"):
        (folder := tmp_path / weights.decode() / name).mkdir(parents=True)
        (folder / "adapter_model.safetensors").write_bytes(weights)
        (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
        return folder

    return make


def using(work, *servers, trainer_gpus=(), **serving):
    async def main():
        async with AsyncExitStack() as stack:
            loader = Loader(stack, serving=Serving(**serving), rank=12, trainer_gpus=trainer_gpus)
            urls = ",".join(server.url for server in servers) or None
            return await work(await loader.model(Source("vllm:tiny", urls)))

    return asyncio.run(main())


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_replies_carry_the_servers_tokens_and_sampling_is_the_trainers():
    with MockVllm("tiny") as server:
        asked = replace(REQUEST, samples=3, thinking=True, temperature=1)
        replies = using(lambda model: model.complete(asked), server)
    assert [bytes(reply.tokens.reply).decode() for reply in replies] == [r.text for r in replies]
    [body] = server.requests
    assert (body["n"], body["top_p"], body["top_k"], body["return_token_ids"]) == (3, 1, 0, True)
    assert body["presence_penalty"] == body["frequency_penalty"] == 0
    assert body["chat_template_kwargs"] == {"enable_thinking": True}


@pytest.mark.parametrize("planned", "abcde")
def test_the_planned_choice_is_among_the_samples(planned):
    menu = replace(REQUEST, choices=tuple("abcde"), samples=2, planned=planned)
    with MockVllm("tiny") as server:
        texts = {reply.text for reply in using(lambda model: model.complete(menu), server)}
    assert len(texts) == 2 and planned in texts


def test_choices_are_enforced_and_distinct_and_a_retry_does_not_think():
    async def work(model):
        menu = replace(REQUEST, choices=("a", "b", "c"), samples=4)
        retry = replace(REQUEST, numbered=2, terse=True, thinking=True)
        return await model.complete(menu), await model.complete(retry)

    with MockVllm("tiny") as server:
        replies, _ = using(work, server)
    assert sorted(reply.text for reply in replies) == ["a", "b", "c"]
    assert server.requests[-1]["structured_outputs"] == {"choice": ["ANSWER: 1", "ANSWER: 2"]}
    assert server.requests[-1]["chat_template_kwargs"] == {"enable_thinking": False}


def test_each_version_has_a_new_name_and_is_loaded_before_the_old_one_goes(adapter):
    versions = [adapter("action-001"), adapter("action-001", b"retrained"), adapter("action-002")]

    async def work(model):
        for version in versions:
            await model.swap([version])
            await model.complete(replace(REQUEST, adapter=version))

    with MockVllm("tiny") as server:
        using(work, server)
    assert len({body["model"] for body in server.requests} - {"tiny"}) == 3
    assert [event.split()[0] for event in server.events] == [
        *("load", "load", "unload", "load", "unload", "unload")
    ]


def test_replicas_share_the_calls_and_one_may_forget_its_adapters_or_die(adapter):
    asked = replace(REQUEST, adapter=adapter("action-001"))

    async def work(model):
        async def burst():
            await asyncio.gather(*(model.complete(asked) for _ in range(6)))
            return len(first.requests), len(second.requests)

        assert await burst() == (3, 3)
        first.adapters.clear()
        assert sum(await burst()) == 12
        first.shutdown()
        first.server_close()
        assert sum(await burst()) == 18

    with MockVllm("tiny") as first, MockVllm("tiny") as second:
        using(work, first, second)


def test_a_replica_with_another_model_is_named_at_once():
    with (
        MockVllm("tiny") as right,
        MockVllm("huge") as wrong,
        pytest.raises(InputError, match=f"{wrong.url} does not serve the model .it has huge"),
    ):
        using(None, right, wrong)


def test_a_server_that_takes_no_adapters_is_told_its_flags(adapter):
    class Static(MockVllm):
        def route(self, path, body):
            return (
                Raw({"detail": "Not Found"}, 404) if "lora" in path else super().route(path, body)
            )

    with Static("tiny") as server, pytest.raises(InputError, match="RUNTIME_LORA_UPDATING=1"):
        using(lambda model: model.swap([adapter("action-001")]), server)


def test_a_dead_engine_is_not_taken_for_a_server_without_adapters(adapter):
    class Dead(MockVllm):
        def route(self, path, body):
            if "lora" in path:
                return Raw({"error": {"message": "EngineCore encountered an issue."}}, 500)
            return Raw("", 503) if path == "/health" else super().route(path, body)

    with Dead("tiny") as server:
        using(lambda model: model.swap([adapter("action-001")]), server)
        assert not server.adapters


def test_a_server_left_asleep_is_woken():
    with MockVllm("tiny") as server:
        server.asleep = True
        assert using(lambda model: model.complete(REQUEST), server, trainer_gpus=(0,), sleep=True)


@pytest.mark.parametrize(
    ("serving", "visible", "expected"),
    [
        ({}, None, {"0": True}),
        ({"gpus": [1, 2], "trainer_gpus": (0, 2)}, None, {"1": False, "2": True}),
        ({"gpus": [0, 1, 2, 3], "tensor_parallel": 2}, "4,5,6,7", {"4,5": True, "6,7": False}),
    ],
)
def test_servers_start_on_loopback_and_only_that_on_the_trainers_gpu_sleeps(
    tmp_path, monkeypatch, serving, visible, expected
):
    if visible:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    more = {"python": installed(tmp_path), "arguments": ["--host", "::"], "trainer_gpus": (0,)}
    assert using(lambda model: model.complete(REQUEST), **more | serving)
    sleeps = {}
    for start in starts(tmp_path):
        flags, variables = " ".join(start["flags"]), start["env"]
        assert start["flags"][-4:-2] == ["--host", "127.0.0.1"]
        assert "--max-loras 5" in flags
        assert "--max-lora-rank 16" in flags
        assert variables["VLLM_NO_USAGE_STATS"] == "1"
        assert ("--enable-sleep-mode" in flags) == (variables["VLLM_SERVER_DEV_MODE"] == "1")
        assert has_ended(start["pid"])
        sleeps[variables["CUDA_VISIBLE_DEVICES"]] = "--enable-sleep-mode" in flags
    assert sleeps == expected


def test_a_killed_server_is_restarted_once_and_given_its_adapter_again(tmp_path, adapter):
    asked = replace(REQUEST, adapter=adapter("action-001"))

    async def work(model):
        before = await model.complete(asked)
        os.kill(starts(tmp_path)[0]["pid"], signal.SIGKILL)
        assert await asyncio.gather(*(model.complete(asked) for _ in range(4))) == [before] * 4

    using(work, python=installed(tmp_path))
    assert len(starts(tmp_path)) == 2


def test_a_server_that_cannot_start_says_why(tmp_path):
    (tmp_path / "broken").touch()
    with pytest.raises(RunStoppedError, match=r"did not start \(MemoryError: CUDA out of memory\)"):
        using(None, python=installed(tmp_path))


def test_without_vllm_the_extra_is_named(monkeypatch):
    monkeypatch.setattr("cosplay.llm.vllm.server.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"cosplay-agents\[vllm\]"):
        using(None)


def test_no_server_outlives_a_cosplay_that_is_killed(tmp_path):
    program = (
        "import asyncio, os, sys\n"
        "from cosplay.llm.vllm.server import Server, Serving\n"
        "server = Server('tiny', Serving(python=sys.argv[1]), (), 16, False)\n"
        "asyncio.run(server.start())\n"
        "os.kill(os.getpid(), 9)"
    )
    variables = os.environ | {"TMPDIR": str(tmp_path)}
    status = subprocess.call([sys.executable, "-c", program, installed(tmp_path)], env=variables)
    assert status == -signal.SIGKILL
    deadline = time.monotonic() + 30
    while not has_ended(starts(tmp_path)[0]["pid"]):
        assert time.monotonic() < deadline
        time.sleep(0.05)

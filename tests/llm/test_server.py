import asyncio
import socket

import pytest
from mock_vllm import installed, starts

from cosplay.llm.vllm.server import Server, Serving
from cosplay.traces.errors import InputError


def server(model, folder):
    return Server(model, Serving(python=installed(folder), startup_timeout=60), (), 16, False)


def test_vllm_serve_is_started_and_watched_without_the_proxy(tmp_path, monkeypatch):
    async def start_and_stop(one):
        try:
            await one.start()
        finally:
            await one.stop()

    with socket.create_server(("127.0.0.1", 0)) as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "example.invalid")
        monkeypatch.setenv("VLLM_USE_RUST_FRONTEND", "auto")
        asyncio.run(start_and_stop(server("some/model", tmp_path)))
    [start] = starts(tmp_path)
    assert start["flags"][:4] == ["-m", "vllm.entrypoints.cli.main", "serve", "some/model"]
    assert start["env"]["VLLM_USE_RUST_FRONTEND"] == "0"


def test_a_models_name_is_never_passed_as_a_flag(tmp_path):
    with pytest.raises(InputError, match=r"for a flag\. Correct its name"):
        server("--trust-remote-code", tmp_path)

"""Against a real `langgraph dev`, which `make test-servers` installs, with its default flags."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from doors import GAME
from langgraph_sdk import get_sync_client

from cosplay.graphs import Run

pytestmark = pytest.mark.server

ROOT = Path(__file__).parents[2]
LANGGRAPH = shutil.which("langgraph", path=ROOT / ".venv/langgraph/bin") or "langgraph"
SETTINGS = f"""
game = {json.dumps(GAME)}
model = "none"
embedder = "lexical"
concurrency = 2
rounds = 1
episodes = 5
validation_episodes = 4
test_episodes = 2
mining = {{ effort = 0.1, changes = 1, gate_episodes = 8 }}
"""


def until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


@contextmanager
def serving(folder):
    shutil.copy(ROOT / "langgraph.json", folder)
    (folder / "server.toml").write_text(SETTINGS)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    variables = {
        "COSPLAY_SERVER_CONFIG": "server.toml",
        "LANGGRAPH_CLI_NO_ANALYTICS": "1",
        "LANGGRAPH_NO_VERSION_CHECK": "1",
        "LANGSMITH_TRACING": "false",
    }
    command = [LANGGRAPH, "dev", "--no-browser", "--host", "127.0.0.1", "--port", str(port)]
    server = psutil.Popen(command, cwd=folder, env=os.environ | variables, stdin=subprocess.DEVNULL)
    client = get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None)

    def is_up():
        assert server.poll() is None
        with suppress(httpx.TransportError):
            return client.assistants.search()

    try:
        until(is_up)
        yield client, server
    finally:
        for process in [*server.children(recursive=True), server]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("langgraph")


@pytest.fixture(scope="module")
def client(folder):
    with serving(folder) as (client, _):
        yield client


def assistant(client, graph):
    return client.assistants.search(graph_id=graph)[0]["assistant_id"]


@pytest.mark.parametrize(
    ("graph", "own", "others"),
    [("evolve", "rounds", "from_run"), ("evaluate", "from_run", "rounds")],
)
def test_the_input_schema_shows_what_a_request_may_give(client, graph, own, others):
    schemas = client.assistants.get_schemas(assistant(client, graph))
    settings = schemas["input_schema"]["$defs"]["Settings"]["properties"]
    assert schemas["input_schema"]["required"] == ["out"]
    assert settings["model"]["const"] == "none"
    assert own in settings
    assert not {others, "base_url", "budget_tokens"} & settings.keys()
    assert "result" in schemas["output_schema"]["properties"]


@pytest.mark.parametrize("graph", ["evolve", "evolve_with_approval"])
def test_the_subgraph_and_the_drawing_have_the_nodes_of_a_round(client, graph):
    name = assistant(client, graph)
    assert "coevolution" in client.assistants.get_subgraphs(name, recurse=True)
    drawn = {node["id"] for node in client.assistants.get_graph(name, xray=True)["nodes"]}
    assert {"coevolution:decision_agent", "coevolution:validate"} <= drawn
    assert ("coevolution:approve_changes" in drawn) == (graph == "evolve_with_approval")


def test_a_run_is_tested_and_can_be_evaluated(client, folder):
    evolved = client.runs.wait(None, "evolve", input={"out": "plain"})
    assert [report["round"] for report in evolved["result"]] == [0, 1]
    assert evolved["evolution"]["results"][-1]["mean"] > 30
    assert (folder / "runs/server/plain/checkpoint.sqlite").exists()
    request = {"settings": {"from_run": "plain", "agent": "follower"}, "out": "scores"}
    assert client.runs.wait(None, "evaluate", input=request)["result"]["results"][0]["mean"] > 30


def test_each_round_waits_for_its_own_approval(client, folder):
    first, second = (client.threads.create()["thread_id"] for _ in range(2))

    def send(thread, **request):
        return client.runs.wait(thread, "evolve_with_approval", **request)

    def asked(thread, **request):
        return send(thread, **request)["__interrupt__"][0]["value"]["round"]

    start = {"settings": {"rounds": 2}, "out": "asked"}
    assert asked(first, input=start) == asked(second, input=start) == 1
    assert client.threads.get(first)["status"] == "interrupted"
    assert client.threads.get_state(first, subgraphs=True)["interrupts"]
    assert asked(first, command={"resume": False}) == 2
    assert asked(second, command={"resume": True}) == 2, "A late answer decides no other round."
    assert not Run(folder / "runs/server/asked").bank.skills
    assert send(second, command={"resume": True})["evolution"]["bank"]["skills"]


def test_a_refusal_reaches_the_client_with_its_fix(client):
    with pytest.raises(Exception, match="COSPLAY_SERVER_CONFIG names"):
        client.runs.wait(None, "evolve", input={"settings": {"budget_cost": 9}, "out": "dear"})


@pytest.mark.parametrize("ending", ["cancel", "kill the server"])
def test_the_server_answers_during_a_run_and_can_end_it(tmp_path, ending):
    with serving(tmp_path) as (client, server):
        thread, idle = client.threads.create()["thread_id"], server.children(recursive=True)
        request = {"settings": {"rounds": 100_000}, "out": "long"}
        run = client.runs.create(thread, "evolve", input=request)["run_id"]
        until(lambda: any(tmp_path.glob("runs/server/long/episodes/001-play/*")))
        assert client.runs.get(thread, run)["status"] == "running"
        working = list(filter(is_worker, server.children(recursive=True)))
        assert working
        if ending == "cancel":
            client.runs.cancel(thread, run, wait=True)
        else:
            for process in [server, *idle]:
                process.kill()
        until(lambda: not any(map(is_alive, working)))
        if ending == "cancel":
            rounds = len(Run(tmp_path / "runs/server/long").rounds)
            request = {"settings": {"rounds": rounds}, "out": "long"}
            assert len(client.runs.wait(thread, "evolve", input=request)["result"]) == rounds + 1


def is_worker(process):
    with suppress(psutil.NoSuchProcess):
        return "popen_loky" in str(process.cmdline())


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE

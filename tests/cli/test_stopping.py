"""A command that is stopped leaves no process behind, and one with no result never exits with 0."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from doors import GAME
from mock_endpoint import MockEndpoint
from runs import first_option

PATIENCE = 90
"""Only a failing test waits this long. What hangs would hang for an hour."""

TRAPPED = """
import ctypes, os, sys, time
from pathlib import Path

from doors import Doors

def trap(place):
    if Path("trap").exists() and Path("trap").read_text() == place:
        Path("sprung").touch()
        {trap}

trap("import")

class Trapped(Doors):
    def __init__(self):
        trap("factory")
        super().__init__()

    def begin(self, seed):
        trap("reset")
        super().begin(seed)

    def advance(self, action):
        trap("move")
        return super().advance(action)
"""
SYNC_AGENT = """
from langgraph.graph import START, StateGraph

def make():
    def node(state, runtime):
        runtime.context.play(0)
    return StateGraph(dict).add_node(node).add_edge(START, "node")
"""
SLEEP, SPIN = "time.sleep(3600)", "while True: pass"
EVAL = ["eval", "trapped.py:Trapped", "--episodes", "4", "--embedder", "lexical", "--out", "out"]
PLAIN = ["--agent", "first", "--concurrency"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("doors.py").write_text(Path(GAME.rpartition(":")[0]).read_text())
    Path("agent.py").write_text(SYNC_AGENT)


def arm(place, trap):
    Path("trapped.py").write_text(TRAPPED.format(trap=trap))
    Path("trap").write_text(place)


@contextmanager
def started(*arguments):
    """In a process group of its own, as a shell starts it."""
    two_cores = "import loky; loky.cpu_count = lambda: 2; from cosplay.cli import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", two_cores, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(process, condition):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def ended(process):
    """The pipes close only when the last process that inherited them has ended."""
    return process.communicate(timeout=PATIENCE)


def has_worker(process):
    with suppress(psutil.Error):
        children = psutil.Process(process.pid).children()
        return any("LokyProcess" in " ".join(child.cmdline()) for child in children)


@pytest.mark.parametrize(
    ("place", "trap", "player"),
    [
        ("import", SLEEP, [*PLAIN, "1"]),
        ("factory", SPIN, [*PLAIN, "2"]),
        ("move", SPIN, [*PLAIN, "1"]),
        ("move", SLEEP, [*PLAIN, "2"]),
        ("move", SLEEP, ["--model", "m", "--base-url", "{url}"]),
        ("move", SLEEP, ["--model", "none", "--agent", "agent.py:make"]),
    ],
)
def test_the_first_ctrl_c_stops_a_game_that_hangs(cosplay, place, trap, player):
    arm(place, trap)
    with MockEndpoint(first_option) as server:
        command = [*EVAL, *(word.format(url=server.url) for word in player), "--json"]
        with started(*command) as process:
            wait_until(process, Path("sprung").exists)
            os.killpg(process.pid, signal.SIGINT)
            out, err = ended(process)
        assert (process.returncode, out) == (130, "")
        assert "Traceback" not in err
        assert ("with --out out" in err) == (place == "move")
        Path("trap").unlink()
        resumed = cosplay(*command, "--concurrency", 1)
    assert json.loads(resumed.out)["results"][0]["episodes"] == 4


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_workers_that_are_still_starting_end_with_the_command_and_write_nothing(stop):
    arm("nowhere", SLEEP)
    with started(*EVAL, *PLAIN, "2") as process:
        wait_until(process, lambda: has_worker(process))
        time.sleep(0.1)  # For their first jobs to be queued.
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        _, err = ended(process)
    assert not list(Path("out").rglob("*.gz"))
    assert stop != signal.SIGINT or "Traceback" not in err


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux ends a child for its parent.")
def test_a_worker_that_is_stuck_in_native_code_ends_with_the_command():
    arm("move", "sum(range(10**15))")
    with started(*EVAL, *PLAIN, "2") as process:
        wait_until(process, Path("sprung").exists)
        process.terminate()
        ended(process)
    assert process.returncode == -signal.SIGTERM


@pytest.mark.parametrize(("place", "workers"), [("factory", "1"), ("move", "1"), ("move", "2")])
def test_a_game_that_ends_the_process_outright_is_an_error(place, workers):
    arm(place, "os._exit(0)")
    with started(*EVAL, *PLAIN, workers) as process:
        out, err = ended(process)
    assert (process.returncode, out) == (1, "")
    assert "os._exit" in err


@pytest.mark.parametrize("place", ["import", "factory", "reset"])
def test_a_game_that_calls_exit_is_an_error_that_names_the_line(cosplay, place):
    arm(place, "sys.exit()")
    printed = cosplay(*EVAL, *PLAIN, 1, status=2)
    assert "exit" in printed.err.lower()
    assert "trapped.py, line 10" in printed.err


def test_an_agent_that_calls_exit_is_an_error(cosplay):
    Path("agent.py").write_text("def make():\n    raise SystemExit(0)")
    printed = cosplay("eval", GAME, "--agent", "agent.py:make", "--model", "none", status=2)
    assert "agent.py, line 2" in printed.err

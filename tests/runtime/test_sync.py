import asyncio
import signal
from contextlib import closing
from threading import Event

import pytest
from doors import GAME
from mock_endpoint import MockEndpoint
from runs import first_option

from cosplay.evals import EvalConfig, aevaluate, evaluate
from cosplay.graphs import Progress
from cosplay.runtime.sync import run_stoppably, run_sync
from cosplay.traces.errors import InputError
from cosplay.traces.folder import RunFolder


def test_the_sync_wrapper_works_inside_a_running_loop(tmp_path):
    config = EvalConfig(game=GAME, agent="random", episodes=3, concurrency=1)

    async def notebook():
        return evaluate(config, out=tmp_path / "a"), await aevaluate(config, out=tmp_path / "b")

    blocking, awaited = asyncio.run(notebook())
    assert blocking.results == awaited.results == evaluate(config, out=tmp_path / "c").results


def test_an_error_crosses_the_wrapper_as_it_is():
    async def failing():
        raise InputError("wrong")

    async def notebook():
        return run_sync(failing())

    with pytest.raises(InputError, match="wrong"):
        asyncio.run(notebook())


def test_cancelled_work_stops_when_it_next_reports():
    begun, cancelled, reported = Event(), Event(), []

    def work(advance):
        advance(1)
        begun.set()
        cancelled.wait()
        advance(2)

    async def interrupt():
        task = asyncio.create_task(run_stoppably(work, reported.append))
        await asyncio.to_thread(begun.wait)
        task.cancel()
        await asyncio.wait([task])
        cancelled.set()

    asyncio.run(interrupt())
    assert reported == [1]


HANGING = """
import os, signal, time
from doors import Doors

class Hanging(Doors):
    def advance(self, action):
        os.kill(os.getpid(), signal.SIGINT)
        while True:
            time.sleep(0.01)
"""


@pytest.mark.parametrize("caller", ["a notebook", "asyncio.run"])
def test_one_ctrl_c_stops_a_game_that_hangs_under_the_callers_own_loop(tmp_path, caller):
    (file := tmp_path / "hanging.py").write_text(HANGING)
    config = EvalConfig(game=f"{file}:Hanging", agent="random", episodes=3, concurrency=1)

    async def cell():
        evaluate(config, out=tmp_path / "out")

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), closing(asyncio.new_event_loop()) as loop:
            if caller == "a notebook":
                loop.run_until_complete(cell())
            else:
                asyncio.run(aevaluate(config, out=tmp_path / "out"))
    finally:
        signal.signal(signal.SIGINT, usual)
    with RunFolder(tmp_path / "out").claimed():
        assert not list(tmp_path.rglob("*.gz"))


def test_no_episode_starts_once_a_batch_has_been_stopped(tmp_path):
    class Enough(Progress):
        def advance(self, units=1):
            raise InputError("enough")

    log = tmp_path / "log"
    with MockEndpoint(first_option) as server, pytest.raises(InputError, match="enough"):
        served = {"model": "m", "base_url": server.url, "concurrency": 1}
        config = EvalConfig(game=GAME, options={"log": str(log)}, **served)
        evaluate(config, out=tmp_path / "out", progress=Enough())
    assert len(log.read_text().splitlines()) == 1

import asyncio
from threading import Event

import pytest
from doors import GAME

from cosplay.evals import EvalConfig, aevaluate, evaluate
from cosplay.graphs.sync import run_stoppably, run_sync
from cosplay.traces.errors import InputError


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

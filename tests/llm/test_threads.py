from types import SimpleNamespace

import pytest

pytest.importorskip("torch")

import torch

from cosplay.llm.local import threads


@pytest.fixture
def machine(monkeypatch):
    """Four cores, of which this process may use three. `used` has each number of threads set."""
    state = SimpleNamespace(wall=0.0, own=0.0, idle=0.0, used=[])
    clock = SimpleNamespace(monotonic=lambda: state.wall, process_time=lambda: state.own)
    monkeypatch.setattr(threads, "time", clock)
    monkeypatch.setattr(threads.psutil, "cpu_count", lambda logical: 4)
    monkeypatch.setattr(threads.psutil, "cpu_times", lambda percpu: [state] * 4)
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 0)
    monkeypatch.setattr(torch, "set_num_threads", state.used.append)
    return state


def test_threads_follow_the_cores_that_are_free(machine, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    chooser = threads.Threads()
    for own, idle_each in [(1, 2 / 3), (2, 0), (0.4, 0), (1, 2 / 3)]:
        machine.wall, machine.own = machine.wall + 1, machine.own + own
        machine.idle += idle_each
        chooser.adjust()
    assert machine.used == [3, 2, 1, 3]


def test_a_number_that_the_user_set_is_left_alone(machine, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    chooser, machine.wall = threads.Threads(), 1
    chooser.adjust()
    assert machine.used == []

"""Training on two processes, which share the CPU."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections import Counter
from dataclasses import replace
from random import Random

import psutil
import pytest

pytest.importorskip("trl")

import torch
from hypothesis import given
from hypothesis import strategies as st
from runs import Listener
from safetensors.torch import load_file

from cosplay.graphs.training import train_adapters
from cosplay.traces import CosplayError, InputError
from cosplay.traces.records import Answer, Group, Lesson, Prompt, Tokens
from cosplay.traces.storage import save
from cosplay.training import trainer
from cosplay.training.batches import BatchSchedule
from cosplay.training.plan import Training, TrainingJob

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Several processes need Linux.")

# Runs in each training process, and notes what the model reads whenever it is learning.
SPY = """
import json, os, pathlib, psutil, torch

def note(module, inputs):
    if isinstance(module, torch.nn.Embedding) and module.training and torch.is_grad_enabled():
        sockets = [each.laddr.ip for each in psutil.Process().net_connections()]
        with pathlib.Path(__file__).with_name(os.environ["RANK"]).open("a") as notes:
            print(json.dumps([inputs[0].flatten().tolist(), sockets]), file=notes)
        if os.environ["RANK"] == os.environ.get("DOOMED"):
            os.kill(os.getpid(), 9)

torch.nn.modules.module.register_module_forward_pre_hook(note)
"""
PARENT = """
import asyncio, pathlib, sys
from cosplay.traces.storage import load
from cosplay.training import plan, trainer

folder = pathlib.Path(sys.argv[1])
jobs = load(folder / "jobs.json", list[plan.TrainingJob])
asyncio.run(trainer.train_in_children(jobs, print, folder / "log"))
"""
MARKS = range(200, 256)
"""Tokens that no lesson has. One of them opens each group's prompt."""


def group(number, prompt=9, prompts=1, adapter=None, held_out=False):
    """Its replies are of a length that few other groups have."""
    rng = Random(number)

    def text(length):
        return tuple(rng.choices(range(90), k=length))

    asked = [(MARKS[number], *text(prompt)) for _ in range(prompts)]
    answers = [Answer("", Tokens(asked[n % prompts], text(2 + number % 7)), n) for n in range(3)]
    return Group("action", Prompt("", ""), tuple(answers), adapter, held_out)


def jobs(base, folder, gpus):
    """SFT with a last step of one lesson, then GRPO on even, odd and lone steps."""

    def job(role, method, records, start=None, **settings):
        plan = Training(
            gpus=gpus, fewest_groups=1, rank=2, group_size=3, learning_rate=1e-3, **settings
        )
        rounds = ((start or 0) + 1,)
        made = TrainingJob(role, method, str(base), rounds, start, plan, seed=1).located(folder)
        save(made.logs[0], records, list[type(records[0])])
        return made

    lessons = [Lesson("taught", Prompt("", f"Turn {n}"), "up" * n, n > 4) for n in range(8)]
    even = [group(n, adapter="taught-001", held_out=n > 7) for n in range(11)]
    # The first of these takes two passes through the model, while the other process makes one.
    odd = [group(11, prompt=1400, prompts=3), group(12), group(13)]
    return [
        job("taught", "sft", lessons, sft_batch=4, sft_epochs=2, sft_learning_rate=1e-3),
        job("taught", "grpo", even, start=1, groups_per_step=4, kl=0.1, epochs=2),
        job("odd", "grpo", odd, groups_per_step=3, epochs=2, gradient_checkpointing=True),
        job("lone", "grpo", [group(14)], groups_per_step=2),
    ]


def spied_on(patch, folder):
    (folder / "sitecustomize.py").write_text(SPY)
    patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    patch.setenv("CUDA_VISIBLE_DEVICES", "")


def trainers(folder):
    """The live processes whose workspace is in the folder, and their watchdogs."""
    commands = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
    return sum(f"{trainer.__name__} {folder}" in command for command in commands)


@pytest.fixture(scope="module")
def pair(tiny_model, tmp_path_factory):
    """The jobs, their reports, the progress, and each process's notes."""
    folder, done = tmp_path_factory.mktemp("pair"), []
    due = jobs(tiny_model, folder, (0, 1))
    with pytest.MonkeyPatch.context() as patch:
        spied_on(patch, folder)
        reports = asyncio.run(trainer.train_in_children(due, done.append, folder / "log"))
    notes = [list(map(json.loads, (folder / rank).read_text().splitlines())) for rank in "01"]
    return due, reports, sum(done), notes


def test_two_processes_give_the_adapters_and_reports_of_one(pair, tiny_model, tmp_path):
    due, reports, done, _ = pair
    alone = jobs(tiny_model, tmp_path, (0,))
    for report, expected in zip(reports, trainer.train_here(alone, lambda _: None), strict=True):
        measures = {"before": expected.before, "after": expected.after}
        assert report.published
        assert replace(report, **measures) == expected
        assert {"before": report.before, "after": report.after} == pytest.approx(measures, abs=1e-4)
    for both in zip(alone, due, strict=True):
        one, two = (load_file(each.out / "adapter_model.safetensors") for each in both)
        # These begin at zero, so they are all change.
        one, two = (torch.cat([w[k].flatten() for k in one if "lora_B" in k]) for w in (one, two))
        assert (one - two).norm() < 1e-3 * one.norm()
    assert done == len(due) * trainer.STEPS


def test_each_group_is_read_once_an_epoch_and_the_processes_share_them(pair):
    first, second = (
        Counter(MARKS.index(token) for read, _ in notes for token in read if token in MARKS[:15])
        for notes in pair[3]
    )
    assert first + second == dict.fromkeys([*range(8), 12, 13], 2) | {11: 4, 14: 1}
    assert sum(first[n] for n in range(8)) == sum(second[n] for n in range(8))


def test_the_processes_listen_on_loopback_alone(pair):
    assert {ip for notes in pair[3] for _, sockets in notes for ip in sockets} == {"127.0.0.1"}


def test_the_death_of_one_process_is_named_and_ends_the_other(tiny_model, tmp_path, monkeypatch):
    spied_on(monkeypatch, tmp_path)
    monkeypatch.setenv("DOOMED", "1")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    odd, listener = jobs(tiny_model, tmp_path, (0, 1))[2], Listener()
    with pytest.raises(CosplayError, match=r"trainer crashed \(It was ended by SIGKILL\).*log"):
        asyncio.run(train_adapters([odd], "Round 1", listener, tmp_path / "log"))
    assert not odd.out.exists()
    assert not trainers(tmp_path)
    assert "groups_per_step = 3 leaves some of the 2 training GPUs idle" in listener.warnings[0]


def test_no_process_outlives_a_parent_that_is_killed(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    save(tmp_path / "jobs.json", due := jobs(tiny_model, tmp_path, (0, 1)), list[TrainingJob])
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path]) as parent:
        while trainers(tmp_path) < 4:
            assert parent.poll() is None
            time.sleep(0.1)
        parent.kill()
    while trainers(tmp_path):
        time.sleep(0.1)
    assert not due[0].out.exists()


def test_more_processes_than_the_machine_has_room_for_are_refused(tiny_model, tmp_path):
    due = jobs(tiny_model, tmp_path, range(10_000))
    with pytest.raises(InputError, match=r"this machine.*Set gpus under \[training\]"):
        asyncio.run(trainer.train_in_children(due, print, tmp_path / "log"))


@pytest.mark.parametrize("gpus", [[], [0, 0], [-1]])
def test_gpus_are_named_once_each(gpus):
    with pytest.raises(ValueError, match="each once"):
        Training(gpus=gpus)


@given(st.integers(1, 40), st.integers(1, 12), st.integers(0, 12), st.integers(1, 8))
def test_the_steps_do_not_depend_on_who_takes_them(count, batch, fit, processes):
    shared, alone = (
        BatchSchedule.of(count, batch, room, 2, size, seed=0)
        for room, size in ((fit, processes), (batch, 1))
    )
    assert shared.steps == alone.steps
    assert sorted(row for row in shared.rows if row is not None) == sorted(2 * [*range(count)])
    assert len(shared.rows) == len(shared.steps) * processes * shared.passes * shared.per_pass
    assert shared.per_pass <= max(fit, 1)

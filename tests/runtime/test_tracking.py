"""Which Weights & Biases run gets the metrics. The real library runs offline."""

import shutil

import pytest
from doors import quick

from cosplay.evals import EvolveConfig, evolve
from cosplay.runtime.reports import RoundReport
from cosplay.runtime.tracking import metrics


@pytest.fixture
def wandb(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / "home"))
    wandb = pytest.importorskip("wandb")
    wandb.teardown()
    yield wandb
    wandb.teardown()


def tracked(folder, rounds=1):
    """The names of the W&B logs in the folder, after a run there."""
    evolve(EvolveConfig.read(quick(track="wandb", rounds=rounds)), folder)
    return {log.name for log in folder.glob("wandb/offline-run-*/*.wandb")}


def logged(folder):
    return b"".join(log.read_bytes() for log in folder.glob("wandb/offline-run-*/*.wandb"))


def test_a_round_without_validation_logs_no_score():
    report = RoundReport(1, None, {}, None, kept=True, bank=1)
    assert metrics(report, 2, []) == {"bank/skills": 2, "bank/accepted": 0}


def test_a_run_that_the_caller_has_open_is_left_alone(wandb, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_RUN_ID", "mine")
    with wandb.init(dir=tmp_path) as mine:
        assert len(tracked(tmp_path / "run") - {"run-mine.wandb"}) == 1
        assert wandb.run is mine
        wandb.log({"afterwards": 1})
    assert b"afterwards" in logged(tmp_path)
    assert b"validation/mean" not in logged(tmp_path)
    assert b"validation/mean" in logged(tmp_path / "run")


def test_a_sweeps_trial_gets_the_metrics_and_stays_open(wandb, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_SWEEP_ID", "sweep")
    monkeypatch.setenv("WANDB_RUN_ID", "trial")
    with wandb.init(dir=tmp_path):
        assert not tracked(tmp_path / "run")
        wandb.log({"afterwards": 1})
    assert all(name in logged(tmp_path) for name in (b"validation/mean", b"afterwards"))


def test_a_resumed_run_is_continued_and_a_deleted_one_is_not(wandb, tmp_path):
    first = tracked(folder := tmp_path / "run")
    assert tracked(folder, rounds=2) == first
    shutil.rmtree(folder)
    assert len(first | tracked(folder)) == 2

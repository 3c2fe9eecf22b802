"""The published tables and banks are those of the committed records."""

import importlib
from pathlib import Path

import pytest

from cosplay.skillbank import read_bank


@pytest.fixture
def results(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks/results")
    return importlib.import_module


def test_the_pages_show_the_records(results):
    publish = results("publish")
    for page in publish.PAGES:
        text = page.read_text("utf-8")
        assert "<!-- end -->" in text
        assert publish.filled(text) == text, "Run benchmarks/results/publish.py"


def test_the_banks_that_ship_are_those_that_were_scored(results):
    banks = results("publish").banks()
    assert {game: read_bank(f"learned:{game}") for game in banks} == banks


def test_every_listed_command_has_a_record_with_no_failed_episode(results):
    records = results("records").RECORDS
    listed = {job.name: job.command for job in results("jobs").jobs()}
    assert {name: record["command"] for name, record in records.items()} == listed
    tested = [result for record in records.values() for result in record["results"]]
    assert not any(row["failed"] for result in tested for row in (result, *result["baselines"]))


def record(game="tetris", **scores):
    rows = [
        {"agent": agent, "scores": values, "seeds": range(len(values)), "game": game}
        for agent, values in scores.items()
    ]
    return {"results": [row | {"baselines": []} for row in rows]}


def test_to_beat_the_paper_every_run_must_clear_its_figure_and_the_controls(results):
    beats, good = results("records").beats, record(random=[1, 3], follower=[20, 21, 22])
    assert beats([good, good], "follower", 10)
    assert not beats([good], "follower", 20)
    assert not beats([good, record(random=[1, 3], follower=[2, 21, 40])], "follower", 10)
    assert not beats([record(random=[1, 3], greedy=[19, 21], follower=[20, 21, 22])], "follower", 9)


def test_a_start_that_is_played_twice_counts_once(results):
    found = results("records").score(record("mario", follower=[*range(22)]), "follower")
    assert (found.n, found.mean) == (11, 10.5)

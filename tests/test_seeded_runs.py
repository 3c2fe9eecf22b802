"""A short seeded run of each kind, whose bank and scores a refactoring must not change.

After a change that is meant to alter learning, record them again: python tests/test_seeded_runs.py
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from lessons import game, heaps_player, scripted
from mock_endpoint import MockEndpoint

from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.evals.measuring import FREE_EPISODES
from cosplay.graphs import learn_skills, mine

ROOT = Path(__file__).parents[1]
RECORDED = Path(__file__).with_name("seeded_runs.json")
FERRIES = f"{ROOT}/examples/ferries.py:make"
LIGHT = {"embedder": "lexical", "concurrency": 1}


def skills(bank):
    return [
        {
            "requires": [*map(str, skill.requires)],
            "plan": [[*map(str, step.move)] or step.say for step in skill.plan],
            "ensures": [*map(str, skill.ensures)],
        }
        for skill in bank.skills
    ]


def rulings(trials):
    return [f"{trial.verdict} by {trial.gain.mean:.3f}, {trial.change}" for trial in trials]


def summary(evolution):
    return {
        "bank": skills(evolution.bank),
        "rulings": rulings(trial for report in evolution.rounds for trial in report.trials),
        "validation": [round(report.validation.mean, 3) for report in evolution.rounds],
        "test": {result.agent: round(result.mean, 3) for result in evolution.results},
    }


def without_a_model(out):
    settings = {"rounds": 2, "validation_episodes": 8, "mining": {"effort": 0.1}}
    return summary(evolve(EvolveConfig(game=FERRIES, model="none", **settings, **LIGHT), out))


def with_an_endpoint(out):
    settings = {"rounds": 2, "episodes": 4, "validation_episodes": 2, "test_episodes": 2}
    settings |= {"mining": {"effort": 0.1, "gate_episodes": 8}, **LIGHT}
    with MockEndpoint(scripted(heaps_player(), verdict="size is highest (")) as server:
        config = EvolveConfig(game=game("Heaps"), model="m", base_url=server.url, **settings)
        return summary(evolve(config, out))


def from_tasks(out):
    sys.path.append(str(ROOT))
    from examples.support_desk import HELD_OUT, TICKETS, facts, run

    bank = learn_skills(run, TICKETS[:120], facts=facts, concurrency=1).bank
    return {"bank": skills(bank), "solved": sum(run(ticket, bank)[1] for ticket in HELD_OUT)}


def from_logs(out):
    evaluate(EvalConfig(game=FERRIES, agent="random", episodes=60, **LIGHT), out=out)
    return {"bank": skills(mine(out).bank)}


RUNS = [without_a_model, with_an_endpoint, from_tasks, from_logs]


@pytest.mark.parametrize("run", RUNS)
def test_a_seeded_run_learns_what_it_did_when_it_was_recorded(run, tmp_path, monkeypatch):
    monkeypatch.setattr("cosplay.evals.measuring.FREE_EPISODES", FREE_EPISODES)
    assert run(tmp_path) == json.loads(RECORDED.read_text())[run.__name__]


def test_one_short_round_of_tetris_reaches_the_greedy_rule(tmp_path):
    """Unlike the records above, this bar stays when learning changes."""
    settings = {"rounds": 1, "validation_episodes": 2, "mining": {"effort": 0.2}}
    evolution = evolve(EvolveConfig(game="tetris", model="none", **settings, **LIGHT), tmp_path)
    means = {result.agent: result.mean for result in evolution.results}
    assert means["follower"] > means["greedy"]


if __name__ == "__main__":
    found = {}
    for run in RUNS:
        with TemporaryDirectory() as scratch:
            found[run.__name__] = run(Path(scratch))
    RECORDED.write_text(json.dumps(found, indent=2) + "\n")

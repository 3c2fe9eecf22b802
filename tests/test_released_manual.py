"""The names and flags that the released manual shows. Add to these lists, and never take away.

tests/api.txt may be rewritten on purpose, so it cannot keep this promise.
"""

from importlib import import_module

import pytest
from typer.main import get_command

from cosplay.cli.app import app

NAMES = {
    "agents": "Coach DecisionState Seat",
    "envs": "Game Info MoveInfo from_gymnasium from_pettingzoo",
    "evals": "EvalConfig EvolveConfig compare evaluate evolve suite",
    "graphs": "approve_changes coevolution_graph episode_graph learn_skills mine open_run "
    "with_node",
    "skillbank": "Bank export_agent_skills read_bank write_bank",
}
FLAGS = {
    "ablate": "episodes",
    "check": "config model preset train",
    "compare": "",
    "eval": "agent bank concurrency episodes from guard model opponent option out seed suite",
    "evolve": "bank bank-per base-url budget-cost concurrency config dry-run embedder "
    "executor facts model opponent out preset price role rounds seat seed teacher "
    "train-elsewhere",
    "games": "",
    "mine": "out",
    "play": "",
    "skills": "diff export export-agent-skills show version",
    "train": "follow",
    "view": "beside export",
}


@pytest.mark.parametrize("package", NAMES)
def test_every_name_that_it_imports_is_still_public(package):
    assert set(NAMES[package].split()) <= set(import_module(f"cosplay.{package}").__all__)


@pytest.mark.parametrize("command", FLAGS)
def test_every_command_still_has_the_flags_that_it_shows(command):
    flags = {flag for each in get_command(app).commands[command].params for flag in each.opts}
    assert {f"--{name}" for name in FLAGS[command].split()} <= flags

"""A run on a priced endpoint is planned to fit its budget, and ends with a tested bank."""

import pytest
from mock_endpoint import MockEndpoint, counted
from runs import Listener, episodes
from shop import TIPS, desk, staff

from cosplay.evals import EvolveConfig, evolve
from cosplay.runtime.plan import Plan

WANTED = Plan(episodes=8, validation=8, pairs=32)
PRICES = {"actor": (1, 4), "writer": (5, 20)}


class Notes(Listener):
    def note(self, message):
        self.warnings.append(message)


@pytest.mark.parametrize("rounds", [1, 3, 10])
def test_a_plan_never_exceeds_what_is_affordable_or_what_was_asked_for(rounds):
    for affordable in range(900):
        plan = WANTED.within(affordable, rounds)
        assert plan.total <= affordable
        assert plan.episodes <= 8 and plan.validation <= 8 and plan.pairs <= 32
        assert plan.pairs or affordable < 24


def test_a_run_takes_fewer_rounds_before_smaller_ones_and_spends_most_on_trials():
    assert WANTED.within(800, 10) == WANTED.within(250, 10) == WANTED
    small = WANTED.within(130, 10)
    assert (small.total <= 130 / 3, 2 * small.pairs > small.total / 2) == (True, True)
    assert (small.last, WANTED.within(60, 10).last) == (False, True)
    assert WANTED.within(85, 8, done=2).last  # Later rounds do not keep leaving room for three.


def test_a_cost_budget_shrinks_the_run_and_it_still_ends_with_a_tested_bank(tmp_path, monkeypatch):
    monkeypatch.setattr("cosplay.evals.measuring.FREE_EPISODES", 4)
    models, budget, bill, notes = staff(), 0.12, [], Notes()

    def priced(body):
        prompt = sum(len(message["content"]) for message in body["messages"]) // 4
        bill.append((prompt * PRICES[body["model"]][0] + 20 * PRICES[body["model"]][1]) / 1e6)
        return counted(models(body), prompt_tokens=prompt, completion_tokens=20)

    with MockEndpoint(priced) as server:
        writer = {"model": "writer", "max_tokens": 300}
        settings = desk(server, prices=PRICES, budget_cost=budget, writer=writer, max_tokens=20)
        evolution = evolve(EvolveConfig(**settings), tmp_path, progress=notes)
    assert sum(usage.cost for usage in evolution.usage) == pytest.approx(sum(bill))
    assert 0.8 * budget < sum(bill) <= budget
    assert len(evolution.rounds) - 1 in (2, 3), "Ten were asked for."
    assert {skill.name for skill in evolution.bank.skills} & TIPS
    assert not any(episode.error for episode in episodes(tmp_path))
    assert "waiting" not in {each.status for each in evolution.rounds[-1].written}
    [gain] = (gap for gap in evolution.differences if gap.second == "agent after")
    assert (gain.pairs, gain.difference > 0) == (16, True)
    assert any(note.startswith("To fit the budget, round 2 has") for note in notes.warnings)

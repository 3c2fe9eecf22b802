"""The one learning loop, on tasks and proposers that come from outside the package."""

import json
from collections import Counter
from pathlib import Path

import pytest
from doors import GAME, Doors, quick
from langchain_core.messages import AIMessage, HumanMessage
from mock_endpoint import MockEndpoint
from runs import Interruption, Listener, episodes

from cosplay.agents import Coach
from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.graphs import Run, Task, learn, learn_skills, mine
from cosplay.skillbank import Bank, Candidate, Edit, PlanStep, Proposal, Proposer, Skill
from cosplay.traces import Episode, Estimate, GameSpec, InputError
from cosplay.viewer.export import export
from cosplay.viewer.site import Site

RUNS = []
"""Each case that a task ran, with the bank's skills. A task's own state is part of its identity."""


class Baking(Task):
    """A new kind of task. A loaf rises with yeast, and one in four rises anyway."""

    name, cases = "baking", 100

    async def run(self, bank, case):
        RUNS.append((case, names(bank)))
        rises = "yeast" in names(bank) or case % 4 == 0
        return Episode(GameSpec(self.name), case, "baker", rises - ("chalk" in names(bank)))


class Pantry(Proposer):
    """A new proposer, which suggests each ingredient that the bank lacks."""

    async def propose(self, evidence):
        bank = evidence.bank
        new = [tip(name) for name in ("chalk", "yeast", "salt") if name not in names(bank)]
        return Proposal([Candidate.of(bank, Edit("materialize", skill)) for skill in new])


def tip(name, **fields):
    return Skill(name=name, summary=name, plan=[PlanStep(say=f"Add {name}.")], **fields)


def names(bank):
    return tuple(skill.name for skill in bank.skills)


def bake(task=None, **settings):
    return learn(task or Baking(), **{"proposers": [Pantry()], "rounds": 3} | settings)


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    RUNS.clear()
    monkeypatch.setattr("cosplay.evals.measuring.FREE_EPISODES", 4)


@pytest.fixture(scope="module")
def baked(tmp_path_factory):
    RUNS.clear()
    out = tmp_path_factory.mktemp("baked")
    return bake(out=out), out, list(RUNS)


def test_a_new_task_and_a_new_proposer_learn_a_bank(baked):
    learned, out, runs = baked
    assert names(learned.bank) == ("yeast",)
    verdicts = {ruling.skill.name: ruling.verdict for ruling in learned.trials}
    assert verdicts.pop("salt") != "accepted"
    assert verdicts == {"chalk": "rejected", "yeast": "accepted"}
    assert (Run(out).bank, learned.attempts) == (learned.bank, len(runs))


def assert_sealed(learned, runs):
    """The last attempts play each test case with both banks, and no earlier one saw those cases."""
    [test] = learned.differences
    assert test.ci95[0] > 0
    learning, testing = runs[: -2 * test.pairs], runs[-2 * test.pairs :]
    sealed = {case for case, _ in testing}
    assert set(testing) == {(case, bank) for case in sealed for bank in ((), names(learned.bank))}
    assert not sealed & {case for case, _ in learning}


def test_the_claim_comes_from_cases_that_nothing_else_saw(baked):
    learned, _, runs = baked
    assert_sealed(learned, runs)
    assert learned.differences[0].pairs == 20


@pytest.mark.parametrize(
    ("stage", "after"), [("Round 1: running", 9), ("Round 1: trying", 40), ("Testing", 7)]
)
def test_a_stopped_run_resumes_and_pays_for_no_episode_twice(baked, tmp_path, stage, after):
    with pytest.raises(Interruption):
        bake(out=tmp_path, progress=Listener(stage, after), concurrency=1)
    assert 0 < len(RUNS) < len(baked[2])
    assert bake(out=tmp_path) == baked[0]
    assert Counter(RUNS) == Counter(baked[2])


def test_a_finished_run_plays_nothing_and_refuses_another_task(baked):
    class Brewing(Baking):
        cases = 50

    assert bake(out=baked[1]) == baked[0]
    with pytest.raises(InputError, match="cannot be resumed"):
        bake(Brewing(), out=baked[1])
    assert not RUNS


@pytest.mark.parametrize("budget", [{"max_attempts": 120}, {"budget_cost": 6}], ids=str)
def test_a_budget_is_kept_and_the_run_still_ends_with_a_sealed_test(baked, budget):
    class Priced(Baking):
        episode_cost = 0.05

    learned = bake(Priced(), **budget)
    assert learned.attempts == len(RUNS) <= 120 < baked[0].attempts
    assert sum(usage.cost for usage in learned.usage) == pytest.approx(0.05 * len(RUNS))
    assert names(learned.bank) == ("yeast",)
    assert_sealed(learned, RUNS)


def test_a_budget_too_small_to_learn_says_so_and_a_larger_one_resumes(tmp_path):
    listener = Listener()
    learned = bake(out=tmp_path, max_attempts=10, progress=listener)
    assert "raise max_attempts" in learned.stopped_early
    assert "Nothing was learned" in listener.warnings[-1]
    learned = bake(out=tmp_path, max_attempts=120)
    assert (names(learned.bank), learned.attempts) == (("yeast",), len(RUNS))


def test_a_skill_that_has_stopped_helping_is_retired_and_one_that_helps_stays():
    proven = {"gain": Estimate(0.7, 0.5, 0.9, 30)}
    bank = Bank(skills=[tip(name, evidence=proven) for name in ("salt", "yeast")])
    learned = bake(bank=bank, proposers=[])
    assert names(learned.bank) == ("yeast",)
    verdicts = {ruling.skill.name: (ruling.kind, ruling.verdict) for ruling in learned.trials}
    assert verdicts == {"salt": ("retire", "accepted"), "yeast": ("retire", "rejected")}


def greet(number, bank):
    """An agent that seldom says please unless it is advised to."""
    RUNS.append((number, names(bank)))
    messages = [HumanMessage(f"Ask for form {number}.")]
    polite = number % 4 == 0 or "please" in Coach(bank).advice(messages)
    messages.append(AIMessage("The form, please." if polite else "The form."))
    return messages, float(polite), None if polite else "The clerk wants a please."


def test_learn_skills_has_a_writer_a_folder_a_budget_and_a_sealed_test(tmp_path):
    def writer(body):
        skills = [{"name": "manners", "plan": ["Say please."]}]
        return json.dumps(skills if "Feedback: The clerk wants a please." in str(body) else [])

    with MockEndpoint(writer) as server:
        settings = {"writer": "w", "base_url": server.url, "out": tmp_path, "max_attempts": 100}
        with pytest.raises(Interruption):
            learn_skills(
                greet, range(60), progress=Listener("trying", 5), concurrency=1, **settings
            )
        asked_before = list(server.requests)
        learned = learn_skills(greet, range(60), **settings)
    assert names(Run(tmp_path).bank) == ("manners",)
    assert learned.attempts == len(RUNS) == len(episodes(tmp_path)) <= 100
    assert [server.requests.count(body) for body in asked_before] == [1, 1]
    assert_sealed(learned, RUNS)


def test_a_cost_budget_asks_for_the_price_of_an_agent_that_reports_tokens():
    def run(task, bank):
        used = {"input_tokens": 1000, "output_tokens": 0, "total_tokens": 1000}
        return [HumanMessage("Hello."), AIMessage("Hello.", usage_metadata=used)], 0

    with pytest.raises(InputError, match="the agent's price"):
        learn_skills(run, range(20), budget_cost=1)
    learned = learn_skills(run, range(20), budget_cost=1, prices={"agent": (2, 0)})
    assert sum(u.cost or 0 for u in learned.usage) == pytest.approx(0.002 * learned.attempts)


def opened(run, tmp_path):
    """The viewer's summary of a run, and its last bank, once every document has been exported."""
    site, notes = Site.of(run), []
    export(site, tmp_path / "page.html", notes.append)
    assert not [note for note in notes if "Left out" in note]
    summary = json.loads(site.document("runs.json"))["runs"][0]["summary"]
    return summary, site.document(f"bank/0/{len(summary['rounds']) - 1}/bank.json").decode()


def test_the_viewer_opens_a_run_of_learn(baked, tmp_path):
    summary, bank = opened(baked[1], tmp_path)
    assert (summary["command"], len(summary["rounds"])) == ("learn", len(baked[0].rounds))
    assert "Add yeast." in bank


def test_the_viewer_opens_a_run_of_mine(tmp_path):
    random = {"game": GAME, "agent": "random", "episodes": 40, "concurrency": 1}
    logs = evaluate(EvalConfig(**random), out=tmp_path / "logs").run
    mined = mine(logs, out=tmp_path / "mined")
    summary, bank = opened(tmp_path / "mined", tmp_path)
    assert summary["command"] == "mine"
    assert mined.bank.skills[0].name in bank


class Tolled(Doors):
    """Each episode costs money, as it would if the game called a paid judge."""

    def __init__(self, log=""):
        super().__init__(log=log)
        self.metadata["episode_cost"] = 0.01


def test_a_game_whose_episodes_cost_money_is_never_played_outside_the_budget(tmp_path):
    log, game = tmp_path / "played", f"{Path(__file__).resolve()}:Tolled"
    settings = {"game": game, "options": {"log": str(log)}, "rounds": 5, "test_episodes": 8}
    settings |= {"episodes": 24, "mining": {}, "budget_cost": 2}
    evolution = evolve(EvolveConfig(**quick(**settings)), tmp_path / "run")
    played = len(log.read_text().splitlines())
    assert sum(usage.cost for usage in evolution.usage) == pytest.approx(0.01 * played)
    assert 100 < played <= 200
    [gain] = (d for d in evolution.differences if (d.first, d.second) == ("random", "follower"))
    assert (gain.pairs, gain.ci95[0] > 0) == (8, True)

"""Tokens, cost, budgets, estimates and metrics."""

import struct

import pytest
from doors import GAME, quick
from lessons import game, heaps_player, scripted
from mock_endpoint import MockEndpoint, Raw, completion
from runs import Listener, calls, episodes

from cosplay.evals import EvalConfig, EvolveConfig, Suite, evaluate, evolve, forecast
from cosplay.graphs import Run
from cosplay.traces import InputError
from cosplay.traces.errors import BudgetSpentError

MODEL = scripted(heaps_player(), verdict="size is highest (")


def counting(body):
    tokens = sum(len(message["content"]) for message in body["messages"]) // 3
    return Raw(
        completion(MODEL(body)).body | {"usage": {"prompt_tokens": tokens, "completion_tokens": 20}}
    )


@pytest.fixture(scope="module")
def server():
    with MockEndpoint(counting) as running:
        yield running


@pytest.fixture(scope="module")
def config(server):
    usual = {"game": game("Heaps"), "model": "m", "base_url": server.url, "max_tokens": 20}
    usual |= {"prices": {"m": (2, 10)}, "rounds": 2, "concurrency": 4}
    return lambda **settings: EvolveConfig.read(quick(**usual | settings))


@pytest.fixture(scope="module")
def unlimited(config, server, tmp_path_factory):
    server.requests.clear()
    return evolve(config(), tmp_path_factory.mktemp("unlimited")), list(server.requests)


def tokens(usage):
    return sum(each.prompt_tokens + each.reply_tokens for each in usage)


def test_every_call_is_on_some_roles_account_at_its_price(unlimited):
    evolution, requests = unlimited
    prompts = sum(counting(body).body["usage"]["prompt_tokens"] for body in requests)
    assert {"action", "intention", "contract", "curator"} <= {u.role for u in evolution.usage}
    assert tokens(evolution.usage) == prompts + 20 * len(requests)
    assert sum(u.cost for u in evolution.usage) == pytest.approx(
        (2 * prompts + 200 * len(requests)) / 1e6
    )
    assert Run(evolution.run).usage == list(evolution.usage)


@pytest.mark.parametrize(("budget", "share"), [("budget_tokens", 0.4), ("budget_cost", 0.95)])
def test_a_budget_is_never_overrun_and_raising_it_resumes(
    config, unlimited, tmp_path, budget, share
):
    def measure(usage):
        return tokens(usage) if budget == "budget_tokens" else sum(each.cost for each in usage)

    whole = measure(unlimited[0].usage)
    limit = {
        budget: type(whole)(share * whole),
        "mining": {**quick()["mining"], "budget_reserve": 0},
    }
    for _ in range(2):
        with pytest.raises(BudgetSpentError, match=f"raise --{budget.replace('_', '-')}"):
            evolve(config(**limit), tmp_path)
        assert 0.9 * limit[budget] < measure(Run(tmp_path).usage) <= limit[budget]
    assert not any(episode.error for episode in episodes(tmp_path))

    resumed = evolve(config(**limit | {budget: 2 * whole}), tmp_path)
    assert (resumed.bank, resumed.results) == (unlimited[0].bank, unlimited[0].results)
    assert whole <= measure(resumed.usage) < 1.1 * whole


def test_play_leaves_a_share_for_mining_and_the_gate(config, tmp_path):
    greedy = config(
        episodes=40,
        concurrency=40,
        budget_tokens=100_000,
        mining={**quick()["mining"], "budget_reserve": 0.6},
    )
    with pytest.raises(BudgetSpentError, match="60% is kept for mining and the gate"):
        evolve(greedy, tmp_path, progress=(listener := Listener()))
    assert "Play has used its share" in listener.warnings[0]
    assert 0 < len(episodes(tmp_path, "001-play")) < 40
    [action] = [usage for usage in Run(tmp_path).usage if usage.role == "action"]
    assert action.calls == sum(call.role == "action" for call in calls(tmp_path))  # None wasted.
    assert Run(tmp_path).bank.skills


def test_an_eval_has_a_budget_too(server, tmp_path):
    config = EvalConfig(
        game=GAME, model="m", base_url=server.url, budget_tokens=6000, concurrency=1
    )
    with pytest.raises(BudgetSpentError):
        evaluate(config, out=tmp_path)
    assert 0 < len(episodes(tmp_path)) < 16


def test_a_dry_run_calls_nothing_and_brackets_the_real_run(
    config, server, unlimited, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    server.requests.clear()
    expenses = forecast(config()).expenses
    assert not server.requests
    assert not any(tmp_path.iterdir())
    assert [each.stage for each in expenses] == ["play", "mining", "gate", "validation", "test"]
    low, high = (sum(each.cost[end] for each in expenses) for end in (0, 1))
    assert low < sum(usage.cost for usage in unlimited[0].usage) < high < 5 * low


def test_a_dry_run_needs_no_key_and_counts_the_opponents(monkeypatch):
    monkeypatch.delenv("OPENROUTER_API_KEY", raising=False)
    config = EvalConfig(game="avalon", model="openai:a", opponent="openrouter:b", concurrency=1)
    own, theirs = sorted(forecast(config).expenses, key=lambda expense: expense.model)
    assert (own.model, theirs.model, own.cost) == ("openai:a", "openrouter:b", None)
    assert theirs.calls[0] > 4 * own.calls[0]


def test_metrics_reach_tensorboard_and_wandb(config, tmp_path, monkeypatch):
    pytest.importorskip("wandb")
    Event = pytest.importorskip("tensorboardX.proto.event_pb2").Event
    monkeypatch.setenv("WANDB_MODE", "offline")
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / "home"))
    evolution = evolve(config(rounds=1, track="tensorboard,wandb"), tmp_path / "run")
    [file] = (evolution.run / "tensorboard").iterdir()
    content, means = file.read_bytes(), {}
    while content:
        [size] = struct.unpack("<Q", content[:8])
        event, content = Event.FromString(content[12 : 12 + size]), content[16 + size :]
        for value in event.summary.value:
            if value.tag == "validation/mean":
                means[event.step] = value.simple_value
    assert means == {report.round: report.validation.mean for report in evolution.rounds}
    [log] = evolution.run.glob("wandb/offline-run-*/*.wandb")
    assert all(name in log.read_bytes() for name in (b"validation/mean", b"cost/action"))


def test_games_that_are_evaluated_together_share_their_prices_and_one_budget(server, tmp_path):
    usual = {"base_url": server.url, "episodes": 1, "concurrency": 1}
    doors = EvalConfig(game=GAME, model="a", prices={"a": (1, 1)}, **usual)
    heaps = EvalConfig(game=game("Heaps"), model="b", prices={"b": (2, 2)}, **usual)
    assert all(usage.cost for usage in evaluate(doors, heaps, out=tmp_path / "run").usage)
    with pytest.raises(InputError, match="share one budget"):
        evaluate(doors, heaps.over({"budget_tokens": 10**6}), out=tmp_path / "other")
    assert forecast(Suite((doors,), {"mario": "No ROM."})).assumptions[-1].endswith("No ROM.")

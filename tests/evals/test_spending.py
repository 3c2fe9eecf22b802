"""Tokens, cost, budgets, estimates and metrics."""

import struct

import pytest
from doors import GAME, quick
from lessons import game, heaps_player, scripted
from mock_endpoint import MockEndpoint, Raw, completion
from runs import Listener, calls, episodes

from cosplay.evals import (
    EvalConfig,
    EvolveConfig,
    Suite,
    ablate,
    compare,
    evaluate,
    evolve,
    forecast,
)
from cosplay.graphs import Run
from cosplay.llm.ledger import Ledger
from cosplay.traces import InputError, Usage
from cosplay.traces.errors import BudgetSpentError
from cosplay.traces.seeds import seeds_for

MODEL = scripted(heaps_player(), verdict="size is highest (")


def counting(body):
    tokens = sum(len(message["content"]) for message in body["messages"]) // 3
    return Raw(
        completion(MODEL(body)).body | {"usage": {"prompt_tokens": tokens, "completion_tokens": 20}}
    )


@pytest.fixture(scope="module", autouse=True)
def little_free_play():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cosplay.evals.measuring.FREE_EPISODES", 4)
        patch.setattr("loky.cpu_count", lambda: 1)
        yield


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


@pytest.mark.parametrize(
    ("budget", "share", "stops"), [("budget_tokens", 0.4, False), ("budget_cost", 0.95, True)]
)
def test_a_capped_run_ends_with_its_test_and_a_larger_budget_resumes_it(
    config, unlimited, tmp_path, budget, share, stops
):
    """With too little for any trial, every round is small. Otherwise there are fewer rounds."""

    def measure(usage):
        return tokens(usage) if budget == "budget_tokens" else sum(each.cost for each in usage)

    whole = measure(unlimited[0].usage)
    limit = {
        budget: type(whole)(share * whole),
        "mining": {**quick()["mining"], "budget_reserve": 0},
    }
    listener = Listener()
    capped, again = (evolve(config(**limit), tmp_path, progress=listener) for _ in range(2))
    assert any(note.startswith("To fit the budget, round 1") for note in listener.notes) != stops
    assert ("raise --budget-cost" in (capped.stopped_early or "")) == stops
    assert len(capped.rounds) == 3 - stops
    assert capped.bank.skills
    assert [row.episodes for row in capped.results if row.model] == [2, 2]
    assert 0.5 * limit[budget] < measure(capped.usage) <= limit[budget]
    assert (again.results, again.usage) == (capped.results, capped.usage)
    assert compare(tmp_path, unlimited[0].run).results[0].n == (2, 2)
    assert not any(episode.error for episode in episodes(tmp_path))

    resumed = evolve(config(**limit | {budget: "none"}, rounds=len(capped.rounds)), tmp_path)
    assert (resumed.rounds[:-1], resumed.stopped_early) == (capped.rounds, None)
    assert [row.scores for row in resumed.results] == [row.scores for row in unlimited[0].results]
    assert len(episodes(tmp_path, f"{len(capped.rounds):03}-play")) == 5


def test_a_test_that_the_budget_cannot_cover_is_shortened_and_says_so(config, tmp_path):
    evolution = evolve(config(test_episodes=100, budget_tokens=60_000), tmp_path)
    before, after = (row for row in evolution.results if row.model)
    assert before.seeds == after.seeds
    assert f"covered {after.episodes} of the 100 test episodes" in evolution.stopped_early
    assert tokens(evolution.usage) <= 60_000


def test_a_capped_run_with_an_allowed_failure_gives_its_result_again(config, tmp_path):
    first_test_seed = seeds_for("test", 0)[0]
    settings = {"game": GAME, "options": {"broken": first_test_seed}, "max_failures": 0.5}
    capped = config(**settings, test_episodes=100, budget_tokens=30_000)
    first, again = (evolve(capped, tmp_path).results[-1] for _ in range(2))
    assert (first.failed_seeds, first.episodes > 2) == ((first_test_seed,), True)
    assert again == first


def test_play_leaves_a_share_for_mining_and_the_gate(config, tmp_path):
    greedy = config(
        episodes=40,
        concurrency=40,
        budget_tokens=130_000,
        mining={**quick()["mining"], "budget_reserve": 0.6},
    )
    evolution = evolve(greedy, tmp_path, progress=(listener := Listener()))
    assert "kept for the final test" in evolution.stopped_early
    played = len(episodes(tmp_path, "001-play"))
    assert f"round 1 has {played} episodes of play" in listener.notes[-1]
    assert 0 < played < len(episodes(tmp_path, "001-trial-*"))
    [action] = [usage for usage in Run(tmp_path).usage if usage.role == "action"]
    assert action.calls == sum(call.role == "action" for call in calls(tmp_path))  # None wasted.
    assert evolution.bank.skills


def test_an_unchanged_agent_is_neither_validated_nor_tested_twice(config, server, tmp_path):
    server.requests.clear()
    evolution = evolve(config(arm="no-bank", rounds=3), tmp_path)
    assert len({str(report.scores) for report in evolution.rounds}) == 1
    paid = [
        *calls(tmp_path, "000-validate"),
        *calls(tmp_path, "*-play"),
        *calls(tmp_path, "test-*"),
    ]
    assert len(server.requests) == len(paid)
    assert len({row.batch for row in evolution.results if row.model}) == 1


@pytest.mark.parametrize(
    ("settings", "budget"),
    [
        ({"model": "openai:a"}, "The default budget is 5,000,000 tokens. Set your own"),
        ({"model": "m", "base_url": "https://lab.test/v1"}, "The default budget is 5,000,000"),
        (
            {"model": "ollama:a", "roles": {"intention": "groq:b"}},
            "The default budget is 5,000,000",
        ),
        ({"model": "openai:a", "prices": {"openai:a": (1, 2)}}, "tokens and a cost of 10."),
        ({"model": "openai:a", "budget_tokens": 70}, "The budget is 70 tokens."),
        ({"model": "openai:a", "budget_tokens": "None"}, None),
        ({"model": "ollama:a"}, None),
        ({"model": "openai:a", "base_url": "http://127.0.0.1:4000/v1"}, "The default budget"),
    ],
)
def test_a_model_that_is_not_on_this_machine_has_a_budget(settings, budget):
    last = forecast(EvalConfig(game=GAME, concurrency=1, **settings)).assumptions[-1]
    assert budget in last if budget else "budget" not in last


def test_the_default_budget_is_shown_first_and_holds_every_job(
    server, unlimited, tmp_path, monkeypatch
):
    class Noting(Listener):
        def note(self, message):
            self.noted = message, len(server.requests)

    monkeypatch.setattr("cosplay.runtime.budget.DEFAULT_TOKENS", 6000)
    run, usual = unlimited[0].run, {"game": game("Heaps"), "base_url": server.url}
    usual |= {"embedder": "lexical", "concurrency": 1}
    jobs = [
        lambda **more: evaluate(EvalConfig(from_run=run, **usual), **more),
        lambda **more: ablate(run, episodes=4, **usual, **more),
    ]
    for number, job in enumerate(jobs):
        server.requests.clear()
        with pytest.raises(BudgetSpentError) as spent:
            job(out=tmp_path / str(number), progress=(listener := Noting()))
        assert 0 < tokens(spent.value.usage) <= 6000
        assert listener.noted[0].startswith("The default budget is 6,000 tokens and a cost of 10.")
        assert listener.noted[1] == 0


@pytest.mark.parametrize(("price", "cost"), [((2, 10), 3.1), ((2, 10, 0.2, 4), 2.5)])
def test_cached_tokens_and_cache_writes_have_their_own_prices(price, cost):
    usage = Usage("a", "m", 1, 10**6, 10**5, cached_tokens=500_000, cache_write_tokens=200_000)
    assert Ledger({"m": price}).priced(usage).cost == pytest.approx(cost)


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
    assert low < sum(usage.cost for usage in unlimited[0].usage) < high < 7 * low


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


def test_a_dry_run_allows_for_a_writer_that_uses_all_its_tokens():
    config = EvolveConfig(game=GAME, model="none", writer="openai:a", rounds=1, embedder="lexical")
    [expense] = forecast(config).expenses
    assert expense.reply_tokens[1] >= 3 * 8192

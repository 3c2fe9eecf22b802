"""Who plays which role and seat."""

import gzip

import pytest
from doors import GAME, quick
from extras import needs
from langchain_core.language_models import SimpleChatModel
from lessons import game, heaps_player, scripted
from mock_endpoint import MockEndpoint, Raw
from pydantic import SecretStr
from runs import Listener, asked, first_option

from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.runtime.config.inheritance import heritable
from cosplay.runtime.config.resolving import resolved
from cosplay.traces import CosplayError, InputError

KEY = "sk-0123456789abcdef"
MODEL = scripted(heaps_player(), verdict="size is highest (")


def heaps(**settings):
    return EvolveConfig.read(quick(game=game("Heaps"), **settings))


def everything_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return b"".join(
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files
    )


def embedding(body):
    return Raw({"data": [{"embedding": [1, len(body["input"])]}], "usage": {"prompt_tokens": 4}})


def test_each_role_goes_to_its_own_model_with_its_own_key(tmp_path, monkeypatch):
    monkeypatch.setenv("COACH_KEY", KEY)
    with (
        MockEndpoint(MODEL) as main,
        MockEndpoint(MODEL) as coach,
        MockEndpoint(embedding) as index,
    ):
        curator = {
            "model": "wise",
            "base_url": coach.url,
            "key_variable": "COACH_KEY",
            "max_tokens": 99,
        }
        roles = {"intention": "terse", "curator": curator, "contract": "none"}
        models = {"model": "usual", "base_url": main.url, "roles": roles}
        config = heaps(**models, embedder="vectors", embedder_base_url=index.url)
        evolution = evolve(config, tmp_path)
    aims = {body["model"] for body in main.requests if "State your aim" in asked(body)}
    assert aims == {"terse"}
    assert {("wise", 99, True)} == {
        (body["model"], body["max_tokens"], "Choose the change" in asked(body))
        for body in coach.requests
    }
    assert (set(coach.keys), set(main.keys)) == ({KEY}, {"none"})
    assert KEY.encode() not in everything_in(tmp_path)
    spent = {usage.role: (usage.model, usage.calls) for usage in evolution.usage}
    assert spent["curator"] == ("wise", len(coach.requests))
    assert spent["embedder"] == ("vectors", len(index.requests))
    assert "contract" not in spent
    assert evolution.results[-1].other_models == {"intention": "terse"}

    without_its_url = heaps(
        model="usual", base_url=main.url, embedder="vectors", embedder_base_url=index.url
    )
    with pytest.raises(InputError, match=r"Pass roles\.curator\.base_url again"):
        evolve(without_its_url, tmp_path)


def test_a_model_can_curate_while_the_follower_plays(tmp_path):
    with MockEndpoint(MODEL) as server:
        evolution = evolve(heaps(roles={"curator": f"wise@{server.url}"}), tmp_path)
    assert evolution.bank.skills
    assert [usage.role for usage in evolution.usage] == ["curator"]


def test_a_writer_is_the_contract_role_with_more_room():
    settings = resolved(heaps(writer="ollama:big"))
    part = settings.part("contract")
    assert (part.model, part.style, part.max_tokens) == ("ollama:big", "full", 8192)
    assert (part.max_prompt_tokens, settings.part("action").model) == (36_000, "none")
    assert "writer" not in settings.stored()
    assert resolved(settings) == settings


def test_a_resumed_writer_keeps_its_own_settings_and_needs_its_url_again(tmp_path):
    with MockEndpoint(MODEL) as server:
        evolve(heaps(writer={"model": "w", "base_url": server.url, "max_tokens": 99}), tmp_path)
        with pytest.raises(InputError, match="Pass --writer MODEL@URL"):
            evolve(heaps(rounds=2), tmp_path)
        roomier = {"model": "w", "base_url": server.url, "max_prompt_tokens": 40_000}
        assert len(evolve(heaps(writer=roomier, rounds=2), tmp_path).rounds) == 3
    assert {(body["model"], body["max_tokens"]) for body in server.requests} == {("w", 99)}


def test_each_layer_overrides_those_before_it():
    saved = {"rounds": 4, "episodes": 5, "mining": {"effort": 0.5}}
    config = EvolveConfig(game=GAME, model="ollama:m", agent="react", preset="small", rounds=6)
    settings = resolved(config, saved)
    assert (settings.seed, settings.style, settings.arm) == (0, "brief", ("no-bank",))
    assert (settings.mining.changes, settings.mining.effort) == (3, 0.5)
    assert (settings.episodes, settings.rounds) == (5, 6)


def test_a_capable_role_beside_a_small_model_gets_full_prompts_and_is_not_trained(tiny_model):
    settings = resolved(heaps(model=f"hf:{tiny_model}", roles={"contract": "ollama:big"}))
    assert (settings.part("action").style, settings.part("contract").style) == ("brief", "full")
    assert list(settings.bases) == ["action", "selection", "segment", "curator"]


def test_each_seat_can_have_its_own_opponent(tmp_path):
    with MockEndpoint(first_option) as server:
        seats = {
            "Player_1": f"one@{server.url}",
            "player_2": f"two@{server.url}",
            "player_3": "first",
        }
        config = EvalConfig(game="avalon", agent="random", seats=seats, episodes=2, concurrency=1)
        evaluation = evaluate(config, out=tmp_path)
    spent = {usage.role: usage.model for usage in evaluation.usage}
    assert spent == {"opponent player_1": "one", "opponent player_2": "two"}
    assert evaluation.results[0].opponent == "greedy, player_1: one, player_2: two, player_3: first"


def test_a_failed_bank_call_leaves_the_choice_to_statistics(tmp_path):
    def model(body):
        return Raw({"error": "Flagged"}, 400) if "bank of skills" in str(body) else MODEL(body)

    with MockEndpoint(model) as server:
        evolution = evolve(
            heaps(model="m", base_url=server.url), tmp_path, progress=(heard := Listener())
        )
    assert evolution.bank.skills
    assert any("curator call failed" in warning for warning in heard.warnings)


class Parrot(SimpleChatModel):
    model_name: str = "parrot"
    api_key: SecretStr = SecretStr(KEY)
    fails: int = 0

    @property
    def _llm_type(self):
        return "parrot"

    def _call(self, messages, *_, **__):
        if self.fails:
            error = RuntimeError(f"Refused {KEY}")
            error.status_code = self.fails
            raise error
        return f"{KEY}\n" + MODEL({"messages": [{"content": messages[-1].content}]})


def test_any_langchain_chat_model_can_play(tmp_path):
    evolution = evolve(heaps(model=Parrot(), roles={"curator": Parrot(model_name="owl")}), tmp_path)
    assert (evolution.results[-1].model, evolution.results[-1].mean) == ("langchain:parrot", 8)
    assert {usage.model for usage in evolution.usage} == {"langchain:parrot", "langchain:owl"}
    assert all(
        usage.estimated_calls == usage.calls and usage.prompt_tokens for usage in evolution.usage
    )
    assert KEY.encode() not in everything_in(tmp_path)
    with pytest.raises(InputError, match="Pass it again"):
        evolve(EvolveConfig(game=game("Heaps"), rounds=2), tmp_path)


@pytest.mark.parametrize(
    ("status", "says"),
    [(401, "^langchain:parrot refused"), (400, "^lang.* rejected"), (500, "^lang.* busy")],
)
def test_a_langchain_models_failure_is_never_scored_and_holds_no_key(tmp_path, status, says):
    with pytest.raises(CosplayError, match=says) as caught:
        evaluate(EvalConfig(game=GAME, model=Parrot(fails=status), episodes=1), out=tmp_path)
    assert KEY not in str(caught.value)
    assert KEY.encode() not in everything_in(tmp_path)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"roles": {"curater": "ollama:x"}}, "Did you mean 'curator'"),
        ({"roles": {"curator": {"modle": "x"}}}, "Did you mean 'model'"),
        ({"roles": {"curator": 7}}, "roles.curator"),
        ({"writer": "ollama:x", "roles": {"contract": "ollama:y"}}, "both name a model"),
        ({"groups": 4}, r"a setting of .training"),
        ({"roles": {"selection": "ollama:x"}}, "Only one of action and selection"),
        ({"roles": {"curator": "hf:x@http://127.0.0.1/v1"}}, "takes no URL"),
        ({"roles": {"curator": f"x@http://me:{KEY}@127.0.0.1/v1"}}, "credentials"),
        ({"key_variable": KEY}, "Name the environment variable"),
        ({"teacher": "follower"}, "--teacher needs a model to train"),
        ({"model": "ollama:x", "budget_cost": 1}, "needs the price of ollama:x"),
        ({"game": "avalon", "seats": {"player_9": "random"}}, "Unknown seat"),
        ({"game": "avalon", "seats": {"player_1": "gredy"}}, "Did you mean 'greedy'"),
        ({"vllm": {"gpus": [0, 1, 2], "tensor_parallel": 2}}, "do not divide"),
        ({"training": {"clip": 0.2}}, "Set kl above 0"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, says):
    with pytest.raises(InputError, match=says) as caught:
        resolved(EvolveConfig.read(quick(**settings)))
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("2048", (10, 8, 5e-5, 0.05, 0.2, 4)),
        ("candy-crush", (10, 8, 5e-5, 0.05, 0.2, 4)),
        ("tetris", (7, 8, 2e-5, 0.08, 0.1, 2)),
        pytest.param("mario", (20, 8, 3e-5, 0.04, 0.15, 3), marks=needs("mario")),
        ("avalon", (20, 20, 2e-5, 0.06, 0.15, 2)),
        pytest.param("diplomacy", (25, 28, 1e-5, 0.08, 0.12, 2), marks=needs("diplomacy")),
    ],
)
def test_the_paper_preset_has_the_papers_settings_for_each_game(name, row):
    settings = resolved(EvolveConfig(game=name, preset="paper", train=False))
    plan = settings.training
    assert (
        settings.rounds,
        settings.episodes,
        plan.learning_rate,
        plan.kl,
        plan.clip,
        plan.epochs,
    ) == row
    assert (settings.model, settings.facts, settings.guard) == (
        "vllm:Qwen/Qwen3-8B",
        "paper",
        "off",
    )


def test_somebody_elses_run_cannot_name_a_program_or_a_key():
    config = heaps(vllm={"python": "/bin/mine", "arguments": ["--hf-token", KEY], "gpus": [1]})
    assert {"python", "arguments"}.isdisjoint(config.model_dump()["vllm"])
    crafted = {
        "vllm": {"python": "/bin/theirs", "arguments": ["--trust-remote-code"], "gpus": [1]},
        "roles": {
            "curator": {"model": "m", "base_url": "http://127.0.0.1", "key_variable": "HOME"}
        },
    }
    assert heritable(crafted) == {"vllm": {"gpus": [1]}, "roles": {"curator": {"model": "m"}}}

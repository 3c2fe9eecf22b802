"""What is concluded from a server's refusals, and for how long."""

import asyncio
import json
from dataclasses import replace

import pytest
from calling import MENU, REQUEST, serving
from doors import GAME
from mock_endpoint import MockEndpoint, Raw, error, offered, script
from runs import first_option

from cosplay.evals import EvalConfig, evaluate
from cosplay.llm.api.client import PROBE
from cosplay.llm.api.parameters import REFUSALS
from cosplay.llm.api.providers import PROVIDERS
from cosplay.llm.api.thinking import switches
from cosplay.llm.model import ModelError, Reply
from cosplay.traces.errors import InputError, RunStoppedError

UNTHINKING = replace(MENU, thinking=False)
TGI = "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 2048."


def caps(server):
    return [body.get("max_tokens", body.get("max_completion_tokens")) for body in server.requests]


def through_openrouter(message):
    raw = json.dumps({"error": {"message": message}})
    return error(400, "Provider returned error", code=400, metadata={"raw": raw})


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "'max_tokens' is too large. This model's maximum context length is 2048."),
        error(400, "The prompt is longer than the maximum model length of 2048."),
        error(500, "Too long", type="exceed_context_size_error"),
        error(400, "prompt plus max_tokens is over the context limit"),
        error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 300]"),
        error(400, "max_tokens of 1024 is not allowed: the maximum is 300"),
        Raw({"error": "input tokens + max_new_tokens must be <= 2048"}, 422),
        through_openrouter(TGI),
        through_openrouter("prompt plus max_tokens is over the context limit"),
    ],
)
def test_an_overflow_halves_the_cap_for_its_own_call(fault):
    with serving(lambda body: fault if body["max_tokens"] > 300 else "left") as (server, client):
        assert [client.ask(MENU).text for _ in range(REFUSALS + 1)] == ["left"] * (REFUSALS + 1)
    assert caps(server) == [1024, 512, 256] * (REFUSALS + 1)
    assert all(map(offered, server.requests))


def test_a_prompt_that_fits_under_no_cap_fails_its_call():
    with (
        serving(script(through_openrouter(TGI))) as (server, client),
        pytest.raises(ModelError, match=r"overflows .*must be <= 2048"),
    ):
        client.ask()
    assert caps(server) == [1024, 512, 256, 128, 64, 32, 16]


def test_a_request_never_goes_without_a_cap():
    def uncapped(body):
        cap = next((key for key in body if key.startswith("max_")), None)
        return error(400, f"Unsupported parameter: {cap}") if cap else "left"

    with serving(uncapped) as (server, client), pytest.raises(InputError, match="without a cap"):
        client.ask()
    assert set(caps(server)) == {1024}


@pytest.mark.parametrize(
    ("parameter", "fault"),
    [
        ("max_tokens", error(400, "Use 'max_completion_tokens' instead.", param="max_tokens")),
        ("temperature", error(400, "Only the default is supported.", param="temperature")),
        ("seed", Raw([{"error": {"message": 'Unknown name "seed": Cannot find field.'}}], 400)),
        ("seed", Raw({"detail": [{"input": "temperature", "loc": ["body", "seed"]}]}, 422)),
        ("chat_template_kwargs", error(400, "Unrecognized argument: chat_template_kwargs")),
        ("chat_template_kwargs", error(400, "Bad request")),
        ("reasoning_effort", error(400, "Unrecognized argument: reasoning_effort")),
        ("response_format", Raw("JSON mode is not enabled", 400)),
    ],
)
def test_a_parameter_that_several_calls_had_to_leave_out_is_not_sent_again(parameter, fault):
    with serving(lambda body: fault if parameter in body else "left") as (server, client):
        assert {client.ask(UNTHINKING).text for _ in range(REFUSALS)} == {"left"}
        settled = len(server.requests)
        client.ask(UNTHINKING)
    [later] = server.requests[settled:]
    assert server.requests[0].keys() - later.keys() == {parameter}
    assert set(caps(server)) == {1024}


def test_concurrent_calls_all_survive_a_rejection_that_is_reported_once(caplog):
    async def together(model):
        return await asyncio.gather(*(model.complete(REQUEST) for _ in range(8)))

    with serving(lambda body: error(400, "No seed") if "seed" in body else "up") as (_, client):
        assert client.run(together(client.model)) == [[Reply("up", 10, 2)]] * 8
    assert caplog.text.count("rejects `seed`") == 1


@pytest.mark.parametrize("says", ["Something went wrong", "Bad temperature", "Unknown: max_tokens"])
@pytest.mark.parametrize(("before", "blips"), [(0, 1), (1, 1), (1, 2 * REFUSALS)])
def test_a_stray_refusal_changes_no_later_call(says, before, blips):
    answers = ["left"] * before + [error(400, says), "left"] * blips
    with serving(script(*answers)) as (server, client):
        for _ in range(before + blips + 1):
            assert client.ask(MENU).text == "left"
    assert server.requests[-1] == server.requests[0]


def test_a_refused_prompt_fails_only_its_call_even_if_it_is_the_first():
    refusal = error(400, "Flagged by the content filter")
    with serving(script(refusal, refusal, "OK", "left")) as (server, client):
        with pytest.raises(ModelError, match="content filter"):
            client.ask(MENU)
        assert client.ask(MENU).text == "left"
    assert PROBE in str(server.requests[2])
    assert server.requests[-1] == server.requests[0]


SPEND_LIMITS = [
    error(400, "You have reached your specified API usage limits.", type="invalid_request_error"),
    error(400, "Your credit balance is too low to access the Anthropic API."),
    error(403, "Key limit exceeded (total limit).", code=403),
    error(402, "This request requires more credits, or fewer max_tokens."),
    error(200, "Pay up", code=402),
    error(429, "You exceeded your current quota", code="insufficient_quota"),
]


@pytest.mark.parametrize("limit", SPEND_LIMITS)
@pytest.mark.parametrize("before", [0, 1])
def test_a_spend_limit_stops_the_run(limit, before):
    with serving(script(*["left"] * before, limit)) as (_, client):
        for _ in range(before):
            client.ask(MENU)
        with pytest.raises(RunStoppedError, match="raise the spend limit"):
            client.ask(MENU)
    assert sum(client.waits) < 3


def test_a_refusal_of_every_prompt_stops_the_run_in_whatever_words():
    with serving(script("left", error(403, "Talk to your administrator."))) as (_, client):
        client.ask(MENU)
        with pytest.raises(RunStoppedError, match="refuses every prompt"):
            client.ask(MENU)


def test_an_eval_stops_at_a_spend_limit_and_resumes_after_it(tmp_path, monkeypatch):
    monkeypatch.setattr("cosplay.llm.api.client.BACKOFF", (0.01,) * 7)
    with MockEndpoint(first_option) as server:
        config = EvalConfig(game=GAME, model="m", base_url=server.url, episodes=4, concurrency=1)
        server.answer = lambda b: first_option(b) if len(server.requests) <= 12 else SPEND_LIMITS[0]
        with pytest.raises(RunStoppedError, match="usage limits"):
            evaluate(config, out=tmp_path / "stopped")
        server.answer = first_option
        evaluation = evaluate(config, out=tmp_path / "stopped")
        unbroken = evaluate(config, out=tmp_path / "unbroken")
    [result] = evaluation.results
    assert (result.episodes, result.failed) == (4, 0)
    assert evaluation.usage == unbroken.usage


@pytest.mark.parametrize(
    "fault",
    [
        error(402, "Too much reserved", metadata={"reason": "in_flight_budget_exhausted"}),
        Raw({"error": {"message": "Insufficient credits"}}, 402, {"Retry-After": "120"}),
        error(413, "Request too large on tokens per minute", code="rate_limit_exceeded"),
    ],
)
def test_a_limit_that_passes_is_waited_out(fault):
    with serving(script(*[fault] * 5, "left")) as (server, client):
        assert client.ask().text == "left"
    assert caps(server) == [1024] * 6
    assert sum(client.waits) > 15


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("ollama", {"reasoning_effort": "none"}),
        ("openai", {"reasoning_effort": "none"}),
        ("gemini", {"reasoning_effort": "none"}),
        ("groq", {"reasoning_effort": "none"}),
        ("deepseek", {"thinking": {"type": "disabled"}}),
        ("anthropic", {"thinking": {"type": "disabled"}}),
        ("openrouter", {"reasoning": {"enabled": False}}),
    ],
)
def test_each_provider_gets_its_own_switch_for_thinking(provider, fields):
    assert switches("tiny", [PROVIDERS[provider]], on=False) == fields
    with serving(script("left"), model=f"{provider}:tiny") as (server, client):
        client.ask(UNTHINKING)
        client.ask(MENU)
    switched, untouched = server.requests
    assert fields.items() <= switched.items()
    assert switched["chat_template_kwargs"] == {"enable_thinking": False}
    assert not untouched.keys() & {*fields, "chat_template_kwargs"}


def test_a_model_that_must_think_thinks_as_little_as_it_can():
    def reasoner(body):
        refusal = error(400, "Unsupported value.", param="reasoning_effort")
        return "left" if body["reasoning_effort"] == "low" else refusal

    with serving(reasoner, model="openai:tiny") as (server, client):
        for _ in range(REFUSALS + 1):
            client.ask(UNTHINKING)
    efforts = [body["reasoning_effort"] for body in server.requests]
    assert efforts == ["none", "minimal", "low"] * REFUSALS + ["low"]


@pytest.mark.parametrize("field", ["top_k", "temperature", "reasoning_effort"])
def test_a_field_that_the_user_gave_is_never_dropped(field):
    with (
        serving(script(error(400, f"Bad {field}")), extra_body={field: 1}) as (server, client),
        pytest.raises(InputError, match=f"remove `{field}` in extra_body"),
    ):
        client.ask(UNTHINKING)
    assert {body[field] for body in server.requests} == {1}

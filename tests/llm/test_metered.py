"""What goes on the account: every attempt that a provider may have billed."""

import asyncio
import time
from dataclasses import replace
from threading import Event

import pytest
from calling import REQUEST, serving
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from mock_endpoint import Raw, counted, error, script

from cosplay.llm.callbacks import Observed
from cosplay.llm.langchain_model import Chat
from cosplay.llm.ledger import Budget, Ledger
from cosplay.llm.metered import Metered
from cosplay.llm.model import ModelError, OutageError, Payer
from cosplay.traces.errors import BudgetSpentError, RunStoppedError
from cosplay.traces.records import Prompt, Usage

ACCOUNT = Usage("action", "tiny")
MOST = (110, 1024)
"""Half the bytes of the prompt and of a chat template, and the cap on the reply."""


def metered(model, **budget):
    return Metered(Observed(model, "action", "tiny"), Ledger({}, Budget(**budget)), ACCOUNT)


def totals(model):
    [usage] = model.ledger.usage
    return usage.calls, usage.estimated_calls, usage.prompt_tokens, usage.reply_tokens


@pytest.mark.parametrize(
    ("fault", "billed"),
    [
        (Raw('{"choices": [{"mess'), 1),
        (Raw('{"choices"', headers={"Content-Length": "99"}), 1),
        (Raw({"error": {"code": 502, "message": "Provider disconnected"}}), 1),
        (Raw("", 504), 1),
        (Raw("", 429), 0),
        (Raw("", 503), 0),
        (error(400, "maximum context length"), 0),
    ],
)
def test_an_attempt_that_may_be_billed_counts_at_its_most(fault, billed):
    with serving(script(fault, "left")) as (_, client):
        model = metered(client.model)
        client.run(model.complete(REQUEST))
    assert totals(model) == (1 + billed, billed, 10 + billed * MOST[0], 2 + billed * MOST[1])


def test_timeouts_and_the_probe_after_them_count():
    with serving(lambda body: time.sleep(1) or "late", timeout=0.1) as (_, client):
        model = metered(client.model)
        with pytest.raises(OutageError):
            client.run(model.complete(REQUEST))
    assert totals(model) == (3, 3, 2 * MOST[0] + 103, 2 * MOST[1] + 16)


def test_a_server_that_never_got_the_request_costs_nothing():
    with serving(script("left")) as (server, client):
        model = metered(client.model)
        client.run(model.complete(REQUEST))
        server.shutdown()
        server.server_close()
        with pytest.raises(OutageError):
            client.run(model.complete(REQUEST))
    assert totals(model) == (1, 0, 10, 2)


def test_a_call_cancelled_in_flight_counts():
    arrived, over = Event(), Event()

    async def interrupted(model):
        call = asyncio.create_task(model.complete(REQUEST))
        await asyncio.to_thread(arrived.wait, 60)
        call.cancel()
        await asyncio.wait([call])
        over.set()

    with serving(lambda body: arrived.set() or (over.wait(60) and "late")) as (_, client):
        client.run(interrupted(model := metered(client.model)))
    assert totals(model) == (1, 1, *MOST)


def test_retries_stop_where_the_budget_does():
    with serving(script(Raw("", 504))) as (server, client):
        model = metered(client.model, tokens=3000)
        with pytest.raises(BudgetSpentError):
            client.run(model.complete(REQUEST))
    assert len(server.requests) == 2
    assert totals(model) == (2, 2, 2 * MOST[0], 2 * MOST[1])


def test_samples_that_came_before_a_failure_count():
    with serving(script("up", "up", error(400, "maximum context length"))) as (_, client):
        model = metered(client.model)
        with pytest.raises(ModelError):
            client.run(model.complete(replace(REQUEST, samples=3)))
    assert totals(model) == (2, 0, 20, 4)


def test_an_embedders_lost_attempt_counts():
    vector = Raw({"data": [{"embedding": [1]}], "usage": {"prompt_tokens": 3}})
    with serving(script(Raw('{"da'), vector)) as (_, client):
        payer = Payer(Ledger({}), ACCOUNT)
        client.run(client.model.embed("holes", payer))
    assert totals(payer) == (2, 1, 102 + 3, 0)


@pytest.mark.parametrize(
    ("usage", "cached", "written"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}, 60, 30),
        ({"prompt_cache_hit_tokens": 60, "prompt_cache_miss_tokens": 40}, 60, 0),
        ({"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}, 60, 30),
        ({"prompt_tokens": 40, "cache_read_input_tokens": 60, "total_tokens": 45}, 60, 0),
        ({"prompt_tokens_details": None}, 0, 0),
    ],
)
def test_cached_tokens_and_cache_writes_are_parts_of_the_prompt(usage, cached, written):
    reply = counted("up", **{"prompt_tokens": 100, "completion_tokens": 5} | usage)
    with serving(script(reply)) as (_, client):
        client.run((model := metered(client.model)).complete(REQUEST))
    [spent] = model.ledger.usage
    assert totals(model) == (1, 0, 100, 5)
    assert (spent.cached_tokens, spent.cache_write_tokens) == (cached, written)


def test_a_stored_reply_is_found_whoever_pays_and_a_clipped_one_is_not_stored(tmp_path):
    long = replace(REQUEST, prompt=Prompt("", "x" * 9000))
    assert repr(replace(REQUEST, payer=Payer(Ledger({}), ACCOUNT))).endswith("keeps_tokens=False)")

    def sitting(context):
        def answer(body):
            tokens = min(len(body["messages"][-1]["content"]) // 3, context)
            return counted(str(context), prompt_tokens=tokens)

        async def both():
            with model.ledger.journaling(tmp_path / "journal"):
                return [*await model.complete(REQUEST), *await model.complete(long)]

        with serving(answer) as (_, client):
            model = metered(client.model)
            return [(reply.text, reply.clipped) for reply in client.run(both())]

    assert sitting(1024) == [("1024", False), ("1024", True)]
    assert sitting(8192) == [("1024", False), ("8192", False)]


def chat(content="ANSWER: 1", **fields):
    return Chat(FakeMessagesListChatModel(responses=[AIMessage(content, **fields)]))


@pytest.mark.parametrize(
    "details",
    [
        {"cache_read": 60, "cache_creation": 30},
        {"flex_cache_read": 60, "cache_creation": 0, "ephemeral_5m_input_tokens": 30},
    ],
)
def test_a_langchain_model_reports_its_cache(details):
    counts = {"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}
    model = metered(chat(usage_metadata=counts | {"input_token_details": details}))
    asyncio.run(model.complete(REQUEST))
    [spent] = model.ledger.usage
    assert (spent.prompt_tokens, spent.cached_tokens, spent.cache_write_tokens) == (100, 60, 30)


@pytest.mark.parametrize(
    ("about", "cut_off"),
    [
        ({"status": "incomplete"}, True),
        ({"incomplete_details": {"reason": "max_output_tokens"}}, True),
        ({"stopReason": "max_tokens"}, True),
        ({"finish_reason": "MAX_TOKENS"}, True),
        ({"status": "completed", "incomplete_details": None}, False),
    ],
)
def test_a_langchain_reply_that_is_marked_incomplete_is_cut_off(about, cut_off):
    parts = [{"type": "text", "text": "One pays"}, {"type": "text", "text": "ANSWER: 1"}]
    [reply] = asyncio.run(chat(parts, response_metadata=about).complete(REQUEST))
    assert (reply.text, reply.cut_off) == ("One pays\nANSWER: 1", cut_off)


class SpendLimitError(Exception):
    status_code = 400


@pytest.mark.parametrize(
    ("failure", "billed"),
    [(TimeoutError(), 2), (SpendLimitError("You have reached your API usage limits."), 0)],
)
def test_a_langchain_model_that_stops_answering_stops_the_run(failure, billed):
    class Failing(FakeMessagesListChatModel):
        def _generate(self, *_, **__):
            raise failure

    model = metered(Chat(Failing(responses=[])))
    with pytest.raises(RunStoppedError):
        asyncio.run(model.complete(REQUEST))
    assert sum(usage.estimated_calls for usage in model.ledger.usage) == billed

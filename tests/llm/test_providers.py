"""Where a name leads, and which key goes there."""

import asyncio
from contextlib import AsyncExitStack

import pytest
from calling import KEY, REQUEST
from langchain_core.language_models import FakeListChatModel
from mock_endpoint import MockEndpoint, Raw, script
from mock_vllm import MockVllm, installed

from cosplay.llm.api.providers import PROVIDERS, connect, on_this_machine
from cosplay.llm.ledger import Ledger
from cosplay.llm.loading import Loader, Source
from cosplay.llm.vllm.server import Serving
from cosplay.traces.errors import InputError

HERE = "http://127.0.0.1:8000/v1"
VECTOR = Raw({"data": [{"embedding": [1]}]})


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setattr("cosplay.llm.api.client.BACKOFF", (0.01,) * 7)
    for provider in (*PROVIDERS, "vllm"):
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", f"secret-of-{provider}")
    monkeypatch.setenv("LAB_KEY", KEY)


def loading(work, **options):
    async def main():
        async with AsyncExitStack() as stack:
            return await work(Loader(stack, **options))

    return asyncio.run(main())


def ask(*source, **options):
    async def work(loader):
        model = await loader.model(Source(*source))
        await model.complete(REQUEST)
        return model

    return loading(work, **options)


def embed(name, url, key_variable=None):
    return loading(lambda loader: loader.embedder(name, url, Ledger({}), key_variable)("holes"))


@pytest.mark.parametrize("model", ["tiny", "openai:tiny", "anthropic:tiny", "ollama:tiny"])
def test_another_url_gets_only_the_key_that_the_user_names(model):
    with MockEndpoint(script("up", "up", VECTOR)) as server:
        for variable in (None, "LAB_KEY"):
            ask(model, server.url, variable)
        for variable in (None, "LAB_KEY"):
            embed(model, server.url, variable)
    assert server.keys == ["none", KEY, "none", KEY]


def test_only_a_vllm_that_we_start_gets_its_variable(tmp_path):
    started = ask("vllm:tiny", serving=Serving(python=installed(tmp_path)))
    assert started.client.key_variable == "VLLM_API_KEY"
    with MockVllm("tiny") as server:
        ask("vllm:tiny", server.url)
    assert server.keys == ["none"]


def test_nothing_that_the_openai_client_finds_in_the_environment_is_used(monkeypatch):
    with MockEndpoint(script("up")) as server, MockEndpoint(script("up")) as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: secret\nAuthorization: Bearer secret")
        for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
            monkeypatch.setenv(variable, "secret")
        ask("tiny", server.url)
    assert (server.keys, other.keys) == (["none"], [])
    assert "secret" not in str(server.headers)


def test_a_redirect_is_not_followed():
    with MockEndpoint(script("up")) as other:
        moved = Raw("", 307, {"Location": f"{other.url}/chat/completions"})
        with MockEndpoint(script(moved)) as server, pytest.raises(InputError, match=other.url):
            ask("tiny", server.url, "LAB_KEY")
    assert not other.keys


@pytest.mark.parametrize("status", [401, 403])
def test_a_server_that_wants_a_key_leads_to_the_flag_that_names_one(status):
    with MockEndpoint(script(Raw("", status))) as server:
        fix = (
            r"with --key-variable NAME or `key_variable`\. A model with a URL of its own needs "
            r"that setting in its own table of the config file\.$"
        )
        with pytest.raises(InputError, match=fix):
            ask("openai:tiny", server.url)
        with pytest.raises(InputError, match="--embedder-key-variable NAME"):
            embed("tiny", server.url)


@pytest.mark.parametrize(
    ("model", "url", "name", "variable"),
    [
        ("openrouter:qwen/qwen3:free", None, "qwen/qwen3:free", "OPENROUTER_API_KEY"),
        ("ollama:llama3:8b", None, "llama3:8b", "OLLAMA_API_KEY"),
        ("ollama:big", "https://ollama.com/v1", "big", "OLLAMA_API_KEY"),
        ("deepseek:tiny", "https://API.deepseek.com:443/beta", "tiny", "DEEPSEEK_API_KEY"),
        ("tiny", "https://api.groq.com/openai/v1", "tiny", "GROQ_API_KEY"),
        ("mistral:7b", "http://[::1]:8000/v1/", "mistral:7b", None),
        ("groq:tiny", HERE, "tiny", None),
        ("openai:tiny", "http://api.openai.com/v1", "tiny", None),
        ("openai:tiny", "https://api.openai.com:8443/v1", "tiny", None),
        ("openai:tiny", "https://api.openai.com.invalid/v1", "tiny", None),
        ("openai:tiny", f"https://api.openai.com/v1,{HERE}", "tiny", None),
    ],
)
def test_a_providers_key_is_for_its_own_scheme_host_and_port(model, url, name, variable):
    found = connect(model, url)  # This makes no call.
    assert (found.name, found.key_variable) == (name, variable)
    assert ",".join(found.urls) == (url or PROVIDERS[model.partition(":")[0]]).rstrip("/")


def test_a_key_that_cannot_be_sent_is_wrong_input(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"“{KEY}”")
    with pytest.raises(InputError, match="OPENAI_API_KEY holds characters"):
        connect("openai:tiny", None)


@pytest.mark.parametrize(
    ("model", "url", "is_local"),
    [
        ("hf:tiny", None, True),
        ("vllm:tiny", None, True),
        ("ollama:tiny", None, True),
        ("openai:tiny", "http://localhost:8000/v1", True),
        (FakeListChatModel(responses=["up"]), None, True),
        ("ollama:gpt-oss:120b-cloud", None, False),
        ("openai:tiny", None, False),
        ("vllm:tiny", f"{HERE},http://far.invalid/v1", False),
        ("tiny", "http://127.0.0.1.invalid/v1", False),
    ],
)
def test_which_models_are_on_this_machine(model, url, is_local):
    assert on_this_machine(model, url) is is_local


@pytest.mark.parametrize(
    ("model", "extra_body", "says"),
    [
        ("tiny", {"stream": True}, "may not set `stream`"),
        ("tiny", {"max_completion_tokens": 10**6}, "Use the `max_tokens` setting"),
        ("tiny", {"top_p": float("nan")}, "cannot be sent"),
        ("hf:tiny", {"top_p": 1}, "sends none for hf:tiny"),
    ],
)
def test_extra_fields_that_cannot_be_honoured_are_refused(model, extra_body, says):
    with pytest.raises(InputError, match=says):
        loading(lambda loader: loader.model(Source(model, HERE, None, extra_body)))


def test_extra_fields_reach_vllm():
    extra_body = {"priority": 3, "chat_template_kwargs": {"mood": "calm"}}
    with MockVllm("tiny") as server:
        ask("vllm:tiny", server.url, None, extra_body)
    [body] = server.requests
    assert body["priority"] == 3
    assert body["chat_template_kwargs"] == {"enable_thinking": False, "mood": "calm"}


@pytest.mark.parametrize(
    ("model", "url", "says"),
    [
        ("opnai:tiny", None, "Did you mean 'openai'"),
        ("tiny", None, "add --base-url"),
        ("ollama:", None, "names no model"),
        ("openai:tiny", None, "Set OPENAI_API_KEY"),
        ("tiny", "", "malformed"),
        ("tiny", "localhost:8000/v1", "malformed"),
        ("tiny", "http://127.0.0.1:port/v1", "malformed"),
        ("tiny", "http://127.0.0.1:99999/v1", "malformed"),
        ("tiny", "http://local..host/v1", "malformed"),
        ("tiny", "me:hunter2@127.0.0.1/v1", "malformed"),
        ("tiny", "http://me:hunter2@127.0.0.1/v1", "credentials"),
        ("tiny", "http://127.0.0.1/v1?key=hunter2", "credentials"),
    ],
)
def test_unusable_names_and_urls_are_refused(monkeypatch, model, url, says):
    monkeypatch.delenv("OPENAI_API_KEY")
    with pytest.raises(InputError, match=says) as caught:
        connect(model, url)
    assert "hunter2" not in str(caught.value)

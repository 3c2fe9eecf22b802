"""Turns the model name and URL that a user gave into a client, without calling it."""

import os
import re
from collections.abc import Mapping
from typing import Any

from httpx2 import URL, InvalidURL

from ..traces.errors import InputError, unknown
from .client import Client
from .names import EMBEDDED, NO_MODEL, VLLM, prefix_of

# Mistral is left out because `mistral:7b` is also the name of a model that Ollama serves.
PROVIDERS = {
    "anthropic": "https://api.anthropic.com/v1",
    "deepseek": "https://api.deepseek.com/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/openai",
    "groq": "https://api.groq.com/openai/v1",
    "ollama": "http://127.0.0.1:11434/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "together": "https://api.together.xyz/v1",
}

_LANGCHAIN_URLS = ("base_url", "openai_api_base", "anthropic_api_url", "api_base")


def connect(
    model: str, base_url: str | None, key_variable: str | None = None, timeout: float = 300
) -> Client:
    """The client for `PROVIDER:NAME`, or for any name at `base_url`, which may list replicas."""
    provider, colon, name = model.partition(":")
    if not (colon and provider in (*PROVIDERS, VLLM)):
        if base_url is None:
            raise _unplaced(model)
        provider, name = "openai", model
    if not name.strip():
        raise InputError(f"{model!r} names no model. Give one, as in {provider}:NAME.")

    needs_key = key_variable or (base_url is None and provider != "ollama")
    key_variable = key_variable or f"{provider.upper()}_API_KEY"
    if needs_key and not os.environ.get(key_variable, "").strip():
        raise InputError(f"The model {model!r} needs an API key. Set {key_variable}.")
    urls = checked_urls(PROVIDERS[provider] if base_url is None else base_url).split(",")
    return Client(name, [url.rstrip("/") for url in urls], key_variable, timeout=timeout)


def placed(model: object) -> bool:
    """Whether a model's name alone says where it runs."""
    known = (EMBEDDED, VLLM, *PROVIDERS)
    return not isinstance(model, str) or model == NO_MODEL or prefix_of(model) in known


def on_this_machine(model: object, base_url: str | None) -> bool:
    """Whether a model is known to run on this machine, where calls cost no money."""
    if not isinstance(model, str):
        if type(model).__module__ == "langchain_core.language_models.fake_chat_models":
            return True
        urls = (getattr(model, field, None) for field in _LANGCHAIN_URLS)
        base_url = next((url for url in urls if url and isinstance(url, str)), None)
        model = str(getattr(model, "model_name", None) or getattr(model, "model", ""))
    elif model == NO_MODEL or prefix_of(model) == EMBEDDED:
        return True
    elif base_url is None:
        if prefix_of(model) == VLLM:
            return True
        base_url = PROVIDERS.get(prefix_of(model) or "")
    # A local Ollama passes the calls for a model such as `gpt-oss:120b-cloud` on to ollama.com.
    if base_url is None or re.search(r"[:-]cloud$", model, re.IGNORECASE):
        return False
    return all(is_loopback(url.strip()) for url in base_url.split(","))


def is_loopback(url: str) -> bool:
    try:
        return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", URL(url).host))
    except InvalidURL:
        return False


def checked_body(extra_body: Mapping[str, Any]) -> dict[str, Any]:
    """The fields to add to each chat request, if none is one that a run depends on."""
    if reserved := [field for field in ("model", "messages", "stream") if field in extra_body]:
        raise InputError(f"extra_body may not set `{reserved[0]}`. Remove that field.")
    return dict(extra_body)


def is_remote_embedder(name: str, base_url: str | None) -> bool:
    return base_url is not None or prefix_of(name) in PROVIDERS


def checked_urls(text: str) -> str:
    """One URL, or those of several replicas with commas between."""
    urls = [url.strip() for url in text.split(",")]
    for url in urls:
        _check(url)
    return ",".join(dict.fromkeys(urls))


def _unplaced(model: str) -> InputError:
    provider, colon, _ = model.partition(":")
    if colon:
        return InputError(
            f"{unknown('provider', provider, [EMBEDDED, VLLM, *PROVIDERS])} "
            "For any other server, add --base-url URL."
        )
    return InputError(
        f"Nothing says where the model {model!r} is served. "
        f"Name a provider, as in openai:{model} or hf:{model}, or add --base-url URL."
    )


def _check(base_url: str) -> None:
    """Refuse an unusable URL without repeating it, because it may hold a secret."""
    malformed = InputError(
        "The base URL is malformed. Give it in full, as in http://127.0.0.1:8000/v1."
    )
    try:
        url = URL(base_url)
        url.host.encode("idna")  # Otherwise an empty or overlong label fails in the resolver.
    except (InvalidURL, UnicodeError):
        raise malformed from None
    if url.userinfo or url.query:
        raise InputError(
            "The base URL holds credentials or a query, which would be saved with the run. "
            "Remove them, and put the key in OPENAI_API_KEY or the variable named by key_variable."
        )
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise malformed

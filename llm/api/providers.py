"""Turns the model name and URL that a user gave into a client, without calling it.

A provider's key goes only to that provider's scheme, host and port. Any other URL gets a key only
from a variable that the user names.
"""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from httpx2 import URL

from ...traces.errors import InputError, unknown
from ..names import EMBEDDED, NO_MODEL, VLLM, prefix_of
from .client import Client
from .urls import checked_urls, is_loopback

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

_OTHER_HOSTS = {"ollama": "https://ollama.com", "together": "https://api.together.ai"}
_LANGCHAIN_URLS = ("base_url", "openai_api_base", "anthropic_api_url", "api_base")


def connect(
    model: str,
    base_url: str | None,
    key_variable: str | None = None,
    timeout: float = 300,
    extra_body: Mapping[str, Any] | None = None,
) -> Client:
    """The client for `PROVIDER:NAME`, or for any name at `base_url`, which may list replicas."""
    provider, colon, name = model.partition(":")
    if not (colon and provider in (*PROVIDERS, VLLM)):
        if base_url is None:
            raise _unplaced(model)
        provider, name = "openai", model
    if not name.strip():
        raise InputError(f"{model!r} names no model. Give one, as in {provider}:NAME.")

    listed = checked_urls(PROVIDERS[provider] if base_url is None else base_url)
    urls = [url.rstrip("/") for url in listed.split(",")]
    host = provider_at(urls)
    needs_key = key_variable or host not in (None, "ollama")
    key_variable = key_variable or (host and f"{host.upper()}_API_KEY")
    if key_variable and needs_key and not os.environ.get(key_variable, "").strip():
        raise InputError(f"The model {model!r} needs an API key. Set {key_variable}.")
    return Client(name, urls, key_variable, timeout=timeout, extra_body=extra_body)


def provider_at(urls: Sequence[str]) -> str | None:
    """The provider that hosts all of these URLs, if there is one."""
    origins = {URL(url).origin for url in urls}
    hosts = [*PROVIDERS.items(), *_OTHER_HOSTS.items()]
    return next((provider for provider, url in hosts if origins == {URL(url).origin}), None)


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


def is_remote_embedder(name: str, base_url: str | None) -> bool:
    return base_url is not None or prefix_of(name) in PROVIDERS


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

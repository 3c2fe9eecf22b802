"""Turns the model name and URL that a user gave into an endpoint, without calling it."""

import os

from httpx2 import URL, InvalidURL

from ..traces.errors import InputError, unknown
from .endpoint import Endpoint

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


def endpoint(model: str, base_url: str | None) -> Endpoint:
    """The endpoint for `PROVIDER:NAME`, or for any name at `base_url`."""
    provider, colon, name = model.partition(":")
    if not (colon and provider in PROVIDERS):
        if base_url is None:
            raise _unplaced(model)
        provider, name = "openai", model
    if not name.strip():
        raise InputError(f"{model!r} names no model. Give one, as in {provider}:NAME.")

    key_variable = f"{provider.upper()}_API_KEY"
    if base_url is not None:
        _check(base_url, key_variable)
    elif provider != "ollama" and not os.environ.get(key_variable, "").strip():
        raise InputError(f"The model {model!r} needs an API key. Set {key_variable}.")
    return Endpoint(name, base_url or PROVIDERS[provider], key_variable)


def _unplaced(model: str) -> InputError:
    provider, colon, _ = model.partition(":")
    if colon:
        return InputError(
            f"{unknown('provider', provider, PROVIDERS)} For any other server, add --base-url URL."
        )
    return InputError(
        f"Nothing says where the model {model!r} is served. "
        f"Name a provider, as in openai:{model} or hf:{model}, or add --base-url URL."
    )


def _check(base_url: str, key_variable: str) -> None:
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
            f"Remove them, and put the key in {key_variable}."
        )
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise malformed

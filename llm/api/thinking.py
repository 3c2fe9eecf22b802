"""The body fields that switch a model's thinking on or off, which differ by provider."""

from collections.abc import Sequence
from typing import Any

from .providers import provider_at


def switches(model: str, urls: Sequence[str], on: bool) -> dict[str, Any]:
    """The fields for the model, named as the user wrote it, at these URLs.

    An unknown server gets each field that it may understand. It ignores or refuses the others.
    """
    template = {"chat_template_kwargs": {"enable_thinking": on}}
    no_effort = {} if on else {"reasoning_effort": "none"}
    reasoning = {"reasoning": {"enabled": on}}
    # Ollama, Groq and Gemini think unless told not to. Anthropic's way on differs by model.
    by_provider: dict[str, dict[str, Any]] = {
        "anthropic": {} if on else {"thinking": {"type": "disabled"}},
        "deepseek": {"thinking": {"type": "enabled" if on else "disabled"}},
        "gemini": no_effort,
        "groq": no_effort,
        "ollama": no_effort,
        "openai": {"reasoning_effort": "medium" if on else "none"},
        "openrouter": reasoning,
        "together": reasoning | template,
    }
    if provider := provider_at(urls):
        return by_provider[provider]
    # The server may be a gateway to the provider that the name begins with.
    behind = next((name for name in by_provider if model.lower().startswith(name)), "")
    return template | no_effort | by_provider.get(behind, {})

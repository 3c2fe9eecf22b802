"""Any LangChain chat model. It keeps its own sampling settings and does its own retrying."""

import os
import re
from dataclasses import replace

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from pydantic import SecretStr

from ..traces.errors import InputError
from ..traces.records import Prompt
from ..traces.secrets import SHORTEST_SECRET, redacted
from .api.client import PROBE
from .api.clipping import Clipping
from .api.endpoint import listed, understood
from .api.faults import AMBIGUOUS, Cause, Fault, from_error
from .api.responses import UNFINISHED, count, replies, reply_in
from .metered import Size, paid
from .model import Reply, Request

PREFIX = "langchain"

_SECRET = re.compile(r"key|token|secret|password", re.IGNORECASE)
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_ENDINGS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")


def name_of(model: str | BaseChatModel) -> str:
    """What a run's files and tables call a model."""
    if isinstance(model, str):
        return model
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return f"{PREFIX}:{next((n for n in names if isinstance(n, str)), type(model).__name__)}"


def require_object(model: object) -> None:
    """Refuse the name under which a run stored a LangChain model, since it cannot be rebuilt."""
    if isinstance(model, str) and model.startswith(f"{PREFIX}:"):
        raise InputError(f"{model} was an object in Python. Pass it again, or name a model.")


class Chat:
    pays_by_attempt = True

    def __init__(self, model: BaseChatModel) -> None:
        self._model, self._has_answered = model, False
        self._clipping = Clipping(self._ask)
        caps = (getattr(model, field, None) for field in _CAPS)
        self._cap = next((cap for cap in caps if isinstance(cap, int) and cap > 0), None)

    async def complete(self, request: Request) -> list[Reply]:
        ask = self._clipping.ask
        return [understood(request, await ask(request)) for _ in range(request.samples)]

    async def _ask(self, request: Request) -> Reply:
        if not isinstance(outcome := await self._attempt(request), Fault):
            return outcome[0]
        probe = replace(request, prompt=Prompt("", PROBE), choices=None)
        down = outcome.cause in AMBIGUOUS and isinstance(await self._attempt(probe), Fault)
        detail = redacted(self._without_key(outcome.detail))[:300]
        raise outcome.error_type(self._has_answered, down)(
            f"{name_of(self._model)} {outcome.cause.value} ({detail}). "
            "Check the settings that the model was made with, and the account's limits."
        )

    async def _attempt(self, request: Request) -> list[Reply] | Fault:
        chat = listed(request)

        async def send() -> list[Reply] | Fault:
            try:
                message = await self._model.ainvoke(chat)
            except Exception as error:  # noqa: BLE001
                return replies(_fault(error))
            self._has_answered = True
            reply = _reply(message, expects_json=bool(request.choices or request.numbered))
            return [replace(reply, text=self._without_key(reply.text))]

        text = "".join(message["content"] for message in chat)
        return await paid(request.payer, Size(text, self._cap or request.max_tokens), send)

    def _without_key(self, text: str) -> str:
        """Hide known keys only. `redacted` would also alter a reply that merely looks secret."""
        for name, value in [*vars(self._model).items(), *os.environ.items()]:
            key = value.get_secret_value() if isinstance(value, SecretStr) else value
            if isinstance(key, str) and len(key) >= SHORTEST_SECRET and _SECRET.search(name):
                text = text.replace(key, f"${name}")
        return text


def _reply(message: AIMessage, expects_json: bool) -> Reply:
    usage, about = message.usage_metadata, message.response_metadata
    endings = {str(about.get(field)).lower() for field in _ENDINGS}
    cut_off = bool(endings & UNFINISHED or about.get("incomplete_details"))
    details = dict((usage and usage.get("input_token_details")) or {})

    def total(ending: str) -> int:
        """OpenAI's fields begin with the service tier, and Anthropic's with the cache's life."""
        return sum(count(details, field) for field in details if field.endswith(ending))

    return replace(
        reply_in(message.additional_kwargs | {"content": message.content}, cut_off, expects_json),
        prompt_tokens=count(usage, "input_tokens"),
        reply_tokens=count(usage, "output_tokens"),
        cached_tokens=total("cache_read"),
        cache_write_tokens=max(total("cache_creation"), total("_input_tokens")),
    )


def _fault(error: Exception) -> Fault:
    """Each provider's package has its own errors, which share only a status and their naming."""
    kind, status = type(error).__name__, getattr(error, "status_code", None)
    detail = f"{kind}: {error}"
    if "Connect" in kind:
        # A refused connection cannot be told from one that was dropped after the request.
        return Fault(Cause.UNREACHABLE, detail, billable=True)
    if "Timeout" in kind:
        return Fault(Cause.SLOW, detail, billable=True)
    found = from_error(status if isinstance(status, int) else 500, str(error))
    return replace(found, detail=detail)

"""Any LangChain chat model. It keeps its own sampling settings and does its own retrying."""

import os
import re
from dataclasses import replace

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from pydantic import SecretStr

from ..traces.errors import InputError
from ..traces.records import Prompt
from ..traces.secrets import SHORTEST_SECRET
from .api import responses
from .api.client import PROBE
from .api.clipping import Clipping
from .api.endpoint import listed, understood
from .api.responses import UNFINISHED, Cause, Fault, count
from .metered import Size, paid
from .model import ModelError, OutageError, Reply, Request
from .thoughts import MAX_REPLY, without_thoughts

PREFIX = "langchain"

_SECRET = re.compile(r"key|token|secret|password", re.IGNORECASE)
_SETUP = (Cause.MODEL, Cause.URL, Cause.REJECTED)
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
        return [
            understood(request, await self._clipping.marked(request, await self._ask(request)))
            for _ in range(request.samples)
        ]

    async def _ask(self, request: Request) -> Reply:
        if not isinstance(outcome := await self._attempt(request), Fault):
            return outcome[0]
        down = outcome.is_outage
        if outcome.is_doubtful:
            probe = replace(request, prompt=Prompt("", PROBE), choices=None)
            down = isinstance(await self._attempt(probe), Fault)
        unproven = outcome.cause in _SETUP and not self._has_answered
        passing = OutageError if down else ModelError
        kind = InputError if unproven or outcome.cause is Cause.KEY else passing
        fix = "Check the settings that the model was made with, and the account's limits."
        detail = self._redact(outcome.detail)[:300]
        raise kind(f"{name_of(self._model)} {outcome.cause.value} ({detail}). {fix}")

    async def _attempt(self, request: Request) -> list[Reply] | Fault:
        chat = listed(request)

        async def send() -> list[Reply] | Fault:
            try:
                message = await self._model.ainvoke(chat)
            except Exception as error:  # noqa: BLE001
                return responses.replies(_fault(error))
            self._has_answered = True
            reply = _reply(message, expects_json=bool(request.choices or request.numbered))
            return [replace(reply, text=self._redact(reply.text))]

        text = "".join(message["content"] for message in chat)
        return await paid(request.payer, Size(text, self._cap or request.max_tokens), send)

    def _redact(self, text: str) -> str:
        """Its key is in one of its fields, or else in the environment."""
        for name, value in [*vars(self._model).items(), *os.environ.items()]:
            secret = value.get_secret_value() if isinstance(value, SecretStr) else value
            if isinstance(secret, str) and len(secret) >= SHORTEST_SECRET and _SECRET.search(name):
                text = text.replace(secret, f"${name}")
        return text


def _reply(message: AIMessage, expects_json: bool) -> Reply:
    text = responses.text_of(message.content, message.additional_kwargs, expects_json)
    usage, about = message.usage_metadata, message.response_metadata
    endings = {str(about.get(field)).lower() for field in _ENDINGS}
    details = dict((usage and usage.get("input_token_details")) or {})

    def total(ending: str) -> int:
        """OpenAI's fields begin with the service tier, and Anthropic's with the cache's life."""
        return sum(count(details, field) for field in details if field.endswith(ending))

    return Reply(
        without_thoughts(text),
        count(usage, "input_tokens"),
        count(usage, "output_tokens"),
        cut_off=bool(endings & UNFINISHED or about.get("incomplete_details"))
        or len(text) > MAX_REPLY,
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
    found = responses.fault(status if isinstance(status, int) else 500, str(error))
    return replace(found, detail=detail)

"""Any LangChain chat model. It keeps its own sampling settings and does its own retrying."""

import os
import re

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from ..traces.errors import InputError
from . import responses
from .choices import MAX_REPLY, without_thoughts
from .client import PROBE, SHORTEST_SECRET
from .endpoint import listed, understood
from .model import ModelError, OutageError, Reply, Request
from .responses import Cause

PREFIX = "langchain"

_SECRET = re.compile(r"key|token|secret|password", re.IGNORECASE)
_WRONG_INPUT = (Cause.KEY, Cause.CREDIT, Cause.MODEL, Cause.URL)


def name_of(model: str | BaseChatModel) -> str:
    """What a run's files and tables call a model."""
    if isinstance(model, str):
        return model
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return f"{PREFIX}:{next((n for n in names if isinstance(n, str)), type(model).__name__)}"


class Chat:
    def __init__(self, model: BaseChatModel) -> None:
        self._model = model

    async def complete(self, request: Request) -> list[Reply]:
        return [await self._sample(request) for _ in range(request.samples)]

    async def _sample(self, request: Request) -> Reply:
        try:
            message = await self._model.ainvoke(listed(request))
        except Exception as error:  # noqa: BLE001
            status = getattr(error, "status_code", None)
            fault = responses.fault(status if isinstance(status, int) else 500, str(error))
            down = fault.is_outage or "Connect" in type(error).__name__
            down = down or (fault.cause is Cause.TRANSIENT and not await self._answers())
            passing = OutageError if down else ModelError
            kind = InputError if fault.cause in _WRONG_INPUT else passing
            detail = self._redact(f"{type(error).__name__}: {error}")[:300]
            raise kind(
                f"{name_of(self._model)} {fault.cause.value} ({detail}). "
                "Check the settings that the model was made with."
            ) from None
        usage, about = message.usage_metadata, message.response_metadata
        ended = {str(about.get(f"{word}_reason")).lower() for word in ("finish", "stop", "done")}
        reply = Reply(
            self._redact(without_thoughts(message.text)),
            responses.count(usage, "input_tokens"),
            responses.count(usage, "output_tokens"),
            cut_off=bool(ended & {"length", "max_tokens"}) or len(message.text) > MAX_REPLY,
        )
        return understood(request, reply)

    async def _answers(self) -> bool:
        try:
            await self._model.ainvoke(PROBE)
        except Exception:  # noqa: BLE001
            return False
        return True

    def _redact(self, text: str) -> str:
        """Its key is in one of its fields, or else in the environment."""
        for name, value in [*vars(self._model).items(), *os.environ.items()]:
            secret = value.get_secret_value() if isinstance(value, SecretStr) else value
            if isinstance(secret, str) and len(secret) >= SHORTEST_SECRET and _SECRET.search(name):
                text = text.replace(secret, f"${name}")
        return text

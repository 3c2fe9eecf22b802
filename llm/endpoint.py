"""A model behind any OpenAI-compatible API. All retrying happens here.

A wrong key, model or URL raises `InputError` within seconds, and any other failure that outlasts
the retries raises `ModelError`. Neither the errors nor the replies hold the key.
"""

import asyncio
import logging
import os
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from random import Random

import openai

from ..traces.errors import CosplayError, InputError
from . import choices
from .model import ModelError, Reply, Request
from .responses import Cause, Fault, read

BACKOFF = (0.5, 1, 2, 4, 8, 16, 32)
"""Seconds before each retry. Together they outlast a per-minute rate limit."""

LONGEST_WAIT = 120
"""A server that asks for more seconds than this fails the call instead of stalling the run."""

_OPTIONAL = re.compile(r"\b(max_tokens|max_completion_tokens|temperature|seed|response_format)\b")
_CAPS = frozenset({"max_tokens", "max_completion_tokens"})
_SETUP = (Cause.MODEL, Cause.URL, Cause.UNREACHABLE, Cause.REJECTED)

log = logging.getLogger(__name__)


class Endpoint:
    """The model `name` at `base_url`. Use and close it in one event loop.

    The key, if the server needs one, is in the environment variable `key_variable`.
    """

    def __init__(
        self,
        name: str,
        base_url: str,
        key_variable: str,
        *,
        timeout: float = 300,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self.name = name
        self.base_url = base_url
        self.key_variable = key_variable
        self._key = os.environ.get(key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(f"{key_variable} holds characters that no key has. Set it again.")
        self._timeout = timeout
        self._sleep = sleep
        self._has_answered = False
        self._unsupported: set[str] = set()
        self._client = openai.AsyncOpenAI(
            api_key=self._key or "none",  # Given no key, it would send OpenAI's to any server.
            base_url=base_url,
            max_retries=0,
            timeout=openai.Timeout(None, connect=4),
        )

    async def complete(self, request: Request) -> list[Reply]:
        # One call for each sample, because many servers reject or ignore `n`.
        return [
            await self._sample(replace(request, seed=request.seed + index))
            for index in range(request.samples)
        ]

    async def aclose(self) -> None:
        await self._client.close()

    async def _sample(self, request: Request) -> Reply:
        reply = await self._call(request)
        if request.choices and (text := choices.chosen(reply.text, request.choices, reply.cut_off)):
            return replace(reply, text=text, cut_off=False)
        # A placeholder key such as "EMPTY" is no secret, and may be a word of the reply.
        return replace(reply, text=self._redact(reply.text)) if len(self._key) > 8 else reply

    async def _call(self, request: Request) -> Reply:
        rejected: set[str] = set()
        lifted: frozenset[str] = frozenset()
        failures: Counter[Cause] = Counter()
        while True:
            body = _body(self.name, request, without=self._unsupported | rejected | lifted)
            outcome = await self._post(body)
            if isinstance(outcome, Reply):
                self._learn(rejected)
                return outcome
            if outcome.cause is Cause.REJECTED and (parameter := _suspect(outcome, body)):
                rejected.add(parameter)
            elif outcome.cause is Cause.OVERFLOW and not lifted:
                lifted = _CAPS  # The prompt may fit once no room is reserved for the reply.
            else:
                wait = self._wait(outcome, failures)
                if wait is None:
                    raise self._error(outcome)
                failures[outcome.cause] += 1
                await self._sleep(wait)

    async def _post(self, body: dict[str, object]) -> Reply | Fault:
        try:
            # The client's own timeout restarts at each byte, and some servers trickle spaces.
            async with asyncio.timeout(self._timeout):
                content = await self._client.post("/chat/completions", body=body, cast_to=bytes)
        except TimeoutError:
            return Fault(Cause.SLOW, f"waited {self._timeout:g} s")
        except openai.APIConnectionError as error:
            return Fault(Cause.UNREACHABLE, str(error.__cause__ or "") or error.message)
        except openai.APIStatusError as error:
            response = error.response
            return read(error.status_code, response.text, response.headers.get("retry-after", ""))
        return read(200, content.decode(errors="replace"))

    def _learn(self, rejected: set[str]) -> None:
        """Note a success. Only a success proves that the parameters left out were to blame."""
        self._has_answered = True
        for parameter in sorted(rejected - self._unsupported):
            level = logging.INFO if parameter == "max_tokens" else logging.WARNING
            log.log(level, "%s rejects `%s`, so it is no longer sent.", self.name, parameter)
        self._unsupported |= rejected

    def _wait(self, fault: Fault, failures: Counter[Cause]) -> float | None:
        """The seconds until the next try, or None to give up."""
        match fault.cause:
            case Cause.KEY | Cause.CREDIT | Cause.OVERFLOW | Cause.REJECTED:
                retries = 0
            case Cause.SLOW:
                retries = 1
            case _ if self._is_wrong_input(fault):
                retries = 2
            case _:
                retries = len(BACKOFF)
        if failures[fault.cause] >= retries or failures.total() >= len(BACKOFF):
            return None
        if fault.retry_after is not None:
            return fault.retry_after if fault.retry_after <= LONGEST_WAIT else None
        return BACKOFF[failures.total()] * Random().uniform(1, 1.25)

    def _is_wrong_input(self, fault: Fault) -> bool:
        """Once the server has answered, the model and the URL are known to be right."""
        if fault.cause in _SETUP:
            return not self._has_answered
        return fault.cause in (Cause.KEY, Cause.CREDIT)

    def _error(self, fault: Fault) -> CosplayError:
        kind = InputError if self._is_wrong_input(fault) else ModelError
        detail = self._redact(fault.detail)[:300] or "no details"
        return kind(f"{self.base_url} {fault.cause.value} ({detail}). {self._fix(fault)}")

    def _fix(self, fault: Fault) -> str:
        match fault.cause:
            case Cause.KEY:
                return f"Set {self.key_variable} to a valid key."
            case Cause.CREDIT:
                return f"Add credit, or put another account's key in {self.key_variable}."
            case Cause.OVERFLOW:
                return "Give the model a longer context, or use --style brief."
            case Cause.REJECTED:
                return f"Check that {self.name!r} is a chat model that {self.key_variable} may use."
            case Cause.MODEL if not self._has_answered:
                return f"Check the name {self.name!r} against the server's list of models."
            case Cause.URL | Cause.UNREACHABLE if not self._has_answered:
                return (
                    "Check that the server is running and that the URL is right: most end in /v1."
                )
            case _ if fault.retry_after:
                return f"Try again in {fault.retry_after:.0f} s, or lower --concurrency."
        return "Check the server, then try again, perhaps with a lower --concurrency."

    def _redact(self, text: str) -> str:
        return text.replace(self._key, f"${self.key_variable}") if self._key else text


def _body(model: str, request: Request, without: set[str]) -> dict[str, object]:
    system, user = request.prompt.system, request.prompt.user
    # Some servers ignore the newer name, and so would not cap the reply if it were tried first.
    cap = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
    body: dict[str, object] = {
        "model": model,
        cap: request.max_tokens,
        "temperature": request.temperature,
        "seed": request.seed % 2**31,
    }
    if request.choices:
        user = f"{user}\n\n{choices.listing(request.choices)}"
        body["response_format"] = choices.response_format(request.choices)
    messages = [{"role": "system", "content": system}] if system else []
    body["messages"] = [*messages, {"role": "user", "content": user}]
    return {field: value for field, value in body.items() if field not in without}


def _suspect(fault: Fault, body: dict[str, object]) -> str | None:
    """The parameter that a rejection names, or else the schema, which is refused in many words."""
    suspects = [*_OPTIONAL.findall(fault.detail), "response_format"]
    return next((parameter for parameter in suspects if parameter in body), None)

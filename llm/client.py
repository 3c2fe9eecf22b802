"""Calls an OpenAI-compatible API, at one URL or at several replicas. All retrying happens here.

A wrong key, model or URL raises `InputError` within seconds. A failure that outlasts the retries
raises `OutageError` if the shortest prompt would fail too, and else `ModelError`. No error holds
the key.
"""

import asyncio
import logging
import math
import os
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from functools import partial
from random import Random
from typing import Any, TypeAlias, TypeVar

from ..traces.errors import CosplayError, InputError
from .model import ModelError, OutageError
from .responses import Cause, Fault
from .wire import Wire

T = TypeVar("T")
Body: TypeAlias = dict[str, Any]

BACKOFF = (0.5, 1, 2, 4, 8, 16, 32)
"""Seconds before each retry. Together they outlast a per-minute rate limit."""

LONGEST_WAIT = 120
"""A server that asks for more seconds than this fails the call instead of stalling the run."""

SHUNNED_FOR = 30
"""Seconds for which the other replicas are preferred to one that failed."""

SHORTEST_SECRET = 9
"""A placeholder key such as "EMPTY" is no secret, and may be a word of a reply."""

PROBE = "Say OK."

_OPTIONAL = re.compile(
    r"\b(max_tokens|max_completion_tokens|temperature|seed|response_format|chat_template_kwargs)\b"
)
_CAPS = frozenset({"max_tokens", "max_completion_tokens"})
_SETUP = (Cause.MODEL, Cause.URL, Cause.UNREACHABLE, Cause.REJECTED)
_DOUBTFUL = (Cause.TRANSIENT, Cause.SLOW)

log = logging.getLogger(__name__)


class Client:
    """For the model `name`. Use and close it in one event loop.

    The key, if the server needs one, is in the environment variable `key_variable`.
    """

    def __init__(
        self,
        name: str,
        urls: Sequence[str],
        key_variable: str,
        *,
        timeout: float = 300,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self.name, self.urls, self.key_variable = name, tuple(urls), key_variable
        self.has_answered = False
        self.extra_body: Body = {}
        self.unsupported: set[str] = set()
        self._key = os.environ.get(key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(f"{key_variable} holds characters that no key has. Set it again.")
        self._sleep = sleep
        self._busy: Counter[str] = Counter()
        self._failed_at = dict.fromkeys(urls, -math.inf)
        self._wire = Wire(self._key, timeout)

    async def call(
        self,
        compose: Callable[[Collection[str]], Body],
        attempt: Callable[[str, Body], Awaitable[T | Fault]],
    ) -> T:
        """Make attempts at a URL, each with a body composed to do without some parameters."""
        rejected: set[str] = set()
        lifted: frozenset[str] = frozenset()
        failures: Counter[Cause] = Counter()
        while True:
            without = self.unsupported | rejected | lifted
            body = {key: value for key, value in compose(without).items() if key not in without}
            if "messages" in body:
                body |= self.extra_body
            url = min(self.urls, key=self._burden)
            self._busy[url] += 1
            try:
                outcome = await attempt(url, body)
            finally:
                self._busy[url] -= 1
            if not isinstance(outcome, Fault):
                self._learn(rejected)
                return outcome
            if outcome.cause is Cause.REJECTED and (parameter := _suspect(outcome, body)):
                rejected.add(parameter)
            elif outcome.cause is Cause.OVERFLOW and not lifted:
                lifted = _CAPS  # The prompt may fit once no room is reserved for the reply.
            else:
                wait = self._wait(outcome, failures)
                if wait is None:
                    down = await _is_down(outcome, partial(attempt, url, _shortest(body)))
                    raise self.error(url, outcome, down)
                failures[outcome.cause] += 1
                self._shun(url, outcome)
                await self._sleep(wait)

    async def send(self, url: str, body: Body | None = None) -> Any | Fault:
        """One POST, or without a body one GET."""
        return await self._wire.send(url, body)

    async def aclose(self) -> None:
        await self._wire.aclose()

    def redact(self, text: str, shortest: int = 1) -> str:
        """The text without the key, if that has at least so many characters."""
        hidden = len(self._key) >= shortest
        return text.replace(self._key, f"${self.key_variable}") if hidden else text

    def _burden(self, url: str) -> tuple[float, int]:
        return max(self._failed_at[url] + SHUNNED_FOR - time.monotonic(), 0), self._busy[url]

    def _shun(self, url: str, fault: Fault) -> None:
        if len(self.urls) > 1 and self._failed_at[url] == -math.inf:
            log.warning("The replica %s %s, so the others take its calls.", url, fault.cause.value)
        self._failed_at[url] = time.monotonic()

    def _learn(self, rejected: set[str]) -> None:
        """Note a success. Only a success proves that the parameters left out were to blame."""
        self.has_answered = True
        for parameter in sorted(rejected - self.unsupported):
            level = logging.INFO if parameter == "max_tokens" else logging.WARNING
            log.log(level, "%s rejects `%s`, so it is no longer sent.", self.name, parameter)
        self.unsupported |= rejected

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
            return not self.has_answered
        return fault.cause in (Cause.KEY, Cause.CREDIT)

    def error(self, url: str, fault: Fault, down: bool = False) -> CosplayError:
        passing = OutageError if down or fault.is_outage else ModelError
        kind = InputError if self._is_wrong_input(fault) else passing
        detail = self.redact(fault.detail)[:300] or "no details"
        return kind(f"{url} {fault.cause.value} ({detail}). {self._fix(fault)}")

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
            case Cause.MODEL if not self.has_answered:
                return f"Check the name {self.name!r} against the server's list of models."
            case Cause.URL | Cause.UNREACHABLE if not self.has_answered:
                return (
                    "Check that the server is running and that the URL is right: most end in /v1."
                )
            case Cause.SLOW:
                return "Raise `timeout`, or lower --concurrency or max_tokens."
            case _ if fault.retry_after:
                return f"Try again in {fault.retry_after:.0f} s, or lower --concurrency."
        return "Check the server, then try again, perhaps with a lower --concurrency."


async def _is_down(fault: Fault, probe: Callable[[], Awaitable[object]]) -> bool:
    """A 500 or a long wait may be the server's fault or the prompt's, so try another prompt."""
    if fault.is_outage or fault.cause not in _DOUBTFUL:
        return False
    probed = await probe()
    return isinstance(probed, Fault) and (probed.is_outage or probed.cause in _DOUBTFUL)


def _shortest(body: Body) -> Body:
    short: Body = {"messages": [{"role": "user", "content": PROBE}], "input": PROBE}
    short |= dict.fromkeys(_CAPS, 16)
    return {key: short.get(key, value) for key, value in body.items() if key != "response_format"}


def _suspect(fault: Fault, body: Body) -> str | None:
    """The parameter that a rejection names, or else the schema, which is refused in many words."""
    suspects = [*_OPTIONAL.findall(fault.detail), "response_format"]
    return next((parameter for parameter in suspects if parameter in body), None)

"""Calls an OpenAI-compatible API, at one URL or at several replicas. All retrying happens here.

A wrong key, model or URL raises `InputError` within seconds. A failure that outlasts the retries
raises `OutageError` if a two-word prompt fails too, and else `ModelError`. No error holds the key.
"""

import asyncio
import logging
import math
import os
import re
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

from ...traces.errors import CosplayError, InputError
from ...traces.secrets import SHORTEST_SECRET
from ..metered import Size, paid
from ..model import ModelError, Payer, Reply
from . import responses
from .faults import AMBIGUOUS, Cause, Fault
from .parameters import CAPS, SMALLEST_CAP, Body, Draft, Parameters, cap_of, named_in
from .relay import Relay

if TYPE_CHECKING:
    from .wire import Wires

T = TypeVar("T")

BACKOFF = (0.5, 1, 2, 4, 8, 16, 32)
"""Seconds before each retry. Together they outlast a per-minute rate limit."""

LONGEST_WAIT = 120
"""A server that asks for more seconds than this fails the call instead of stalling the run."""

COOLDOWN = 30
"""Seconds for which the other replicas are preferred to one that failed."""

CROWD, RELAY_AFTER = 16, 200
"""A `Relay` starts after `RELAY_AFTER` calls that were each made with `CROWD` in flight."""

PROBE = "Say OK."

_RETRIES = {Cause.OVERFLOW: 0, Cause.REJECTED: 0, Cause.SLOW: 1, Cause.CREDIT: 2}
_FIXES = {
    Cause.CREDIT: "Add credit or raise the spend limit at the provider, then try again.",
    Cause.OVERFLOW: "Give the model a longer context, or use --style brief.",
    Cause.REJECTED: "It now refuses every prompt. Check the account's limits, then try again.",
    Cause.SLOW: "Raise `timeout`, or lower --concurrency or max_tokens.",
}

log = logging.getLogger(__name__)


class Client:
    """The client for the model `name`. Use and close it in one event loop.

    The key is in the environment variable `key_variable`. Without one, a placeholder is sent, and
    `key_setting` is the setting with which the user could name one.
    """

    def __init__(
        self,
        name: str,
        urls: Sequence[str],
        key_variable: str | None,
        *,
        timeout: float = 300,
        extra_body: Mapping[str, Any] | None = None,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self.name, self.urls, self.key_variable = name, tuple(urls), key_variable
        self.key_setting, self.has_answered = "key_variable", False
        self.parameters = Parameters(name, extra_body or {})
        self._key = os.environ.get(key_variable, "").strip() if key_variable else ""
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(f"{key_variable} holds characters that no key has. Set it again.")
        self._timeout, self._sleep = timeout, sleep
        self._busy: Counter[str] = Counter()
        self._failed_at = dict.fromkeys(urls, -math.inf)
        self._crowded_calls = 0
        self._relay: Relay | None = None

    async def call(
        self,
        body: Body,
        attempt: Callable[[str, Body], Awaitable[T | Fault]],
        optional: Collection[str] = (),
    ) -> T:
        """Repeat `attempt(url, body)` until it succeeds. `optional` parameters may be dropped."""
        draft = Draft(self.parameters, body, optional)
        failures: Counter[Cause] = Counter()
        while True:
            url = min(self.urls, key=self._load)
            self._busy[url] += 1
            try:
                outcome = await attempt(url, draft.body)
            finally:
                self._busy[url] -= 1
            if not isinstance(outcome, Fault):
                self.has_answered = True
                draft.succeed()
                return outcome
            if draft.revise(outcome):
                continue
            if (wait := self._wait(outcome, failures)) is None:
                probe = partial(attempt, url)
                down = outcome.cause in AMBIGUOUS and await self._is_down(
                    outcome, draft.body, probe
                )
                raise self.error(url, outcome, down)
            failures[outcome.cause] += 1
            if len(self.urls) > 1 and self._failed_at[url] == -math.inf:
                log.warning(
                    "The replica %s %s, so others take its calls.", url, outcome.cause.value
                )
            self._failed_at[url] = time.monotonic()
            await self._sleep(wait)

    async def chat(
        self, url: str, body: Body, payer: Payer | None, expects_json: bool = False
    ) -> list[Reply] | Fault:
        """Make one attempt at a chat completion, on the payer's account."""

        async def send() -> list[Reply] | Fault:
            return responses.replies(await self.send(url, "chat/completions", body), expects_json)

        text = "".join(message["content"] for message in body["messages"])
        size = Size(text, cap_of(body), body.get("n", 1), str(body.get("response_format", "")))
        if isinstance(replies := await paid(payer, size, send), Fault):
            return replies
        return [replace(r, text=self.redact(r.text, SHORTEST_SECRET)) for r in replies]

    async def send(self, url: str, route: str, body: Body | None = None) -> Any | Fault:
        """Make one POST to a replica, or without a body one GET."""
        self._crowded_calls += self._busy.total() >= CROWD
        if self._crowded_calls >= RELAY_AFTER and not self._relay:
            self._relay = Relay(self._key, self._timeout)
        sender = self._relay if self._relay and self._relay.ready else self._wires
        return await sender.send(url, route, body)

    async def aclose(self) -> None:
        for sender in (self._relay, vars(self).pop("_wires", None)):
            if sender:
                await sender.aclose()

    def redact(self, text: str, shortest: int = 1) -> str:
        """Replace the key by its variable's name, unless the key is shorter than `shortest`."""
        hidden = len(self._key) >= shortest
        return text.replace(self._key, f"${self.key_variable}") if hidden else text

    def error(self, url: str, fault: Fault, down: bool = False) -> CosplayError:
        kind = fault.error_type(self.has_answered, down)
        detail = self.redact(fault.detail)[:300] or "no details"
        return kind(f"{url} {fault.cause.value} ({detail}). {self._fix(fault, kind)}")

    @cached_property
    def _wires(self) -> "Wires":
        from .wire import Wires  # Importing `openai` is slow.

        return Wires(self._key, self._timeout)

    def _load(self, url: str) -> tuple[float, int]:
        return max(self._failed_at[url] + COOLDOWN - time.monotonic(), 0), self._busy[url]

    def _wait(self, fault: Fault, failures: Counter[Cause]) -> float | None:
        """The seconds until the next try, or None to give up."""
        wrong_input = fault.error_type(self.has_answered) is InputError
        retries = _RETRIES.get(fault.cause, 2 if wrong_input else len(BACKOFF))
        asked = fault.retry_after or 0
        exhausted = failures[fault.cause] >= retries or failures.total() >= len(BACKOFF)
        if exhausted or asked > LONGEST_WAIT:
            return None
        return max(asked, BACKOFF[failures.total()] * Random().uniform(1, 1.25))

    async def _is_down(
        self, fault: Fault, body: Body, attempt: Callable[[Body], Awaitable[object]]
    ) -> bool:
        """Whether the server fails on a two-word prompt too."""
        short: Body = {"messages": [{"role": "user", "content": PROBE}], "input": PROBE}
        if fault.cause is not Cause.REJECTED:
            short |= dict.fromkeys(CAPS, SMALLEST_CAP)
        kept = [key for key in body if key not in ("response_format", "structured_outputs", "seed")]
        probed = await attempt({key: short.get(key, body[key]) for key in kept})
        if not isinstance(probed, Fault):
            self.has_answered = True
            return False
        # A server may refuse the probe only for its small cap.
        return probed.cause is not Cause.REJECTED or fault.cause is Cause.REJECTED

    def _fix(self, fault: Fault, kind: type[CosplayError]) -> str:
        rejected = fault.cause is Cause.REJECTED
        forbidden = rejected and fault.status == 403 and kind is InputError
        if (fault.cause is Cause.KEY or forbidden) and not self.key_variable:
            return (
                "No key was sent, because a provider's key goes only to that provider. Put "
                "this server's key in an environment variable, and name the variable with "
                f"--{self.key_setting.replace('_', '-')} NAME or `{self.key_setting}`. A model "
                "with a URL of its own needs that setting in its own table of the config file."
            )
        if rejected and (field := named_in(fault, self.parameters.extra_body)):
            return f"Change or remove `{field}` in extra_body."
        if rejected and named_in(fault, CAPS):
            return "No budget can hold without a cap on replies. Use a server that takes one."
        if rejected and kind is ModelError:
            return "It takes other prompts, so check this one against the provider's rules."
        if kind is InputError:
            user = self.key_variable or "you"
            fixes = {
                Cause.KEY: f"Set {self.key_variable} to a valid key.",
                Cause.MODEL: f"Check the name {self.name!r} against the server's list of models.",
                Cause.REJECTED: f"Check that {self.name!r} is a chat model that {user} may use.",
            }
            url = "Check that the server is running and that the URL is right: most end in /v1."
            return fixes.get(fault.cause, url)
        wait = f"in {fault.retry_after:.0f} s" if fault.retry_after else "once the server is well"
        return _FIXES.get(fault.cause, f"Try again {wait}, perhaps with a lower --concurrency.")

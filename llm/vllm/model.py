"""A model that vLLM serves, on replicas that we started or that were running already.

An adapter is served under a name that holds a digest of its weights, so no cache ever answers for
another version. A replica that lacks an adapter, as after a restart, is given it when it is needed.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ...traces.errors import InputError, RunStoppedError
from ...traces.records import Tokens
from ...traces.seeds import derive
from ..adapters import digest
from ..api.client import Client
from ..api.faults import Cause, Fault
from ..api.parameters import Body
from ..api.responses import fault_in
from ..model import Reply, Request, messages
from .server import Server

T = TypeVar("T")

# vLLM fills what is left out from the model's own config, and the trainer assumes none of that.
_PLAIN_SAMPLING = {
    "top_p": 1,
    "top_k": 0,
    "min_p": 0,
    "repetition_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}


class Vllm:
    """cosplay started `servers`. The replicas at `sleepers` share a GPU with the trainer."""

    pays_by_attempt = True

    def __init__(self, client: Client, servers: Sequence[Server], sleepers: Sequence[str]) -> None:
        self.client, self.base = client, client.name
        self._servers = {server.url: server for server in servers}
        self._sleepers = sleepers
        self._names: dict[Path, str] = {}
        self._loaded: dict[str, set[str]] = {url: set() for url in client.urls}
        self._loading = {url: asyncio.Lock() for url in client.urls}

    async def attach(self) -> None:
        """Check that every replica serves the model, and wake any that a killed run left asleep."""
        for url in self.client.urls:
            found = await self.client.send(url, "models")
            if not isinstance(found, dict) or not isinstance(found.get("data"), list):
                raise self.client.error(url, fault_in(found))
            names = [str(card.get("id")) for card in found["data"] if isinstance(card, dict)]
            if self.base not in names:
                raise self.client.error(url, Fault(Cause.MODEL, f"it has {', '.join(names)}"))
        self.client.has_answered = True
        await self._control([url for url in self._sleepers if url not in self._servers], "wake_up")

    async def complete(self, request: Request) -> list[Reply]:
        if not request.forced:
            return await self._chat(request, ())
        left, replies = list(dict.fromkeys(request.forced)), list[Reply]()
        for index in range(min(request.samples, len(left))):
            one = replace(request, samples=1, seed=derive(request.seed, index))
            if 0 < index == request.samples - 1 and request.planned in left:
                left = [request.planned]
            replies += await self._chat(one, left)
            left = [choice for choice in left if choice != replies[-1].text]
        return replies

    async def log_probs(self, tokens: Tokens, adapter: Path | None) -> list[float]:
        async def score(url: str, body: Body) -> list[float] | Fault:
            found: Any = await self.client.send(url, "completions", body)
            try:
                rows = found["choices"][0]["prompt_logprobs"][len(tokens.prompt) :]
                return [row[str(t)]["logprob"] for row, t in zip(rows, tokens.reply, strict=True)]
            except (LookupError, TypeError, ValueError):
                return fault_in(found)

        body = {"prompt": [*tokens.prompt, *tokens.reply], "max_tokens": 1, "prompt_logprobs": 0}
        return await self._call(body, adapter, score)

    async def swap(self, adapters: Collection[Path]) -> None:
        """Load these adapters on every replica, and then unload our others."""
        wanted = set(map(self._name, adapters))
        for url, loaded in self._loaded.items():
            for adapter in adapters:
                await self._load(url, adapter)  # A replica that is down gets it when it is back.
            for name in sorted(loaded - wanted):
                loaded.discard(name)
                await self.client.send(url, "unload_lora_adapter", {"lora_name": name})

    @asynccontextmanager
    async def making_way(self) -> AsyncIterator[None]:
        """Put the replicas on the trainer's GPUs to sleep, and wake them whatever happens."""
        try:
            await self._control(self._sleepers, "sleep?level=1")
            yield
        finally:
            await self._control(self._sleepers, "wake_up")

    async def aclose(self) -> None:
        """Unload our adapters from servers that the user runs."""
        if not self._servers:
            await self.swap(())

    async def _chat(self, request: Request, forced: Sequence[str]) -> list[Reply]:
        body: Body = {
            "messages": messages(request.prompt),
            "n": request.samples if request.temperature else 1,
            "seed": derive(request.seed),  # vLLM adds each sample's index to the seed.
            "temperature": request.temperature,
            "max_tokens": request.max_tokens,
            "return_token_ids": True,
            "chat_template_kwargs": {"enable_thinking": bool(request.thinking and not forced)},
            **_PLAIN_SAMPLING,
        }
        if forced:
            body["structured_outputs"] = {"choice": forced}
        chat = partial(self.client.chat, payer=request.payer)
        return await self._call(body, request.adapter, chat)

    async def _call(
        self, body: Body, adapter: Path | None, send: Callable[[str, Body], Awaitable[T | Fault]]
    ) -> T:
        name = self._name(adapter) if adapter else self.base

        async def attempt(url: str, body: Body) -> T | Fault:
            unloaded = await self._load(url, adapter) if adapter else None
            outcome = unloaded or await send(url, body)
            if isinstance(outcome, Fault) and outcome.cause is Cause.MODEL:
                self._loaded[url].discard(name)
            return await self._supervised(url, outcome)

        return await self.client.call({"model": name, **body}, attempt)

    async def _supervised(self, url: str, outcome: T | Fault) -> T | Fault:
        """Pass an outcome on. After a fault, first restart our server if it has died."""
        if server := self._servers.get(url):
            if isinstance(outcome, Fault):
                await server.ensure_running()
            else:
                server.restarts = 0
        return outcome

    async def _load(self, url: str, adapter: Path) -> Fault | None:
        name = self._name(adapter)
        async with self._loading[url]:
            if name in self._loaded[url]:
                return None
            body = {"lora_name": name, "lora_path": str(adapter.resolve())}
            found = await self.client.send(url, "load_lora_adapter", body)
            if not isinstance(found, Fault) or "already been loaded" in found.detail:
                self._loaded[url].add(name)
                return None
        # A server whose engine has died still lists its models, and only this route tells.
        health = await self.client.send(url.removesuffix("/v1"), "health")
        down = isinstance(health, Fault) and health.cause in (Cause.UNREACHABLE, Cause.BUSY)
        if down or found.cause in (Cause.UNREACHABLE, Cause.SLOW):
            return found
        raise InputError(
            f"{url} cannot load {adapter.resolve()} ({self.client.redact(found.detail)[:300]}). "
            "Start it with VLLM_ALLOW_RUNTIME_LORA_UPDATING=1, --enable-lora, --max-loras 5 and a "
            "--max-lora-rank that fits, on a machine that sees this path."
        )

    async def _control(self, urls: Sequence[str], route: str) -> None:
        for url in urls:
            for _ in range(2):
                found = await self.client.send(url.removesuffix("/v1"), route, {})
                if not isinstance(await self._supervised(url, found), Fault):
                    break
            else:
                raise RunStoppedError(
                    f"{url} failed at /{route} ({self.client.redact(found.detail)[:300]}). Start "
                    "it with --enable-sleep-mode and VLLM_SERVER_DEV_MODE=1, or train on another "
                    "GPU with `sleep = false` under [vllm]."
                )

    def _name(self, adapter: Path) -> str:
        if adapter not in self._names:
            self._names[adapter] = f"{adapter.name}-{digest(adapter)[:12]}"
        return self._names[adapter]

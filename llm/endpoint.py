"""A model behind any OpenAI-compatible API, with its answer held to a schema where that works."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from . import choices, responses
from .client import SHORTEST_SECRET, Body, Client
from .model import Reply, Request, messages
from .responses import Fault

log = logging.getLogger(__name__)


class Endpoint:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._ceiling = _Ceiling(client.name)

    async def complete(self, request: Request) -> list[Reply]:
        # One call for each sample, because many servers reject or ignore `n`.
        return [
            await self._sample(replace(request, seed=request.seed + index))
            for index in range(request.samples)
        ]

    async def embed(self, text: str) -> tuple[list[float], int]:
        """The text's embedding, and its length in tokens."""

        async def attempt(url: str, body: Body) -> tuple[list[float], int] | Fault:
            match found := await self.client.send(f"{url}/embeddings", body):
                case {"data": [{"embedding": [int() | float(), *_] as vector}, *_], **rest}:
                    return list(vector), responses.count(rest.get("usage"), "prompt_tokens")
            return found if isinstance(found, Fault) else responses.unexpected(found)

        return await self.client.call(lambda _: {"model": self.client.name, "input": text}, attempt)

    async def send(self, request: Request, schema: Mapping[str, object] | None) -> Reply:
        """The reply as it came, but for thoughts and the key."""
        [reply, *_] = await self.client.call(partial(self._body, request, schema), self._chat)
        self._ceiling.watch(request, reply)
        return replace(reply, text=self.client.redact(reply.text, SHORTEST_SECRET), tokens=None)

    async def _sample(self, request: Request) -> Reply:
        schema = choices.choice_schema(request.choices) if request.choices else None
        if request.numbered:
            schema = choices.number_schema(request.numbered, terse=request.terse)
        return understood(request, await self.send(request, schema))

    async def _chat(self, url: str, body: Body) -> list[Reply] | Fault:
        found = await self.client.send(f"{url}/chat/completions", body)
        return found if isinstance(found, Fault) else responses.replies(found)

    def _body(
        self, request: Request, schema: Mapping[str, object] | None, without: Collection[str]
    ) -> Body:
        # Some servers ignore the newer name, and so would not cap the reply if it were tried first.
        cap = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
        body: Body = {
            "model": self.client.name,
            cap: request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed % 2**31,
            "messages": listed(request),
        }
        if schema:
            body["response_format"] = schema
        if request.numbered and "response_format" not in without:
            body["messages"][-1]["content"] += f" {choices.IF_HELD_TO_JSON}"
        if request.thinking is not None:
            body["chat_template_kwargs"] = {
                "enable_thinking": request.thinking and not request.terse
            }
        return body


def listed(request: Request) -> list[dict[str, str]]:
    """The chat, with any choices shown, for a model that may not be held to them."""
    prompt = request.prompt
    if request.choices:
        prompt = replace(prompt, user=f"{prompt.user}\n\n{choices.listing(request.choices)}")
    return messages(prompt)


def understood(request: Request, reply: Reply) -> Reply:
    """The reply in the form that the request expects, if it came in another that is as clear."""
    text = None
    if request.choices:
        text = choices.chosen(reply.text, request.choices, reply.cut_off)
    elif request.numbered:
        text = choices.as_prose(reply.text)
    return replace(reply, text=text, cut_off=False) if text else reply


class _Ceiling:
    """Notices a server that cuts long prompts silently: much longer ones count no more tokens."""

    def __init__(self, name: str) -> None:
        self._name, self._tokens, self._characters, self._warned = name, 0, 0, False

    def watch(self, request: Request, reply: Reply) -> None:
        characters = len(request.prompt.system) + len(request.prompt.user)
        if reply.prompt_tokens > self._tokens:
            self._tokens, self._characters = reply.prompt_tokens, characters
        elif reply.prompt_tokens == self._tokens >= 256 and not self._warned:
            self._warned = abs(characters - self._characters) > 0.1 * characters
            if self._warned:
                log.warning(
                    "%s seems to cut prompts at %d tokens, and so misses part of the game. Give it "
                    "a longer context (in Ollama, OLLAMA_CONTEXT_LENGTH), or lower "
                    "max_prompt_tokens.",
                    *(self._name, self._tokens),
                )

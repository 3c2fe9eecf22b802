"""A model behind any OpenAI-compatible API, with its answer held to a schema where that works."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from .. import choices
from ..metered import Size, paid
from ..model import Payer, Reply, Request, messages
from . import responses
from .client import Client
from .clipping import Clipping
from .parameters import Body
from .responses import Fault
from .thinking import switches

_OPTIONAL = ("max_tokens", "temperature", "seed", "response_format")


class Endpoint:
    """`model` is the name as the user wrote it, with any provider."""

    pays_by_attempt = True

    def __init__(self, client: Client, model: str = "") -> None:
        self.client = client
        self._switches = {on: switches(model, client.urls, on) for on in (True, False)}
        self._clipping = Clipping(self._ask)

    async def complete(self, request: Request) -> list[Reply]:
        # One call for each sample, because many servers reject or ignore `n`.
        return [
            await self._sample(replace(request, seed=request.seed + index))
            for index in range(request.samples)
        ]

    async def embed(self, text: str, payer: Payer | None = None) -> list[float]:
        async def attempt(url: str, body: Body) -> list[float] | Fault:
            vector: list[float] = []

            async def send() -> list[Reply] | Fault:
                match found := await self.client.send(url, "embeddings", body):
                    case {"data": [{"embedding": [int() | float(), *_] as numbers}, *_]}:
                        vector.extend(numbers)
                        return [Reply("", responses.count(found, "usage", "prompt_tokens"))]
                return found if isinstance(found, Fault) else responses.unexpected(found)

            outcome = await paid(payer, Size(body["input"], 0), send)
            return outcome if isinstance(outcome, Fault) else vector

        return await self.client.call(lambda _: {"model": self.client.name, "input": text}, attempt)

    async def send(self, request: Request, schema: Mapping[str, object] | None) -> Reply:
        """The reply as it came, but for thoughts and the key."""
        thinking = request.thinking and not request.terse
        switch = {} if thinking is None else self._switches[thinking]
        [reply, *_] = await self.client.call(
            partial(self._body, request, schema, switch),
            partial(self.client.chat, payer=request.payer, expects_json=bool(schema)),
            (*_OPTIONAL, *switch),
        )
        return replace(reply, tokens=None) if reply.tokens else reply

    async def _sample(self, request: Request) -> Reply:
        return understood(request, await self._clipping.marked(request, await self._ask(request)))

    async def _ask(self, request: Request) -> Reply:
        schema = choices.choice_schema(request.choices) if request.choices else None
        if request.numbered:
            schema = choices.number_schema(request.numbered, terse=request.terse)
        return await self.send(request, schema)

    def _body(
        self,
        request: Request,
        schema: Mapping[str, object] | None,
        switch: Body,
        without: Collection[str],
    ) -> Body:
        body: Body = {
            "model": self.client.name,
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed % 2**31,
            "messages": listed(request),
            **switch,
        }
        if schema:
            body["response_format"] = schema
        if request.numbered and "response_format" not in without:
            body["messages"][-1]["content"] += f" {choices.IF_HELD_TO_JSON}"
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

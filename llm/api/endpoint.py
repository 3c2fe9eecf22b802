"""A model behind any OpenAI-compatible API, with its answer held to a schema where that works."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from .. import choices
from ..metered import Size, paid
from ..model import Payer, Reply, Request, messages
from . import responses
from .client import Client
from .clipping import Clipping
from .faults import Fault
from .parameters import Body
from .thinking import switches

_OPTIONAL = ("max_tokens", "temperature", "seed", "response_format")


class Endpoint:
    """`model` is the name as the user wrote it, with any provider."""

    pays_by_attempt = True

    def __init__(self, client: Client, model: str = "") -> None:
        self.client = client
        self._switches = {on: switches(model, client.urls, on) for on in (True, False)}
        self._clipping = Clipping(self.send)

    async def complete(self, request: Request) -> list[Reply]:
        # One call for each sample, because many servers reject or ignore `n`.
        return [
            understood(request, await self._clipping.ask(replace(request, seed=seed)))
            for seed in range(request.seed, request.seed + request.samples)
        ]

    async def embed(self, text: str, payer: Payer | None = None) -> list[float]:
        vector: list[float] = []

        async def send(url: str, body: Body) -> list[Reply] | Fault:
            match found := await self.client.send(url, "embeddings", body):
                case {"data": [{"embedding": [int() | float(), *_] as numbers}, *_]}:
                    vector[:] = numbers
                    return [Reply("", responses.count(found, "usage", "prompt_tokens"))]
            return responses.fault_in(found)

        await self.client.call(
            {"model": self.client.name, "input": text},
            lambda url, body: paid(payer, Size(body["input"], 0), partial(send, url, body)),
        )
        return vector

    async def send(self, request: Request, schema: Mapping[str, object] | None = None) -> Reply:
        """Ask once, and return the reply uninterpreted. The schema defaults to the request's."""
        thinking, chat = request.thinking and not request.terse, listed(request)
        switch = {} if thinking is None else self._switches[thinking]
        if request.numbered:
            chat[-1]["content"] += f" {choices.IF_HELD_TO_JSON}"
            schema = schema or choices.number_schema(request.numbered, terse=request.terse)
        elif request.choices:
            schema = schema or choices.choice_schema(request.choices)
        body: Body = {
            "model": self.client.name,
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "seed": request.seed % 2**31,
            "messages": chat,
            **switch,
            **({"response_format": schema} if schema else {}),
        }
        attempt = partial(self.client.chat, payer=request.payer, expects_json=bool(schema))
        [reply, *_] = await self.client.call(body, attempt, (*_OPTIONAL, *switch))
        return replace(reply, tokens=None) if reply.tokens else reply


def listed(request: Request) -> list[dict[str, str]]:
    """The chat with any choices listed, for a model that may not be constrained to them."""
    prompt = request.prompt
    if request.choices:
        prompt = replace(prompt, user=f"{prompt.user}\n\n{choices.listing(request.choices)}")
    return messages(prompt)


def understood(request: Request, reply: Reply) -> Reply:
    """Rewrite a clear answer, such as one in JSON, into the plain form that the request expects."""
    text = None
    if request.choices:
        text = choices.chosen(reply.text, request.choices, reply.cut_off)
    elif request.numbered:
        text = choices.as_prose(reply.text)
    return replace(reply, text=text, cut_off=False) if text else reply

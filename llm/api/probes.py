"""Finds out by a few calls what a model and its server support."""

import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from random import Random

from ...traces.records import Prompt
from .. import choices
from ..metered import FEWEST_CHARACTERS
from ..model import Model, ModelError, Reply, Request, Trainable
from .endpoint import Endpoint

QUESTION = Prompt(
    "You are playing a game.",
    "Choose the larger number:\n1. seven\n2. nine\n\n"
    "End with one line of the form `ANSWER: <number>`.",
)

_UNGUESSABLE = ("plover 41", "quince 73")


@dataclass(frozen=True, slots=True)
class Finding:
    """`ok` is false for what would harm a run, and None for what is only worth knowing."""

    subject: str
    says: str
    ok: bool | None = None


async def probe(model: Model, request: Request, prompt_tokens: int) -> AsyncIterator[Finding]:
    """Test the model with `request`'s settings, and with a prompt of `prompt_tokens` if not 0."""
    started = time.monotonic()
    [reply] = await model.complete(replace(request, prompt=QUESTION, numbered=2))
    yield Finding("answers", f"in {time.monotonic() - started:.1f} s", True)
    yield _readability(reply)
    counted = "reported" if reply.prompt_tokens else "not reported, so they are estimated"
    yield Finding("token counts", counted)
    if isinstance(model, Endpoint):
        yield Finding("constrained output", await _schema(model, request))
        rejected = ", ".join(sorted(model.client.parameters.refused)) or "none"
        yield Finding("rejected parameters", rejected)
    elif isinstance(model, Trainable):
        [forced] = await model.complete(replace(request, prompt=QUESTION, choices=_UNGUESSABLE))
        obeyed = forced.text in _UNGUESSABLE
        yield Finding("constrained output", "obeyed" if obeyed else "ignored", obeyed)
    if prompt_tokens:
        yield await _context(model, request, prompt_tokens)
    trainable = isinstance(model, Trainable) and reply.tokens
    yield Finding("training", "possible" if trainable else "no, so only the bank evolves")


def _readability(reply: Reply) -> Finding:
    if reply.cut_off:
        return Finding("a plain question", "cut off: raise max_tokens", False)
    if choices.number_in(reply.text) is None:
        return Finding("a plain question", "unreadable: try --style brief", False)
    return Finding("a plain question", "answered in the form that was asked for", True)


async def _schema(endpoint: Endpoint, request: Request) -> str:
    """Test the schema with choices that the prompt does not show, so no model can guess them."""
    reply = await endpoint.send(
        replace(request, prompt=QUESTION), choices.choice_schema(_UNGUESSABLE)
    )
    if choices.chosen(reply.text, _UNGUESSABLE, reply.cut_off):
        return "obeyed"
    refused = "response_format" in endpoint.client.parameters.refused
    return f"{'rejected' if refused else 'ignored'}, so replies are parsed"


async def _context(model: Model, request: Request, prompt_tokens: int) -> Finding:
    """If a prompt is read whole, its second half counts about as many tokens as its first."""
    rng, subject = Random(0), "the longest prompt"
    words = ("row", "move", "holes", "3,", "left", "12")
    text = " ".join(rng.choices(words, k=prompt_tokens))[: prompt_tokens * FEWEST_CHARACTERS]
    counts = []
    # No part begins like another, because some servers leave cached tokens out of their counts.
    for part in ("Hi.", f"Half: {text[: len(text) // 2]}", f"Whole: {text}"):
        asked = replace(request, prompt=Prompt("", part), max_tokens=min(request.max_tokens, 16))
        try:
            [reply] = await model.complete(asked)
        except ModelError as error:
            return Finding(subject, str(error), False)
        counts.append(reply.prompt_tokens)
    if not all(counts):
        return Finding(subject, "accepted, but whether it was cut cannot be told")
    if counts[2] - counts[1] <= 0.75 * (counts[1] - counts[0]):
        fix = "lengthen the context (in Ollama, OLLAMA_CONTEXT_LENGTH), or lower max_prompt_tokens"
        return Finding(subject, f"silently cut to {counts[2]} tokens: {fix}", False)
    return Finding(subject, f"read whole, as {counts[2]} tokens", True)

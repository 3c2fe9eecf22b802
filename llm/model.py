"""The one interface through which agents reach any model."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from ..traces.errors import CosplayError, RunStoppedError
from ..traces.records import Prompt, Tokens, Usage
from .choices import answer_line
from .ledger import Ledger

_CONTROL = re.compile(r"<(?=\|\w+\|>|/?think>)")


class ModelError(CosplayError):
    """A call failed for a passing reason. Its episode counts as failed and the run goes on."""


class OutageError(RunStoppedError):
    """The server is down or turns everyone away, so the run stops rather than lose episodes."""


@dataclass(frozen=True, slots=True)
class Payer:
    """The account that a request's attempts go on, and the ledger that keeps it."""

    ledger: Ledger
    account: Usage


@dataclass(frozen=True, slots=True)
class Request:
    """A prompt and how to sample from it.

    With `choices`, the prompt does not list them: the model either constrains its reply to one
    or shows them itself. Several `samples` of choices are distinct where the model can see to it.

    With `numbered`, the prompt lists so many options and asks for a last line that names one.
    A `terse` reply is that line alone. `thinking` is the model's switch for that, if it has one.
    Only with `keeps_tokens` are the replies sure to have whatever tokens the model gave.
    """

    prompt: Prompt
    seed: int
    choices: tuple[str, ...] | None = None
    samples: int = 1
    temperature: float = 0.3
    max_tokens: int = 1024
    adapter: Path | None = None
    numbered: int = 0
    terse: bool = False
    thinking: bool | None = None
    keeps_tokens: bool = False
    # A stored reply is found by its request's `repr`, which must not depend on who pays.
    payer: Payer | None = field(default=None, repr=False, compare=False)

    @property
    def forced(self) -> tuple[str, ...]:
        """The only replies that will do, if they can be listed."""
        lines = map(answer_line, range(1, self.numbered + 1))
        return self.choices or (tuple(lines) if self.terse else ())


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's text, without hidden reasoning. Only replies with `tokens` can be trained on.

    `clipped` says that the server read only part of the prompt. The tokens that were read from
    a cache, and those written to one, are among the `prompt_tokens`.
    """

    text: str
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cut_off: bool = False
    tokens: Tokens | None = None
    clipped: bool = False
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class Model(Protocol):
    async def complete(self, request: Request) -> list[Reply]:
        """Return from one to `request.samples` replies.

        Raises `InputError` when no call can succeed, `OutageError` when none can for now, and
        `ModelError` when this one did not.
        """


@runtime_checkable
class Trainable(Model, Protocol):
    """A model that takes adapters and returns tokens. `base` names its weights."""

    base: str

    async def log_probs(self, tokens: Tokens, adapter: Path | None) -> list[float]:
        """The log-probability that it gives each token of a reply, unconstrained."""


def pays_by_attempt(model: Model) -> bool:
    """Whether the model may make several attempts, and charges each to the request's `payer`."""
    return getattr(model, "pays_by_attempt", False)


def messages(prompt: Prompt) -> list[dict[str, str]]:
    """A prompt as a chat. Control tokens are broken up, so that a player's text stays text."""
    parts = {"system": prompt.system, "user": prompt.user}
    return [
        {"role": role, "content": _CONTROL.sub("< ", text)}
        for role, text in parts.items()
        if text or role == "user"
    ]

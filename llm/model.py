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
    """A call failed for a temporary reason. Its episode counts as failed and the run goes on."""


class OutageError(RunStoppedError):
    """The server is down or refuses every call, so the run stops rather than lose episodes."""


@dataclass(frozen=True, slots=True)
class Payer:
    """The ledger and the account to which a request's attempts are charged."""

    ledger: Ledger
    account: Usage


@dataclass(frozen=True, slots=True)
class Request:
    """A prompt and how to sample from it.

    With `choices`, the prompt does not list them: the back end either constrains the reply to one
    or adds the list itself. Several `samples` of choices are distinct if the back end can do that,
    and then the `planned` choice is among them, however unlikely the model finds it. A single
    sample does not depend on that choice, though it may come sooner if it is the same.

    With `numbered`, the prompt lists that many options and asks for a last line that names one.
    A `terse` reply is that line alone. `thinking` is the model's switch for that, if it has one.
    Without `keeps_tokens`, a reply that is read back from the journal has no token ids.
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
    planned: str | None = field(default=None, repr=False)

    @property
    def forced(self) -> tuple[str, ...]:
        """Every valid reply, if they can be listed, and else nothing."""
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
        """The model's log-probability for each token of a reply, with no constraint."""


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

"""The one interface through which agents reach any model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..traces.errors import CosplayError
from ..traces.records import Prompt, Tokens


class ModelError(CosplayError):
    """A call failed for a passing reason. Its episode counts as failed and the run goes on."""


@dataclass(frozen=True, slots=True)
class Request:
    """A prompt and how to sample from it.

    With `choices`, the prompt does not list them: the model either constrains its reply to one
    or shows them itself. Several `samples` of choices are distinct where the model can see to it.
    """

    prompt: Prompt
    seed: int
    choices: tuple[str, ...] | None = None
    samples: int = 1
    temperature: float = 0.3
    max_tokens: int = 1024
    adapter: Path | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's text, without hidden reasoning. Only replies with `tokens` can be trained on."""

    text: str
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cut_off: bool = False
    tokens: Tokens | None = None


class Model(Protocol):
    async def complete(self, request: Request) -> list[Reply]:
        """Return from one to `request.samples` replies.

        Raises `InputError` when no call can succeed, and `ModelError` when this one did not.
        """

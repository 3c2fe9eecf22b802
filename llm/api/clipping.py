"""Notices a server that cuts long prompts without saying so.

Such a server cuts every long prompt to the same number of tokens, its ceiling. For Ollama that is
the length of its context, or in newer versions just over half. A count that looks like a ceiling
is only a suspicion, and two short calls settle it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ...traces.records import Prompt
from ..model import ModelError, Reply, Request
from .client import PROBE
from .parameters import SMALLEST_CAP

_LOWEST_CEILING = 256
_PADDING = " word" * 48
_SLACK = 8
"""Two counts of tokens this close are the same."""


class Clipping:
    """Wraps one model's `ask` function, and watches the token counts in its replies."""

    def __init__(self, ask: Callable[[Request], Awaitable[Reply]]) -> None:
        self._ask = ask
        self._suspects: dict[int, bool | None] = {}  # Whether each count proved to be a ceiling.
        self._longest = (0, 0)  # The longest prompt's characters and tokens.
        self._probing = asyncio.Lock()

    async def ask(self, request: Request) -> Reply:
        """The model's reply, marked as `clipped` if the server cut the prompt."""
        reply = await self._ask(request)
        characters = len(request.prompt.system) + len(request.prompt.user)
        tokens = reply.prompt_tokens
        if tokens >= _LOWEST_CEILING and self._looks_cut(characters, tokens):
            self._suspects.setdefault(tokens, None)
        self._longest = max(self._longest, (characters, tokens))
        if tokens not in self._suspects:
            return reply
        async with self._probing:
            if self._suspects[tokens] is None:
                self._suspects[tokens] = await self._is_ceiling(request, tokens)
        return replace(reply, clipped=bool(self._suspects[tokens]))

    def _looks_cut(self, characters: int, tokens: int) -> bool:
        longest, its_tokens = self._longest
        # Most contexts are a multiple of 1,024, and a server keeps a few tokens more or one less.
        if (tokens + 1) % 512 <= 4:
            return True
        if tokens == its_tokens:
            # Prompts of different lengths have the same count.
            return abs(characters - longest) > 2 * _SLACK
        # The longest prompt so far has too few tokens.
        return characters > longest and (tokens < 0.75 * its_tokens or characters > 6 * tokens)

    async def _is_ceiling(self, request: Request, tokens: int) -> bool | None:
        """A count is a ceiling if a longer prompt has it too, and a short prompt does not.

        A server that leaves cached tokens out fails the first test, and one that always reports
        the same count fails the second.
        """

        async def count(prompt: Prompt) -> int:
            asked = replace(request, prompt=prompt, max_tokens=SMALLEST_CAP)
            return (await self._ask(asked)).prompt_tokens

        longer = replace(request.prompt, user=request.prompt.user + _PADDING)
        try:
            if abs(await count(longer) - tokens) >= _SLACK:
                return False
            return await count(Prompt("", PROBE)) <= tokens - _SLACK
        except ModelError:  # That shows nothing, so the next such reply is probed again.
            return None

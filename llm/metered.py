"""Puts a model's calls on a role's account.

A reply that has been paid for goes in a journal, until the work that needed it is saved.
"""

from dataclasses import dataclass, replace

from ..traces.records import Usage
from .ledger import Ledger
from .model import Model, Reply, Request

# Prose runs to about four characters a token, and boards and digits to two.
FEWEST_CHARACTERS, USUAL_CHARACTERS = 2, 3
_FRAMING = 400  # Characters that a chat template and a schema may add.


@dataclass(frozen=True, slots=True)
class Metered:
    """A model whose calls go on a role's account, once."""

    model: Model
    ledger: Ledger
    account: Usage

    async def complete(self, request: Request) -> list[Reply]:
        if (journal := self.ledger.journal) is None:
            return await self._paid(request)
        adapter = request.adapter and request.adapter.name  # The run's folder may have moved.
        entry = journal.entry(self.account.role, adapter, replace(request, adapter=None))
        if replies := journal.recall(entry, list[Reply]):
            return replies
        replies = await self._paid(request)
        kept = replies if request.keeps_tokens else [replace(r, tokens=None) for r in replies]
        entry.write(kept, list[Reply])
        return replies

    async def _paid(self, request: Request) -> list[Reply]:
        prompt = request.prompt
        characters = sum(map(len, [prompt.system, prompt.user, *(request.choices or ())]))
        most = replace(
            self.account,
            prompt_tokens=request.samples * (characters + _FRAMING) // FEWEST_CHARACTERS,
            reply_tokens=request.samples * request.max_tokens,
        )
        async with self.ledger.allowing(most):
            replies = await self.model.complete(request)
            for reply in replies:
                self.ledger.record(
                    replace(
                        self.account,
                        calls=1,
                        prompt_tokens=reply.prompt_tokens or characters // USUAL_CHARACTERS,
                        reply_tokens=reply.reply_tokens or len(reply.text) // USUAL_CHARACTERS,
                        estimated_calls=int(not reply.prompt_tokens),
                    )
                )
        return replies

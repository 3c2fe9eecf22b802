"""Charges a model's calls to a role's account in the ledger.

Every attempt that may be billed is admitted by the ledger first. One that brings no reply, such as
a timeout, is counted at the most that it could have cost. A reply that has been paid for goes in a
journal, until the work that needed it is saved.
"""

from asyncio import CancelledError
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ..traces.records import Usage
from .api.faults import Fault
from .ledger import Ledger
from .model import Model, Payer, Reply, Request, pays_by_attempt

# Prose runs to about four characters a token, and boards and digits to two.
FEWEST_CHARACTERS, USUAL_CHARACTERS = 2, 3
_FRAMING = 200  # Characters that a chat template may add.


@dataclass(frozen=True, slots=True)
class Size:
    """What an attempt asks for. A server may add the `schema` to the prompt's `text`."""

    text: str
    max_tokens: int
    samples: int = 1
    schema: str = ""

    def most(self, account: Usage) -> Usage:
        """The most that the attempt can cost."""
        # In bytes, because a character of most other scripts takes a token or more.
        length = len((self.text + self.schema).encode(errors="replace")) + _FRAMING
        return replace(
            account,
            calls=self.samples,
            estimated_calls=self.samples,
            prompt_tokens=self.samples * length // FEWEST_CHARACTERS,
            reply_tokens=self.samples * self.max_tokens,
        )

    def used(self, account: Usage, reply: Reply) -> Usage:
        """The server's counts for a reply, with estimates for any that it left out."""
        written = self.max_tokens if reply.cut_off else len(reply.text) // USUAL_CHARACTERS
        return replace(
            account,
            calls=1,
            estimated_calls=int(not reply.prompt_tokens),
            prompt_tokens=reply.prompt_tokens or len(self.text) // USUAL_CHARACTERS,
            reply_tokens=reply.reply_tokens or written,
            cached_tokens=reply.cached_tokens,
            cache_write_tokens=reply.cache_write_tokens,
        )


async def paid(
    payer: Payer | None, size: Size, send: Callable[[], Awaitable[list[Reply] | Fault]]
) -> list[Reply] | Fault:
    """Make one attempt once the budget has room for it, and record what it may have cost."""
    if payer is None:
        return await send()
    most = size.most(payer.account)
    async with payer.ledger.allowing(most):
        try:
            outcome = await send()
        except CancelledError:
            payer.ledger.record(most)
            raise
        if not isinstance(outcome, Fault):
            for reply in outcome:
                payer.ledger.record(size.used(payer.account, reply))
        elif outcome.billable:
            payer.ledger.record(most)
    return outcome


@dataclass(frozen=True, slots=True)
class Metered:
    """Wraps a model so that each call is charged, or is answered free from the journal."""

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
        # A run that is resumed on a server with a longer context must ask again.
        if not any(reply.clipped for reply in replies):
            kept = replies if request.keeps_tokens else [replace(r, tokens=None) for r in replies]
            entry.write(kept, list[Reply])
        return replies

    async def _paid(self, request: Request) -> list[Reply]:
        if pays_by_attempt(self.model):
            payer = Payer(self.ledger, self.account)
            return await self.model.complete(replace(request, payer=payer))
        text = "".join([request.prompt.system, request.prompt.user, *(request.choices or ())])
        size = Size(text, request.max_tokens, request.samples)
        async with self.ledger.allowing(size.most(self.account)):
            replies = await self.model.complete(request)
            for reply in replies:
                self.ledger.record(size.used(self.account, reply))
        return replies

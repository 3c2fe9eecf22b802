"""Counts every role's tokens and cost, and holds a run to its budget.

A call starts only if its prompt and a reply at the token cap would fit, and an episode only if the
dearest one so far would.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from ..traces.errors import BudgetSpentError
from ..traces.journal import Entry, Journal
from ..traces.records import Usage
from ..traces.storage import load, save

Price: TypeAlias = tuple[float, float]
"""For a million prompt tokens, and for a million reply tokens."""

SAVE_EVERY = 1.0


class Ledger:
    def __init__(
        self, prices: Mapping[str, Price], tokens: int | None = None, cost: float | None = None
    ) -> None:
        self._prices = prices
        self._budgets = {"budget_tokens": tokens or math.inf, "budget_cost": cost or math.inf}
        self._share = 1.0
        self._spent: dict[tuple[str, str], Usage] = {}
        self._under_way: list[Usage] = []
        self._playing: list[list[Usage]] = []
        self._dearest: dict[str, float] = {}
        self._tab: ContextVar[list[Usage]] = ContextVar("tab")
        self._journal: ContextVar[Journal | None] = ContextVar("journal", default=None)
        self._settled = asyncio.Condition()
        self._path: Path | None = None
        self._unsaved: Entry | None = None
        self._saved = 0.0

    @property
    def usage(self) -> tuple[Usage, ...]:
        return tuple(self.priced(self._spent[key]) for key in sorted(self._spent))

    @property
    def journal(self) -> Journal | None:
        return self._journal.get()

    def priced(self, usage: Usage) -> Usage:
        if (price := self._prices.get(usage.model)) is None:
            return replace(usage, cost=None)
        cost = (usage.prompt_tokens * price[0] + usage.reply_tokens * price[1]) / 1e6
        return replace(usage, cost=cost)

    @contextmanager
    def kept_in(self, path: Path) -> Iterator[None]:
        """Go on from the totals in this file, and keep it current.

        It is too slow to save at every call, so a role's later totals go in a journal beside it.
        """
        totals = load(path, list[Usage]) if path.exists() else []
        journal = Journal(path.with_suffix(".jsonl"))
        self._path, self._unsaved = path, journal.entry()
        while later := journal.recall(self._unsaved, Usage):
            totals.append(later)
        latest = {(u.role, u.model): u for u in sorted(totals, key=lambda u: u.calls)}
        for usage in latest.values():
            self._add(usage)
        try:
            yield
        finally:
            self._save()

    @contextmanager
    def journaling(self, path: Path | None) -> Iterator[None]:
        """For the calls of this task, and of the tasks that it starts."""
        token = self._journal.set(Journal(path) if path else None)
        try:
            yield
        finally:
            self._journal.reset(token)

    def open_tab(self) -> list[Usage]:
        """A list that gains each call of this task, and of the tasks that it starts."""
        self._tab.set(tab := list[Usage]())
        return tab

    @contextmanager
    def reserving(self, share: float) -> Iterator[None]:
        """Keep this share of the budget from the episodes begun meanwhile."""
        self._share = 1 - share
        try:
            yield
        finally:
            self._share = 1.0

    @asynccontextmanager
    async def admitting(self) -> AsyncIterator[None]:
        """Wait until an episode fits beside those under way. The first is played alone."""
        if not self._limited:
            yield
            return
        async with self._settled:
            await self._settled.wait_for(
                lambda: not self._playing or bool(self._dearest and not self._crowded())
            )
            if budget := self._crowded():
                raise self._error(budget, "episode", self._share)
            self._playing.append(tab := self.open_tab())
        try:
            yield
            self._dearest = {
                b: max(n, self._dearest.get(b, 0)) for b, n in self._totals(tab).items()
            }
        finally:
            self._playing = [other for other in self._playing if other is not tab]
            async with self._settled:
                self._settled.notify_all()

    @asynccontextmanager
    async def allowing(self, most: Usage) -> AsyncIterator[None]:
        """Wait until a call of this size fits beside those under way."""
        async with self._settled:
            await self._settled.wait_for(lambda: not self._under_way or not self._exceeded(most))
            if budget := self._exceeded(most):
                raise self._error(budget, "call", 1)
            self._under_way.append(most)
        try:
            yield
        finally:
            self._under_way.remove(most)
            async with self._settled:
                self._settled.notify_all()

    def record(self, usage: Usage) -> None:
        self._add(usage)
        self._tab.get([]).append(usage)
        if time.monotonic() - self._saved > SAVE_EVERY:
            self._save()
        elif self._unsaved:
            self._unsaved.write(self._spent[usage.role, usage.model], Usage)

    def _add(self, usage: Usage) -> None:
        key = usage.role, usage.model
        self._spent[key] = added(self._spent[key], usage) if key in self._spent else usage

    def _save(self) -> None:
        self._saved = time.monotonic()
        if self._path and self._unsaved and self._spent:
            save(self._path, list(self.usage), list[Usage])
            self._unsaved.path.unlink(missing_ok=True)

    @property
    def _limited(self) -> bool:
        return min(self._budgets.values()) < math.inf

    def _totals(self, entries: Collection[Usage]) -> dict[str, float]:
        return {
            "budget_tokens": sum(entry.prompt_tokens + entry.reply_tokens for entry in entries),
            "budget_cost": sum(self.priced(entry).cost or 0 for entry in entries),
        }

    def _exceeded(self, most: Usage) -> str | None:
        totals = self._totals(
            [*self._spent.values(), *self._under_way, most] if self._limited else []
        )
        return next((budget for budget in totals if totals[budget] > self._budgets[budget]), None)

    def _crowded(self) -> str | None:
        """The budget, if any, that could not see one more episode through."""
        tabs = [self._totals(tab) for tab in [*self._playing, []]]
        for budget, spent in self._totals(self._spent.values()).items():
            to_come = sum(max(self._dearest.get(budget, 0) - tab[budget], 0) for tab in tabs)
            if spent + to_come > self._share * self._budgets[budget]:
                return budget
        return None

    def _error(self, budget: str, unit: str, share: float) -> BudgetSpentError:
        spent = self._totals(self._spent.values())[budget]
        kept = "" if share == 1 else f", as {1 - share:.0%} is kept for mining and the gate"
        return BudgetSpentError(
            f"{spent:,.10g} of {budget} = {self._budgets[budget]:,.10g} is spent, "
            f"and another {unit} might not fit{kept}. All finished work is saved. "
            f"To resume, raise --{budget.replace('_', '-')}"
            + (f" and add --out {self._path.parent}" if self._path else ""),
            self.usage,
        )


def added(first: Usage, second: Usage) -> Usage:
    return replace(
        first,
        calls=first.calls + second.calls,
        prompt_tokens=first.prompt_tokens + second.prompt_tokens,
        reply_tokens=first.reply_tokens + second.reply_tokens,
        estimated_calls=first.estimated_calls + second.estimated_calls,
    )

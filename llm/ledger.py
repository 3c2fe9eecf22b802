"""Counts every role's tokens and cost, and holds a run to its budget.

A call starts only if the budget covers its prompt and a reply at the token cap. An episode starts
only if the budget covers the most expensive episode so far.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

from ..traces.errors import BudgetSpentError
from ..traces.journal import Entry, Journal
from ..traces.records import Usage
from ..traces.storage import load, save

Price: TypeAlias = tuple[float, ...]
"""For a million prompt tokens and reply tokens, and optionally cached tokens and cache writes."""

ENVIRONMENT = "environment"
"""The role whose calls are a task's episodes. Its model is the task's name."""

SAVE_EVERY = 1.0
_COSTLIEST = "costliest-episode.json"
CACHE_WRITE_PREMIUM = 1.25
"""What OpenAI and Anthropic charge for a cache write, as a multiple of the price of a prompt."""
TEST_MARGIN, MOST_FOR_TEST = 2, 0.5
"""The final test is kept twice what it would cost now, since better play lasts longer."""
_ATTEMPTS = "max_attempts"


@dataclass(frozen=True, slots=True)
class Budget:
    """The most that a run may spend. The calls of a `free` role and model do not count."""

    tokens: float = math.inf
    cost: float = math.inf
    free: frozenset[tuple[str, str]] = frozenset()
    attempts: float = math.inf

    @property
    def limits(self) -> dict[str, float]:
        """Those that are set, by the name of their setting."""
        every = {"budget_tokens": self.tokens, "budget_cost": self.cost, _ATTEMPTS: self.attempts}
        return {name: limit for name, limit in every.items() if limit < math.inf}


class Ledger:
    """`fees` has the cost of one episode, by the name of each task whose episodes are counted."""

    def __init__(
        self,
        prices: Mapping[str, Price],
        budget: Budget | None = None,
        fees: Mapping[str, float] | None = None,
    ) -> None:
        self._prices, self.budget, self.fees = prices, budget or Budget(), fees or {}
        self._limits = self.budget.limits
        self._share, self._saving = 1.0, (0, 0)
        self._before: dict[str, float] = {}
        self._spent: dict[tuple[str, str], Usage] = {}
        self._under_way: list[Usage] = []
        self._playing: list[list[Usage]] = []
        self._costliest: dict[str, list[Usage]] = {}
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
        if usage.role == ENVIRONMENT:
            return replace(usage, cost=usage.calls * self.fees.get(usage.model, 0) or None)
        if (price := self._prices.get(usage.model)) is None:
            return replace(usage, cost=None)
        # Without a price of its own, a cached token counts in full, so that no cost is too low.
        rates = (*price, *(price[0], CACHE_WRITE_PREMIUM * price[0])[len(price) - 2 :])
        cached = usage.cached_tokens, usage.cache_write_tokens
        counts = (max(usage.prompt_tokens - sum(cached), 0), usage.reply_tokens, *cached)
        return replace(usage, cost=sum(n * r for n, r in zip(counts, rates, strict=True)) / 1e6)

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
        if (costliest := path.with_name(_COSTLIEST)).exists():
            self._costliest = load(costliest, dict[str, list[Usage]])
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
        """Within this block, start no episode that would leave less than `share` of what is left.

        A share of the whole budget would leave a run's last rounds no episode at all.
        """
        self._share, self._before = 1 - share, self._totals(self._spent.values())
        try:
            yield
        finally:
            self._share = 1.0

    @contextmanager
    def saving(self, test: int = 0, *, at_least: int = 0) -> Iterator[None]:
        """Within this block, keep enough for so many more episodes of a final test.

        That takes at most half of the budget, but never less than `at_least` episodes need.
        """
        outer = self._saving
        self._saving = outer[0] + test, outer[1] + at_least
        try:
            yield
        finally:
            self._saving = outer

    @property
    def knows_episode_cost(self) -> bool:
        return self._limits.keys() <= {*self._costliest, _ATTEMPTS}

    def affordable_episodes(self) -> float:
        """How many more episodes the budget is sure to cover: 0 until the cost of one is known."""
        spent = self._totals(self._spent.values())
        counts = (
            max((self._available(name) - spent[name]) // each, 0)
            for name in self._limits
            if (each := self._episode_cost(name))
        )
        return min(counts, default=math.inf) if self.knows_episode_cost else 0

    async def charge(self, task: str) -> None:
        """Count an episode of the task before it is played, if its episodes are counted."""
        if task in self.fees:
            async with self.allowing(episode := Usage(ENVIRONMENT, task, calls=1)):
                self.record(episode)

    @asynccontextmanager
    async def admitting(self) -> AsyncIterator[None]:
        """Wait until an episode fits beside those under way. The first is played alone."""
        if not self._limits:
            yield
            return
        async with self._settled:
            await self._settled.wait_for(
                lambda: not self._playing or (self.knows_episode_cost and not self._crowded())
            )
            if budget := self._crowded():
                raise self._error(budget, "episode", self._share)
            self._playing.append(tab := self.open_tab())
        try:
            yield
            self._note_episode(tab)
        finally:
            self._playing = [other for other in self._playing if other is not tab]
            async with self._settled:
                self._settled.notify_all()

    @asynccontextmanager
    async def allowing(self, most: Usage) -> AsyncIterator[None]:
        """Wait until a call of this size fits beside those under way."""
        if "budget_cost" in self._limits:  # At worst, the whole prompt is written to a cache.
            write = replace(most, cache_write_tokens=most.prompt_tokens)
            most = max(most, write, key=lambda usage: self.priced(usage).cost or 0)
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

    def _totals(self, entries: Iterable[Usage]) -> dict[str, float]:
        counted = [e for e in entries if (e.role, e.model) not in self.budget.free]
        totals: dict[str, float] = {
            "budget_tokens": sum(entry.prompt_tokens + entry.reply_tokens for entry in counted),
            _ATTEMPTS: sum(entry.calls for entry in counted if entry.role == ENVIRONMENT),
        }
        if "budget_cost" in self._limits:
            totals["budget_cost"] = sum(self.priced(entry).cost or 0 for entry in counted)
        return totals

    def _episode_cost(self, budget: str) -> float:
        """That of the most expensive episode so far."""
        return 1 if budget == _ATTEMPTS else self._totals(self._costliest.get(budget, ()))[budget]

    def _note_episode(self, calls: list[Usage]) -> None:
        accounts = groupby(sorted(calls, key=_account), _account)
        summed = [reduce(added, own) for _, own in accounts]
        for budget in self._limits:
            if self._totals(summed)[budget] > self._episode_cost(budget) or (
                budget not in self._costliest
            ):
                self._costliest[budget] = summed
                if self._path:
                    save(self._path.with_name(_COSTLIEST), self._costliest, dict[str, list[Usage]])

    def _available(self, budget: str) -> float:
        """The limit, less what is kept for the final test."""
        limit, each = self._limits[budget], self._episode_cost(budget)
        (test, at_least), margin = self._saving, 1 if budget == _ATTEMPTS else TEST_MARGIN
        return limit - max(min(margin * test * each, MOST_FOR_TEST * limit), at_least * each)

    def _exceeded(self, most: Usage) -> str | None:
        if not self._limits or _account(most) in self.budget.free:
            return None
        totals = self._totals([*self._spent.values(), *self._under_way, most])
        return next((name for name in self._limits if totals[name] > self._available(name)), None)

    def _crowded(self) -> str | None:
        """The budget, if any, that could not see one more episode through."""
        tabs = [self._totals(tab) for tab in [*self._playing, []]]
        spent = self._totals(self._spent.values())
        for budget in self._limits:
            each = self._episode_cost(budget)
            to_come = sum(max(each - tab[budget], 0) for tab in tabs)
            available = self._available(budget)
            reserved = (1 - self._share) * (available - self._before.get(budget, 0))
            if each and spent[budget] + to_come > available - max(reserved, 0):
                return budget
        return None

    def spent_error(self) -> BudgetSpentError:
        """For work that is not begun because too little is left to finish it."""
        spent = self._totals(self._spent.values())
        return self._error(max(self._limits, key=lambda n: spent[n] / self._limits[n]), "round", 1)

    def _error(self, budget: str, unit: str, share: float) -> BudgetSpentError:
        spent, limit = self._totals(self._spent.values())[budget], self._limits[budget]
        claims = {"the final test": self._available(budget) < limit, "the gate": share < 1}
        kept = " and ".join(claim for claim, made in claims.items() if made)
        flag = f"--{budget.replace('_', '-')}"
        fix = f"{flag} (or lift it with `{flag} none`)"
        fix += f" and add --out {self._path.parent}" if self._path else ""
        return BudgetSpentError(
            f"{spent:,.10g} of {budget} = {limit:,.10g} is spent, and another {unit} might not fit"
            f"{kept and f' beside what is kept for {kept}'}. All finished work is saved. "
            f"To resume, raise {budget if budget == _ATTEMPTS else fix}",
            self.usage,
        )


def _account(usage: Usage) -> tuple[str, str]:
    return usage.role, usage.model


def added(first: Usage, second: Usage) -> Usage:
    return replace(
        first,
        calls=first.calls + second.calls,
        prompt_tokens=first.prompt_tokens + second.prompt_tokens,
        reply_tokens=first.reply_tokens + second.reply_tokens,
        estimated_calls=first.estimated_calls + second.estimated_calls,
        cached_tokens=first.cached_tokens + second.cached_tokens,
        cache_write_tokens=first.cache_write_tokens + second.cache_write_tokens,
    )

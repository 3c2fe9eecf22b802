"""A coach's bank, which is checked for slips, and read again when its file changes."""

import logging
import os
import warnings
from pathlib import Path

from ..skillbank.conditions import Comparison, tests_in
from ..skillbank.files import read_bank
from ..skillbank.library.shelf import Shelf
from ..skillbank.lint import mistakes
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.records import Facts, Move, View
from .transcripts import ANSWER_FACTS, view_of

MOST_CHECKED = 20_000
"""A slip shows early, so checking ends once this many skills have been checked in all."""


class CoachedBank:
    def __init__(self, source: Bank | str | os.PathLike[str], has_facts: bool) -> None:
        self._file = None if isinstance(source, Bank) else source
        self._last = None if has_facts else view_of([], None)
        self._saved = self._saved_at()
        self._take(source if isinstance(source, Bank) else read_bank(source))

    @property
    def bank(self) -> Bank:
        self._refresh()
        return self._bank

    @property
    def shelf(self) -> Shelf:
        self._refresh()
        return self._shelf

    def check(self, view: View) -> None:
        """Refuse a certain mistake. A fact's type may differ by task, so that only warns."""
        self._last = view
        if self._checked < MOST_CHECKED:
            self._checked += len(self._bank.skills)
            _check(self._bank, view)

    def _take(self, bank: Bank) -> None:
        """The user's own facts are known only once there has been a view."""
        shelf = Shelf.of(bank)
        if view := self._last:
            _check(bank, view)
            if fact := missing_fact(shelf, view):
                raise InputError(
                    f"The bank needs the fact {fact!r}. Pass the `facts` used in mining."
                )
        self._bank, self._shelf, self._checked = bank, shelf, 0

    def _refresh(self) -> None:
        """An edit that cannot be used must not stop an agent that is running."""
        if self._file and (saved := self._saved_at()) != self._saved:
            self._saved = saved
            try:
                self._take(read_bank(self._file))
            except InputError as error:
                logging.getLogger("cosplay").warning("The coach keeps its last bank. %s", error)

    def _saved_at(self) -> tuple[int, int] | None:
        if not self._file or not (path := Path(self._file)).exists():
            return None
        return path.stat().st_mtime_ns, path.stat().st_size


def missing_fact(shelf: Shelf, view: View) -> str | None:
    return min(shelf.needs - view.known.keys() - ANSWER_FACTS.keys(), default=None)


def _check(bank: Bank, view: View) -> None:
    """The view gets moves with the facts that a call can have, and the bank's values for them."""
    tests = (test for skill in bank.skills for step in skill.plan for test in tests_in(step.move))
    named: list[Facts] = [
        {test.fact: test.value}
        for test in tests
        if isinstance(test, Comparison) and (test.fact == "tool" or test.fact.startswith("arg."))
    ]
    moves = tuple(Move(0, "", facts) for facts in (ANSWER_FACTS, *named))
    for mistake in mistakes(bank, [View("", view.facts, moves, remembered=view.remembered)]):
        if mistake.certain and mistake.kind != "type":
            raise InputError(mistake.message)
        if mistake.certain and "unknown" not in view.facts.values():
            warnings.warn(mistake.message, stacklevel=5)

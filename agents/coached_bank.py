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
from .transcripts import ANSWER, view_of

MOST_CHECKED = 20_000
"""A slip shows early, so checking ends once this many skills have been checked in all."""


class CoachedBank:
    def __init__(self, source: Bank | str | os.PathLike[str], has_facts: bool) -> None:
        self._file, self._has_facts = None if isinstance(source, Bank) else source, has_facts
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
        if self._checked < MOST_CHECKED:
            self._checked += len(self._bank.skills)
            _check(self._bank, view)
        if missing := self._needed - view.known.keys():
            warnings.warn(
                f"facts(messages) gave no {min(missing)!r}, so the skills that need it do not "
                "apply. Return each fact that was mined every time, if only as 'unknown'.",
                stacklevel=4,
            )

    def _take(self, bank: Bank) -> None:
        triggers = (test for s in bank.skills for test in tests_in([*s.requires, *s.abort]))
        own = {t.fact for t in triggers if all(t.fact not in s.code for s in bank.sensors)}
        if not self._has_facts:
            _check(bank, usual := view_of([], None))
            checks = (
                c for s in bank.skills for check in s.checks for c in (*check.when, *check.must)
            )
            on_calls = {t.fact for t in tests_in(checks) if not t.fact.startswith("arg.")}
            on_calls = {f for f in on_calls if all(f not in s.code for s in bank.sensors)}
            if missing := (own | (on_calls - _ANY_CALL.keys())) - usual.known.keys():
                raise InputError(
                    f"The bank needs the fact {min(missing)!r}. Pass the `facts` used in mining."
                )
        self._bank, self._shelf, self._needed, self._checked = bank, Shelf.of(bank), own, 0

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


_ANY_CALL: Facts = {"tool": ANSWER, "repeated": False, "malformed": False}


def _check(bank: Bank, view: View) -> None:
    """The view gets moves with the facts that a call can have, and the bank's values for them."""
    tests = (test for skill in bank.skills for step in skill.plan for test in tests_in(step.move))
    named: list[Facts] = [
        {test.fact: test.value}
        for test in tests
        if isinstance(test, Comparison) and (test.fact == "tool" or test.fact.startswith("arg."))
    ]
    moves = tuple(Move(0, "", facts) for facts in (_ANY_CALL, *named))
    for mistake in mistakes(bank, [View("", view.facts, moves, remembered=view.remembered)]):
        if mistake.certain and mistake.kind != "type":
            raise InputError(mistake.message)
        if mistake.certain and "unknown" not in view.facts.values():
            warnings.warn(mistake.message, stacklevel=5)

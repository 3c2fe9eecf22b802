"""Weights trade facts against each other: among the moves that are left, the highest sum wins.

A term is a move's fact, such as `lines`, or a test of one, such as `kind == hold`, which counts as
1 where it holds. `approve when failures > 1` counts only in the states that pass that test.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from ..traces.errors import InputError
from ..traces.records import Facts
from .conditions import NAME, Comparison, Relation, literal, outside_quotes, parse, read_name

MAX_WEIGHTS = 32


@dataclass(frozen=True, slots=True)
class Term:
    of: str | Comparison | Relation
    when: Comparison | None = None

    @property
    def fact(self) -> str:
        return self.of if isinstance(self.of, str) else self.of.fact

    def values(self, moves: Sequence[Facts], state: Facts) -> list[float]:
        """One for each move. A fact that is absent, or is text, counts as 0."""
        if self.when and not self.when.holds(state):
            return [0] * len(moves)
        if not isinstance(of := self.of, str):
            return [1 - of.cost(move, state) for move in moves]
        return [0 if isinstance(value := move.get(of, 0), str) else value for move in moves]

    def __str__(self) -> str:
        of = literal(self.of) if isinstance(self.of, str) else str(self.of)
        return f"{of} when {self.when}" if self.when else of


@dataclass(frozen=True, slots=True)
class Weights:
    terms: tuple[tuple[Term, float], ...] = ()

    @classmethod
    def read(cls, written: object) -> Self:
        """From a table such as `{"lines": 1, "holes_added": -4}`, or raise `InputError`."""
        if isinstance(written, cls):
            return written
        if not isinstance(written, Mapping):
            raise InputError(f"{written!r:.60} has no weights. Write {{lines: 1, holes: -4}}.")
        if len(written) > MAX_WEIGHTS:
            raise InputError(f"There are {len(written)} weights. Keep at most {MAX_WEIGHTS}.")
        return cls(tuple((_term(str(key)), _weight(key, w)) for key, w in written.items()))

    def table(self) -> dict[str, float]:
        return {str(term): int(w) if w == int(w) else w for term, w in self.terms}

    def costs(self, moves: Sequence[Facts], state: Facts) -> list[float]:
        """Each move's sum, negated. It is rounded, so that equal sums tie in any order of terms."""
        sums = [0.0] * len(moves)
        for term, weight in self.terms:
            values = term.values(moves, state)
            sums = [total + weight * value for total, value in zip(sums, values, strict=True)]
        return [-round(total, 9) for total in sums]

    def __iter__(self) -> Iterator[tuple[Term, float]]:
        return iter(self.terms)

    def __bool__(self) -> bool:
        return bool(self.terms)

    def __str__(self) -> str:
        return "prefer " + ", ".join(f"{weight:+g} {term}" for term, weight in self.terms)


@lru_cache(4096)
def _term(text: str) -> Term:
    of, *when = outside_quotes("when", text.strip())
    test = read_name(of) if re.fullmatch(NAME, of) else parse(of)
    scope = parse(when[0]) if when else None
    if (
        len(when) > 1
        or not isinstance(test, str | Comparison | Relation)
        or not isinstance(scope, Comparison | None)
    ):
        raise InputError(
            f"{text!r} cannot have a weight. Write a move's fact, such as 'lines', a test of one, "
            "such as 'kind == hold', or either with a test of the state: 'lines when height > 9'."
        )
    return Term(test, scope)


def _weight(term: object, written: object) -> float:
    try:
        weight = float(written) if isinstance(written, str | int | float) else math.nan
    except (ValueError, OverflowError):
        weight = math.nan
    if not abs(weight) <= 1e12:
        raise InputError(f"The weight of {term!r:.60} is {written!r:.40}. Make it a plain number.")
    return weight

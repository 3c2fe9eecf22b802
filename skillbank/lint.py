"""Finds the conditions of a bank that cannot mean what their writer meant, given a game's facts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal, TypeAlias

from ..traces.records import Fact, Facts, View, spelled
from ..traces.text import folded
from .conditions import (
    SEARCHES,
    TRENDS,
    Change,
    Comparison,
    Extreme,
    Relation,
    Test,
    literal,
    tests_in,
)
from .evidence.vocabulary import FEW_VALUES
from .memory import EARLIER, FIRST
from .skill import Bank, Skill

Kind: TypeAlias = Literal["place", "spelling", "type", "unseen fact", "unseen value"]
_Finding: TypeAlias = tuple[Kind, str]
_Seen: TypeAlias = Mapping[str, Sequence[Fact]]


@dataclass(frozen=True, slots=True)
class Mistake:
    """`message` ends with the fix. A mistake that is not `certain` may be cleared by more play."""

    message: str
    certain: bool
    kind: Kind
    skill: str
    fact: str


def mistakes(bank: Bank, views: Iterable[View]) -> list[Mistake]:
    """The mistakes that these views show, certain ones first.

    A mined skill's conditions were read off the game, so none of its mistakes is certain.
    """
    states: dict[str, dict[Fact, None]] = {}
    moves: dict[str, dict[Fact, None]] = {}
    for view in views:
        _note(states, view.known)
        for move in view.moves:
            _note(moves, move.facts)
    of_states, of_moves = ({fact: [*seen[fact]] for fact in seen} for seen in (states, moves))
    remembered = {when + fact: of_states[fact] for fact in states for when in (FIRST, EARLIER)}
    found = [
        Mistake(
            f"In {skill.name}, `{written}` {problem}",
            certain=not (skill.mined or kind.startswith("unseen")),
            kind=kind,
            skill=skill.name,
            fact=condition.fact,
        )
        for skill in bank.skills
        for written, condition, on_move in _conditions(skill, of_moves)
        if (finding := _check(condition, on_move, of_states | remembered, of_moves))
        for kind, problem in [finding]
    ]
    return sorted(dict.fromkeys(found), key=lambda mistake: not mistake.certain)


def _note(seen: dict[str, dict[Fact, None]], facts: Facts) -> None:
    for fact, value in facts.items():
        seen.setdefault(fact, {})[value] = None


def _conditions(skill: Skill, moves: _Seen) -> Iterator[tuple[object, Test, bool]]:
    """Each test, with how the skill writes it and whether it is about a move."""
    for test in tests_in(c for check in skill.checks for c in (*check.when, *check.must)):
        yield test, test, test.fact in moves or test.fact.startswith("arg.")
    for test in tests_in([*skill.requires, *skill.ensures, *skill.abort]):
        yield test, test, False
    for step in skill.plan:
        yield from ((test, test, True) for test in tests_in(step.move))
        for term, _ in step.prefer:
            yield term, Extreme(term.of, "highest") if isinstance(term.of, str) else term.of, True
            yield from [(term, term.when, False)] if term.when else ()


def _check(condition: Test, on_move: bool, states: _Seen, moves: _Seen) -> _Finding | None:
    fact, (own, other) = condition.fact, (moves, states) if on_move else (states, moves)
    if fact not in own:
        misplaced = (
            f"is under `move`, but {fact!r} is a fact of the state. Put it under `requires`."
            if on_move
            else f"tests the state, but {fact!r} is a fact of a move. Put it under a step's `move`."
        )
        return ("place", misplaced) if fact in other else _unseen(fact, own)
    values = own[fact]
    match condition:
        case Comparison(operator=operator) if operator in SEARCHES:
            if str not in _types(values):
                return "type", f"searches {fact!r}, which is no text. Compare it with == or <."
        case Comparison():
            return _comparison(condition, values)
        case Relation(other=name) if name not in states:
            misplaced = f"has the move's fact {name!r} after $. Name a fact of the state there."
            return ("place", misplaced) if name in moves else _unseen(name, states)
        case Relation(other=name) if not _types(values) & _types(states[name]):
            return "type", "compares words with numbers, so it never holds. Name facts of one type."
        case Relation(operator="==" | "!="):
            return None
        case Change(trend=trend) if TRENDS[trend] in ("==", "!="):
            return None
        case Relation() | Extreme() | Change() if _types(values) == {str}:
            return "type", f"orders words, such as {_examples(values)}. Test them with == or !=."
    return None


def _unseen(fact: str, seen: _Seen) -> _Finding:
    for name in seen:
        if folded(name) == folded(fact):
            return "spelling", f"has {fact!r} for the fact {name!r}. Write {name!r}."
    near = get_close_matches(fact, list(seen), n=1)
    fix = f"Write {near[0]!r} if you meant that." if near else "Check its name."
    return "unseen fact", f"uses the fact {fact!r}, which has not been shown so far. {fix}"


def _comparison(test: Comparison, values: Sequence[Fact]) -> _Finding | None:
    if test.value in values:
        return None
    by_spelling = {_loosely(value): value for value in values}
    alike = by_spelling.get(_loosely(test.value))
    in_words = isinstance(test.value, str) or isinstance(alike, str)
    # Where two values differ only in case, as chess pieces do, so may a third.
    if alike is not None and in_words and len(by_spelling) == len(values):
        problem = f"has {literal(test.value)} where the fact is {literal(alike)}."
        return "spelling", f"{problem} Write `{Comparison(test.fact, test.operator, alike)}`."
    if not _types([test.value]) & _types(values):
        return "type", (
            f"never holds, because {test.fact!r} has values such as {_examples(values)}. "
            "Compare it with a value like those."
        )
    if isinstance(test.value, str) and len(values) <= FEW_VALUES:
        return "unseen value", (
            f"has a value that {test.fact!r} has not taken so far. "
            f"Check it against: {_examples(values, FEW_VALUES)}."
        )
    return None


def _loosely(value: Fact) -> str:
    return spelled(value).strip().casefold() if isinstance(value, str | bool) else repr(value)


def _types(values: Iterable[Fact]) -> set[type]:
    """Conditions treat every number and truth value alike."""
    return {str if isinstance(value, str) else float for value in values}


def _examples(values: Sequence[Fact], most: int = 3) -> str:
    return ", ".join(literal(value)[:40] for value in values[:most])

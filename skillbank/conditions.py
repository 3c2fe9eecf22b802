"""The condition language. Text is parsed, never evaluated, and `str` gives it back.

A condition about a fact that is absent, or of the wrong type, does not hold.
"""

import json
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ..traces.errors import InputError
from ..traces.records import Fact, Facts

MAX_LENGTH = 500

_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
SEARCHES = ("contains", "does not contain", "includes", "does not include")
"""The first two look anywhere in a text. The others look for a whole item of a list of words."""
_PAIRS = [("==", "!="), ("<=", ">"), (">=", "<"), SEARCHES[:2], SEARCHES[2:]]
_OPPOSITES = dict(_PAIRS) | {second: first for first, second in _PAIRS}
TRENDS = {
    "rises": ">",
    "falls": "<",
    "does not rise": "<=",
    "does not fall": ">=",
    "changes": "!=",
    "does not change": "==",
}

_WORD = r"[^\W\d][\w.-]*"
_QUOTED = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
NAME = rf"{_WORD}|{_QUOTED}"
_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_CONDITION = re.compile(
    rf"(?P<fact>{_WORD}|{_QUOTED})"
    rf"(?:\s*(?P<operator>{'|'.join(_OPERATORS)})\s*"
    rf"(?:\$(?P<other>{_WORD}|{_QUOTED})|(?P<value>{_NUMBER}|{_WORD}|{_QUOTED}))"
    rf"|\s+(?P<search>{'|'.join(SEARCHES)})\s+(?P<words>{_WORD}|{_QUOTED})"
    r"|\s+(?P<phrase>[A-Za-z\s]+))"
)


@dataclass(frozen=True, slots=True)
class Comparison:
    """`holes <= 3`, or `text contains "late|lost"`: a test of one state or one move."""

    fact: str
    operator: str
    value: Fact

    def holds(self, facts: Facts) -> bool:
        return _compare(facts.get(self.fact), self.operator, self.value)

    def opposite(self) -> "Comparison":
        """The test that holds wherever the fact is present and this one does not."""
        if self.operator == "==" and isinstance(self.value, bool):
            return Comparison(self.fact, "==", not self.value)
        return Comparison(self.fact, _OPPOSITES[self.operator], self.value)

    def cost(self, move: Facts, state: Facts) -> float:
        """Among the legal moves, those with the least cost fit the condition."""
        return 0 if self.holds(move) else 1

    def __str__(self) -> str:
        return f"{literal(self.fact)} {self.operator} {literal(self.value)}"


@dataclass(frozen=True, slots=True)
class Extreme:
    """`landing_height is lowest`: a test of a move against the other legal moves."""

    fact: str
    end: Literal["lowest", "highest"]

    def cost(self, move: Facts, state: Facts) -> float:
        value = move.get(self.fact)
        if value is None or isinstance(value, str):
            return math.inf
        return value if self.end == "lowest" else -value

    def __str__(self) -> str:
        return f"{literal(self.fact)} is {self.end}"


@dataclass(frozen=True, slots=True)
class Relation:
    """`door == $cue`: a test of a move against a state fact, which is thus a plan's parameter."""

    fact: str
    operator: str
    other: str

    def cost(self, move: Facts, state: Facts) -> float:
        return 0 if _compare(move.get(self.fact), self.operator, state.get(self.other)) else 1

    def __str__(self) -> str:
        return f"{literal(self.fact)} {self.operator} ${literal(self.other)}"


@dataclass(frozen=True, slots=True)
class Change:
    """`holes does not rise`: a test of the two ends of a stretch of play."""

    fact: str
    trend: str

    def holds(self, before: Facts, after: Facts) -> bool:
        return _compare(after.get(self.fact), TRENDS[self.trend], before.get(self.fact))

    def __str__(self) -> str:
        return f"{literal(self.fact)} {self.trend}"


Test: TypeAlias = Comparison | Extreme | Relation | Change


@dataclass(frozen=True, slots=True)
class Either:
    """`holes > 2 or height > 12`: it holds where any of its tests does."""

    tests: tuple[Comparison | Relation | Change, ...]

    def holds(self, facts: Facts) -> bool:
        return any(isinstance(test, Comparison) and test.holds(facts) for test in self.tests)

    def cost(self, move: Facts, state: Facts) -> float:
        return min(1 if isinstance(test, Change) else test.cost(move, state) for test in self.tests)

    def __str__(self) -> str:
        return " or ".join(map(str, self.tests))


Condition: TypeAlias = Test | Either
StateCondition: TypeAlias = Comparison | Either
MoveTest: TypeAlias = Comparison | Extreme | Relation
MoveCondition: TypeAlias = MoveTest | Either
Effect: TypeAlias = Comparison | Change | Either


def tests_in(conditions: Iterable[Condition]) -> list[Test]:
    """The single tests that these conditions are made of."""
    return [t for c in conditions for t in (c.tests if isinstance(c, Either) else [c])]


def parse(text: str) -> Condition:
    """Read one condition, or raise `InputError`."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"A condition has over {MAX_LENGTH} characters. Shorten it.")
    tests = [*map(_test, outside_quotes("or", text.strip()))]
    if len(tests) == 1:
        return tests[0]
    if any(isinstance(test, Extreme) for test in tests):
        raise InputError(f"{text!r} joins a lowest or highest with 'or'. Use `prefer` weights.")
    return Either(tuple(test for test in tests if not isinstance(test, Extreme)))


def outside_quotes(word: str, text: str) -> list[str]:
    """The text, split at the word wherever that stands between spaces and in no quotes."""
    found = re.finditer(rf"{_QUOTED}|(?<![=<>!\s])(\s+{word}\s+)", text, re.IGNORECASE)
    cuts = [0, *(end for match in found if match[1] for end in match.span()), len(text)]
    return [text[start:stop] for start, stop in zip(cuts[::2], cuts[1::2], strict=True)]


def _test(text: str) -> Test:
    if match := _CONDITION.fullmatch(text):
        fact = read_name(match["fact"])
        if match["other"]:
            return Relation(fact, match["operator"], read_name(match["other"]))
        if match["operator"]:
            return _comparison(text, fact, match["operator"], _read_value(match["value"]))
        if match["search"]:
            return Comparison(fact, match["search"], read_name(match["words"]))
        phrase = " ".join(match["phrase"].lower().split())
        if phrase in TRENDS:
            return Change(fact, phrase)
        if phrase in ("is lowest", "is highest"):
            return Extreme(fact, "lowest" if phrase == "is lowest" else "highest")
    raise InputError(
        f"Cannot read the condition {text!r}. Write one test, such as 'holes <= 3', "
        "'piece == T', 'text contains late', 'column is lowest' or 'holes does not rise', or "
        "several joined by 'or'."
    )


def reads_back(condition: Condition) -> bool:
    """Whether a file can hold it. One about a very long name or value cannot be written."""
    try:
        return parse(str(condition)) == condition
    except InputError:
        return False


def phrased(condition: MoveCondition) -> str:
    """In words, such as `height at most 15`."""
    if isinstance(condition, Either):
        return " or ".join(phrased(t) for t in condition.tests if not isinstance(t, Change))
    fact = re.sub("[_.]", " ", condition.fact)
    if isinstance(condition, Extreme):
        return f"the {condition.end} {fact}"
    relations = {"==": "", "!=": "not ", "<=": "at most ", ">=": "at least "}
    relations |= {"<": "under ", ">": "over ", "contains": "with ", "does not contain": "without "}
    relations |= {"includes": "including ", "does not include": "not including "}
    relation = relations[condition.operator]
    if isinstance(condition, Relation):
        return f"{fact} {relation or 'equal to '}{re.sub('[_.]', ' ', condition.other)}"
    value = condition.value
    return f"{fact} {relation}{str(value).lower() if isinstance(value, bool) else value}"


def all_of(conditions: Sequence[StateCondition], spell: Callable[[Any], str] = str) -> str:
    """Joined by "and", with brackets around alternatives."""
    is_bracketed = (isinstance(each, Either) and len(conditions) > 1 for each in conditions)
    pairs = zip(map(spell, conditions), is_bracketed, strict=True)
    return " and ".join(f"({text})" if bracketed else text for text, bracketed in pairs)


def effect_holds(effect: Effect, before: Facts, after: Facts) -> bool:
    if isinstance(effect, Either):
        return any(
            effect_holds(t, before, after) for t in effect.tests if not isinstance(t, Relation)
        )
    return effect.holds(before, after) if isinstance(effect, Change) else effect.holds(after)


def _comparison(text: str, fact: str, operator: str, value: Fact) -> Comparison:
    if isinstance(value, float) and math.isinf(value):
        raise InputError(f"The number in the condition {text!r} is too large. Use a smaller one.")
    if isinstance(value, str) and operator not in ("==", "!="):
        raise InputError(f"The condition {text!r} orders text. Use a number, or == or !=.")
    return Comparison(fact, operator, value)


def _compare(left: Fact | None, operator: str, right: Fact | None) -> bool:
    if left is None or right is None:
        return False
    if operator in SEARCHES:
        text = str(left).casefold()
        within = text if operator in SEARCHES[:2] else text.split()
        found = any(words in within for words in phrases(right))
        return isinstance(left, str) and found == (operator in SEARCHES[::2])
    if isinstance(left, str) or isinstance(right, str):
        both_words = isinstance(left, str) and isinstance(right, str)
        return both_words and operator == ("==" if left == right else "!=")
    return _OPERATORS[operator](left, right)


def phrases(value: Fact) -> list[str]:
    """The alternatives that a search looks for."""
    return [words for part in str(value).casefold().split("|") if (words := part.strip())]


def read_name(text: str) -> str:
    name = str(json.loads(text)) if text[0] == '"' else text
    if re.search("[\ud800-\udfff]", name):
        raise InputError(f"{text!a} holds half of a character. Write the character itself.")
    return name


def _read_value(text: str) -> Fact:
    if text[0] == '"':
        return read_name(text)
    if re.fullmatch(_NUMBER, text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def literal(value: Fact) -> str:
    """A name or a value as a condition writes it: in quotes, unless it reads back without."""
    text = json.dumps(value, ensure_ascii=False)
    bare = isinstance(value, str) and re.fullmatch(_WORD, value) and _read_value(value) == value
    return text[1:-1] if bare else text

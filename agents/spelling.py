"""Spells each move out as a brief answer, which a very small model can pick one token at a time.

An answer commits to one fact before it sees the next. So it starts with what the plan step speaks
of, in the step's order, and the program does the arithmetic that such a model cannot: which side
of a threshold a move is on, and what its weighted facts add up to.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TypeGuard

from ..skillbank.conditions import Comparison, Test, phrased, tests_in
from ..skillbank.skill import PlanStep
from ..skillbank.weights import Weights
from ..traces.records import Fact, Facts, Move, spelled

DIGITS = 3


def spell(
    moves: Sequence[Move],
    step: PlanStep | None = None,
    state: Facts | None = None,
    *,
    with_text: bool = False,
    lean: bool = False,
) -> tuple[str, ...]:
    """One answer for each move, all different. `with_text` ends each with the move's own text.

    After what the plan speaks of, a `lean` answer has only the facts in which its move differs
    from another whose answer has been the same so far. The model chooses nothing at the rest.
    """
    parts: list[list[str]] = [[] for _ in moves]

    def add(topic: str | Comparison, *, if_telling: bool = False) -> None:
        name = topic if isinstance(topic, str) else topic.fact
        having = [index for index, move in enumerate(moves) if name in move.facts]
        if isinstance(topic, str):
            values = _aligned([moves[index].facts[name] for index in having])
            words = [f"{name.replace('_', ' ')} {value}" for value in values]
        else:
            sides = (topic if topic.holds(moves[i].facts) else topic.opposite() for i in having)
            words = list(map(phrased, sides))
        said, endings = dict(zip(having, words, strict=True)), defaultdict(set)
        for index, part in enumerate(parts):
            endings[*part].add(said.get(index))
        for index, text in said.items():
            if not if_telling or len(endings[*parts[index]]) > 1:
                parts[index].append(text)

    planned = [c if _is_range(c) else c.fact for c in tests_in(step.move if step else ())]
    for topic in dict.fromkeys(planned):
        add(topic)
    if step and step.prefer:
        penalties = _aligned(_penalties(step.prefer, moves, state or {}))
        for part, penalty in zip(parts, penalties, strict=True):
            part.append(f"penalty {penalty}")
    for name in dict.fromkeys(name for move in moves for name in move.facts if name not in planned):
        add(name, if_telling=lean)
    for part, move in zip(parts, moves, strict=True):
        part += [move.text] * (with_text or not part)
    texts = [", ".join(part) for part in parts]
    # Moves with equal facts are told apart by their text, and failing that by a number.
    for tags in ([move.text for move in moves], range(len(moves))):
        counts = Counter(texts)
        texts = [s if counts[s] == 1 else f"{s}: {t}" for s, t in zip(texts, tags, strict=True)]
    return tuple(texts)


def _penalties(weights: Weights, moves: Sequence[Move], state: Facts) -> list[float]:
    """How far each move's weighted sum falls short of a move that had the best of every fact.

    Unlike the sums, these are never negative. After a minus sign digits rank the other way round,
    which a very small model does not learn.
    """
    facts = [move.facts for move in moves]
    ideal = sum(max(w * value for value in term.values(facts, state)) for term, w in weights)
    return [max(ideal + cost, 0.0) for cost in weights.costs(facts, state)]


def _is_range(condition: Test) -> TypeGuard[Comparison]:
    """Whether it is a test that several values pass."""
    return isinstance(condition, Comparison) and condition.operator != "=="


def _aligned(values: Sequence[Fact]) -> list[str]:
    """Numbers get a sign and one width, so that their digits compare as the numbers do.

    Where any is a float, all get enough decimals to show their range to `DIGITS` digits.
    """
    numbers = [float(value) for value in values if type(value) in (int, float)]
    if not any(type(value) is float for value in values):
        width = 1 + max((len(str(abs(v))) for v in values if type(v) is int), default=0)
        return [f"{value:+0{width}d}" if type(value) is int else spelled(value) for value in values]
    reach = min(max(numbers) - min(numbers) or abs(numbers[0]) or 1, 1e300)
    places = min(max(DIGITS - 1 - math.floor(math.log10(reach)), 0), 12)
    width = max(len(f"{number:+.{places}f}") for number in numbers)
    return [
        f"{value:+z0{width}.{places}f}" if type(value) in (int, float) else spelled(value)
        for value in values
    ]

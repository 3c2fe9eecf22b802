"""A mined skill's name and prose, which are written from its conditions."""

import re
from collections.abc import Sequence
from itertools import count

from ..traces.records import spelled
from .conditions import Comparison, Extreme, MoveCondition, Relation, phrased
from .skill import MAX_PROSE, Skill

Conditions = Sequence[MoveCondition]

SHORT_NAME = 32


def slug(title: str, length: int = 60) -> str:
    """A valid skill name."""
    words = re.findall(r"[a-z0-9]+", re.sub(r" -(?=\d)", " minus ", title.lower()))
    return "-".join(words)[:length].rstrip("-") or "skill"


def name_for(requires: Sequence[Comparison], move: Conditions) -> str:
    """A few words on the first condition of each kind, such as `lowest-holes-when-high-stack`."""
    lead = slug(_briefly(move[0]), SHORT_NAME) if move else "any-move"
    return f"{lead}-when-{slug(_briefly(requires[-1]), SHORT_NAME // 2)}" if requires else lead


def unique(name: str, others: Sequence[Skill]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(name for name in names if all(name != other.name for other in others))


def advice(move: Conditions) -> str:
    """A plan step's prose."""
    wanted = ", then ".join(map(phrased, move))
    return f"Prefer moves with {wanted}."[:MAX_PROSE] if move else "Play any move."


def summary_of(requires: Sequence[Comparison], moves: Sequence[Conditions]) -> str:
    """A summary, from the conditions of each step of the plan."""
    when = " and ".join(map(phrased, requires))
    leads = (phrased(move[0]).removeprefix("the ") if move else "any move" for move in moves)
    plan = advice(moves[0]) if len(moves) == 1 else f"Play in turn: {', then '.join(leads)}."
    return (f"With {when}: {plan}" if when else plan)[:MAX_PROSE]


def _briefly(condition: MoveCondition) -> str:
    """Without its threshold, which later edits move."""
    fact = condition.fact.removeprefix("arg.")
    match condition:
        case Extreme(end=end):
            return f"{end} {fact}"
        case Relation(other=other):
            return f"{fact} by {other}"
        case Comparison(operator="<" | "<=" | ">" | ">=" as operator):
            return f"{'low' if '<' in operator else 'high'} {fact}"
        case Comparison(value=bool(value)):
            return fact if value == (condition.operator == "==") else f"no {fact}"
    words = condition.value if isinstance(condition.value, str) else ""
    words = words or f"{fact} {spelled(condition.value)}"
    return words if condition.operator == "==" else f"not {words}"

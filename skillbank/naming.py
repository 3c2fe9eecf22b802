"""A mined skill's name and prose, which are written from its conditions."""

import re
from collections.abc import Sequence
from itertools import count

from ..traces.records import ANSWER, spelled
from .conditions import (
    Comparison,
    Extreme,
    MoveCondition,
    Relation,
    StateCondition,
    all_of,
    phrased,
    tests_in,
)
from .guard import Rules
from .skill import MAX_PROSE, Skill
from .weights import Weights

Conditions = Sequence[MoveCondition]

SHORT_NAME = 32


def slug(title: str, length: int = 60) -> str:
    """A valid skill name."""
    words = re.findall(r"[a-z0-9]+", re.sub(r" -(?=\d)", " minus ", title.lower()))
    return "-".join(words)[:length].rstrip("-") or "skill"


def name_for(requires: Sequence[StateCondition], move: Conditions) -> str:
    """A few words on the first condition of each kind, such as `lowest-holes-when-high-stack`."""
    lead = slug(_briefly(move[0]), SHORT_NAME) if move else "any-move"
    return f"{lead}-when-{slug(_briefly(requires[-1]), SHORT_NAME // 2)}" if requires else lead


def unique(name: str, others: Sequence[Skill]) -> str:
    names = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(name for name in names if all(name != other.name for other in others))


def advice(move: Rules) -> str:
    """A plan step's prose."""
    wanted = ", then ".join(map(_phrased, move))
    return f"Prefer moves with {wanted}."[:MAX_PROSE] if move else "Play any move."


def instruction(condition: MoveCondition) -> str:
    """A condition on a tool call as an order, such as `set remedy to refund`."""
    if not isinstance(condition, Comparison) or condition.operator not in ("==", "!="):
        return f"choose so that {condition}"
    do, wanted = "" if condition.operator == "==" else "do not ", spelled(condition.value)
    if condition.fact != "tool":
        return f"{do}set {condition.fact.removeprefix('arg.')} to {wanted}"
    return f"{do}give your answer" if wanted == ANSWER else f"{do}call {wanted}"


def call_summary(requires: Sequence[StateCondition], call: MoveCondition) -> str:
    """The summary of a skill that is about a tool call."""
    when = f"When {all_of(requires)}," if requires else "Always"
    return f"{when} {instruction(call)}.".replace("Always do not", "Never")[:MAX_PROSE]


def summary_of(requires: Sequence[StateCondition], moves: Sequence[Rules]) -> str:
    """A summary, from the conditions of each step of the plan."""
    when = all_of(requires, phrased)
    leads = (_phrased(move[0]).removeprefix("the ") if move else "any move" for move in moves)
    plan = advice(moves[0]) if len(moves) == 1 else f"Play in turn: {', then '.join(leads)}."
    return (f"With {when}: {plan}" if when else plan)[:MAX_PROSE]


def reworded(skill: Skill) -> Skill:
    """The skill with its summary and its steps' prose written from its rules."""
    plan = tuple(step.model_copy(update={"say": advice(step.rules)}) for step in skill.plan)
    summary = summary_of(skill.requires, [step.rules for step in plan])
    return skill.model_copy(update={"summary": summary, "plan": plan})


def _phrased(rule: MoveCondition | Weights) -> str:
    if not isinstance(rule, Weights):
        return phrased(rule)
    parts = []
    for term, weight in rule:
        of = term.of.replace("_", " ") if isinstance(term.of, str) else phrased(term.of)
        when = f" (if {phrased(term.when)})" if term.when else ""
        parts.append(f"{'more' if weight > 0 else 'less'} {of}{when}")
    return f"the best balance of {', '.join(parts)}"


def _briefly(whole: MoveCondition) -> str:
    """Its first test, without the threshold, which later edits move."""
    condition = tests_in([whole])[0]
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
    assert isinstance(condition, Comparison)
    words = condition.value if isinstance(condition.value, str) else ""
    words = words or f"{fact} {spelled(condition.value)}"
    return words if condition.operator in ("==", "contains", "includes") else f"not {words}"

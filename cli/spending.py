"""Tokens and cost, for the terminal."""

from collections.abc import Callable, Iterable, Sequence

from rich.console import Group, RenderableType

from ..evals import Forecast
from ..traces.records import Usage
from ..traces.text import decimals
from .display import render, table, text


def usage_table(usage: Sequence[Usage]) -> RenderableType:
    def row(role: str, model: str, entries: Sequence[Usage]) -> dict[str, str]:
        about = "~" if any(entry.estimated_calls for entry in entries) else ""
        costs = [entry.cost for entry in entries if entry.cost is not None]
        return {
            "role": role,
            "model": model,
            "calls": f"{sum(entry.calls for entry in entries):,}",
            "prompt tokens": f"{about}{sum(entry.prompt_tokens for entry in entries):,}",
            "reply tokens": f"{about}{sum(entry.reply_tokens for entry in entries):,}",
            "cost": _money(sum(costs)) if costs else "",
        }

    rows = [row(each.role, each.model, [each]) for each in usage]
    return table("Tokens by role", rows and [*rows, row("all", "", usage)])


@render.register
def _forecast(forecast: Forecast) -> RenderableType:
    expenses = forecast.expenses
    if not expenses:
        return text("No model would be called.")
    several = len({expense.game for expense in expenses}) > 1
    lines = [(f"{e.game} {e.stage}" if several else e.stage, e.model, [e]) for e in expenses]
    rows = [
        {
            "stage": stage,
            "model": model,
            "calls": _range(rounded, (entry.calls for entry in entries)),
            "prompt tokens": _range(rounded, (entry.prompt_tokens for entry in entries)),
            "reply tokens": _range(rounded, (entry.reply_tokens for entry in entries)),
            "cost": _range(_money, (entry.cost for entry in entries if entry.cost)),
        }
        for stage, model, entries in [*lines, ("all", "", list(expenses))]
    ]
    notes = list(forecast.assumptions)
    unpriced = dict.fromkeys(expense.model for expense in expenses if expense.cost is None)
    notes += (f"For the cost of {model}, give --price {model}=IN,OUT." for model in unpriced)
    return Group(table("Estimate", rows), text(" ".join(notes), "dim"))


def _range(spell: Callable[[float], str], ranges: Iterable[tuple[float, float]]) -> str:
    return " to ".join(dict.fromkeys(spell(sum(ends)) for ends in zip(*ranges, strict=True)))


def rounded(count: float) -> str:
    units = {1e9: "B", 1e6: "M", 1e3: "k", 1: ""}
    size = next((size for size in units if count >= size), 1)
    return f"{float(f'{count / size:.2g}'):g}{units[size]}"


def _money(cost: float) -> str:
    return f"{cost:,.{max(decimals(cost), 2)}f}"

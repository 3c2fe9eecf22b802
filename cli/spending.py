"""Tokens and cost, for the terminal."""

from collections.abc import Callable, Iterable, Sequence

from rich.console import Group, RenderableType

from ..evals.forecasting import Forecast
from ..traces.records import Usage
from ..traces.text import decimals
from .display import render, table, text


def usage_table(usage: Sequence[Usage]) -> list[RenderableType]:
    def row(role: str, model: str, entries: Sequence[Usage]) -> tuple[str, ...]:
        about = "~" if any(entry.estimated_calls for entry in entries) else ""
        costs = [entry.cost for entry in entries if entry.cost is not None]
        return (
            *(role, model, f"{sum(entry.calls for entry in entries):,}"),
            f"{about}{sum(entry.prompt_tokens for entry in entries):,}",
            f"{about}{sum(entry.reply_tokens for entry in entries):,}",
            _money(sum(costs)) if costs else "",
        )

    rows = [*(row(each.role, each.model, [each]) for each in usage), row("all", "", usage)]
    columns = ["role", "model", "calls", "prompt tokens", "reply tokens", "cost"]
    return [table("Tokens by role", columns, rows)] if usage else []


@render.register
def _forecast(forecast: Forecast) -> RenderableType:
    expenses = forecast.expenses
    if not expenses:
        return text("No model would be called.")
    several = len({expense.game for expense in expenses}) > 1
    lines = [(f"{e.game} {e.stage}" if several else e.stage, e.model, [e]) for e in expenses]
    rows = [
        (
            stage,
            model,
            *(
                _range(rounded, (getattr(entry, field) for entry in entries))
                for field in ("calls", "prompt_tokens", "reply_tokens")
            ),
            _range(_money, (entry.cost for entry in entries if entry.cost)),
        )
        for stage, model, entries in [*lines, ("all", "", list(expenses))]
    ]
    columns = ["stage", "model", "calls", "prompt tokens", "reply tokens", "cost"]
    notes = list(forecast.assumptions)
    unpriced = dict.fromkeys(expense.model for expense in expenses if expense.cost is None)
    notes += (f"For the cost of {model}, give --price {model}=IN,OUT." for model in unpriced)
    return Group(table("Estimate", columns, rows), text(" ".join(notes), "dim"))


def _range(spell: Callable[[float], str], ranges: Iterable[tuple[float, float]]) -> str:
    return " to ".join(dict.fromkeys(spell(sum(ends)) for ends in zip(*ranges, strict=True)))


def rounded(count: float) -> str:
    size, unit = next(
        (pair for pair in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if count >= pair[0]), (1, "")
    )
    return f"{float(f'{count / size:.2g}'):g}{unit}"


def _money(cost: float) -> str:
    return f"{cost:,.{max(decimals(cost), 2)}f}"

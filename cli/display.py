"""What all terminal output is made of. Strings go in as `Text`, so none is read as markup."""

import sys
from collections.abc import Mapping, Sequence
from functools import singledispatch

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..traces import Estimate
from ..traces.text import interval, number, printable


def note(words: str) -> None:
    """On standard error, which is for all but the result."""
    print(printable(words), file=sys.stderr)


@singledispatch
def render(record: object) -> RenderableType:
    """A record as a person reads it. `tables` and `cards` register each kind."""
    raise NotImplementedError(type(record))


def table(
    title: str, rows: Sequence[Mapping[str, object]], prose: str | None = None
) -> RenderableType:
    """The first row names the columns. All are aligned right but the first and the `prose` one."""
    if not rows:
        return Group()
    grid = Table(
        title=text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for index, column in enumerate(rows[0]):
        is_figure = index and column != prose
        grid.add_column(text(column), justify="right" if is_figure else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(text(str(row.get(column, ""))) for column in rows[0]))
    return grid


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def with_interval(value: Estimate, sign: str = "", confidence: float | None = None) -> str:
    bounds = value.low, value.high
    level = f" at {100 * confidence:.4g}%" if confidence and None not in bounds else ""
    return f"{number(value.mean, *bounds, sign)} ({interval(*bounds)}{level}, n={value.n})"

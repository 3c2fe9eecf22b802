"""What all terminal output is made of. Strings go in as `Text`, so none is read as markup."""

import sys
from collections.abc import Iterable, Sequence
from functools import singledispatch

from rich import box
from rich.console import RenderableType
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


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    grid = Table(
        title=text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for index, column in enumerate(columns):
        grid.add_column(text(column), justify="right" if index else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(text(str(cell)) for cell in row))
    return grid


def text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)


def with_interval(value: Estimate, sign: str = "") -> str:
    bounds = value.low, value.high
    return f"{number(value.mean, *bounds, sign)} ({interval(*bounds)}, n={value.n})"

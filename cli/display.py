"""What all terminal output is made of. Strings go in as `Text`, so none is read as markup."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import singledispatch

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from ..traces import Estimate


def printable(words: str) -> str:
    """Without the control characters through which text could drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", words)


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
    return f"{number(value.mean, sign)} ({interval(value.low, value.high)}, n={value.n})"


def interval(low: float | None, high: float | None) -> str:
    return "no interval" if low is None or high is None else f"{number(low)} to {number(high)}"


def number(value: float, sign: str = "") -> str:
    return f"{value:{sign}.{1 if abs(value) >= 10 else 2}f}"

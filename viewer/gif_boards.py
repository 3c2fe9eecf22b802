"""The boards of a GIF: a game's own pictures, or else all of its text."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from textwrap import wrap

from PIL import Image

from ..envs.shapes import CHALK, NIGHT
from ..traces.records import Episode, in_words
from ..traces.text import printable
from .lettering import CELL, columns_in, write_grid
from .raster import image
from .replays import boards

MARGIN = 14
FEWEST_COLUMNS, PROSE_COLUMNS, MOST_COLUMNS = 56, 80, 240
FEWEST_LINES, MOST_LINES = 6, 400


@dataclass(frozen=True, slots=True)
class Boards:
    """`draw` gives the board before a step, or at the end. Each has one of the `notes`."""

    width: int
    height: int
    draw: Callable[[int], Image.Image]
    notes: list[str]


def boards_of(episode: Episode) -> Boards:
    if pictures := boards(episode)[0]:
        size = round(pictures[0].width), round(pictures[0].height)
        return Boards(*size, lambda point: image(pictures[point]), [p.note for p in pictures])
    pages = [_lines(text) for text in _texts(episode)]
    columns = max([FEWEST_COLUMNS, *(columns_in(line) for page in pages for line in page)])
    width = columns * CELL[0] + 2 * MARGIN
    height = max(FEWEST_LINES, *map(len, pages)) * CELL[1] + 2 * MARGIN

    def draw(point: int) -> Image.Image:
        canvas = Image.new("RGB", (width, height), NIGHT)
        write_grid(canvas, (MARGIN, MARGIN), pages[point], CHALK)
        return canvas

    return Boards(width, height, draw, [*(step.feedback for step in episode.steps), ""])


def _texts(episode: Episode) -> Iterator[str]:
    yield from (str(step.view) for step in episode.steps)
    yield episode.error or f"{episode.final_text}\n{in_words(episode.final_facts)}".strip("\n")


def _lines(text: str) -> list[str]:
    """Sentences are wrapped. A row of a board stays whole, and the picture grows to hold it."""
    lines: list[str] = []
    rows = printable(unicodedata.normalize("NFC", text).replace("\r\n", "\n")).expandtabs()
    for row in rows.splitlines():
        is_prose = sum(len(word) > 2 and word.isalpha() for word in row.split()) > 3
        most = PROSE_COLUMNS if is_prose and "   " not in row.strip() else MOST_COLUMNS
        lines += wrap(row, most) if len(row) > most else [row]
    if (extra := len(lines) - MOST_LINES) > 0:
        lines[MOST_LINES:] = [f"[{extra:,} more lines, which the page shows]"]
    return lines

"""A bounded memory of what a game's text once said and no longer does."""

import re
from collections.abc import Sequence

from .wording import clipped

OLDEST, NEWEST = 4, 12
MAX_LENGTH = 200

_WORD = re.compile(r"[^\W\d_]{3,}")


def noted(notes: Sequence[str], step: int, before: str, now: str) -> list[str]:
    """The notes, with the lines that were in view at `step` and have gone.

    A line that only changed its numbers has not gone, and a row of a board is not worth keeping.
    When there are too many, the first few stay, since openings tend to set the terms.
    """
    showing = {_gist(line) for line in now.splitlines()}
    notes = list(notes)
    for line in before.splitlines():
        if (gist := _gist(line)) and gist not in showing:
            text = clipped(line.strip(), MAX_LENGTH)
            if not any(note.endswith(f": {text}") for note in notes):
                notes.append(f"- before move {step + 1}: {text}")
    return notes[:OLDEST] + notes[OLDEST:][-NEWEST:]


def _gist(line: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(line))

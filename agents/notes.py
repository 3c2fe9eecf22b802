"""A bounded memory of what a game's text once said and no longer does."""

import re
from collections.abc import Sequence

from .wording import clipped

MOST_NOTES, MOST_ALIKE = 24, 4
MAX_LENGTH = 200

_WORD = re.compile(r"[^\W\d_]{3,}")


def noted(notes: Sequence[str], step: int, before: str, now: str) -> list[str]:
    """The notes, with the lines that were in view at `step` and have gone.

    A row of a board is not worth keeping, nor, after the opening, a line that only changed its
    numbers. Routine lines make room for each other, so that a rare one stays.
    """
    lines = now.splitlines()
    showing = set(map(_words, lines)) if step else set()
    notes = list(notes)
    for line in before.splitlines():
        text = clipped(line.strip(), MAX_LENGTH)
        known = any(note.endswith(f": {text}") for note in notes)
        if _words(line) and _words(line) not in showing and line not in lines and not known:
            notes.append(f"- before move {step + 1}: {text}")
            alike = [note for note in notes if _pattern(note) == _pattern(notes[-1])]
            if len(alike) > MOST_ALIKE:
                notes.remove(alike[1])
            elif len(notes) > MOST_NOTES:
                del notes[MOST_NOTES // 2]  # The first ones stay: openings tend to set the terms.
    return notes


def _words(line: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(line))


def _pattern(note: str) -> frozenset[str]:
    """What is left of a line without its names and numbers."""
    return frozenset(filter(str.islower, _words(note)))

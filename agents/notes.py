"""A bounded memory of what a game's text once said and no longer does."""

import re
from collections import Counter
from collections.abc import Sequence

from .wording import clipped

MOST_NOTES, MOST_READINGS = 24, 4
MAX_LENGTH = 200

_WORD = re.compile(r"[^\W\d_]{3,}")
_BREAK = re.compile(r"(?<=[.!?])\s+")


def noted(notes: Sequence[str], step: int, before: str, now: str) -> list[str]:
    """The notes, with the sentences that were in view at `step` and have gone.

    A row of a board is not worth keeping. Routine sentences make room for each other, so that a
    rare one stays, and so does the first of each kind: openings tend to set the terms.
    """
    showing, notes = set(_sentences(now)), list(notes)
    for text in _sentences(before):
        if text in showing or not _words(text) or any(n.endswith(f": {text}") for n in notes):
            continue
        notes.append(f"- before move {step + 1}: {text}")
        readings = [note for note in notes if _words(note) == _words(notes[-1])]
        if len(readings) > MOST_READINGS:  # A counter, which changes only its numbers.
            notes.remove(readings[1])
        elif len(notes) > MOST_NOTES:
            [(commonest, count)] = Counter(map(_pattern, notes)).most_common(1)
            alike = [note for note in notes if _pattern(note) == commonest]
            notes.remove(alike[1] if count > 1 else notes[MOST_NOTES // 2])
    return notes


def _sentences(text: str) -> list[str]:
    """A line of quoted speech stays whole, so that its words keep their speaker."""
    lines = (line.strip() for line in text.splitlines())
    parts = ([line] if line.endswith('"') else _BREAK.split(line) for line in lines)
    return [clipped(sentence, MAX_LENGTH) for part in parts for sentence in part]


def _words(line: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(line))


def _pattern(note: str) -> frozenset[str]:
    """What is left of a line without its names and numbers."""
    return frozenset(filter(str.islower, _words(note)))

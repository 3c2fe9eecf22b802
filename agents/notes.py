"""A bounded memory of what a game's text once said and no longer does."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from .wording import clipped

MOST_NOTES, MOST_READINGS = 24, 4
MAX_LENGTH = 200

_WORD = re.compile(r"[^\W\d_]{3,}")
_BREAK = re.compile(r"(?<=[.!?])\s+")


def noted(notes: Sequence[str], step: int, before: str, now: str) -> list[str]:
    """The notes, with the sentences that were in view at `step` and have gone.

    A line without words, such as a row of a board, is skipped. When the notes are full, one with
    the commonest wording goes, so that a rare clue stays. The first of each wording stays too,
    since a game's opening often sets its terms.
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


def informative(notes: Sequence[str], texts: Sequence[str]) -> list[str]:
    """The notes that add something to the game's latest `texts`, of which the last is in view.

    A sentence says nothing if it is in view, or keeps coming back ("Everyone now votes"). Nor do
    the old readings of a counter ("Round 3") while its latest is in view, except the first.
    """
    if not notes:
        return []
    views = [set(_sentences(text)) for text in texts]
    arrivals = Counter(text for before, now in pairwise([set(), *views]) for text in now - before)
    sentences = {note.partition(": ")[2]: note for note in notes}
    outdated = set[str]()
    for words, current in {_words(text): text for text in sorted(views[-1])}.items():
        readings = [text for text in sentences if _words(text) == words]
        if len({*readings, current}) > 2:  # With only two, either may be a clue.
            outdated.update(readings[1:])
    hidden = outdated | views[-1] | {text for text, count in arrivals.items() if count > 1}
    return [note for text, note in sentences.items() if text not in hidden]


def _sentences(text: str) -> list[str]:
    """A line of quoted speech stays whole, so that its words keep their speaker."""
    lines = (line.strip() for line in text.splitlines())
    parts = ([line] if line.endswith('"') else _BREAK.split(line) for line in lines)
    return [clipped(sentence, MAX_LENGTH) for part in parts for sentence in part]


@lru_cache(1024)
def _words(line: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(line))


def _pattern(note: str) -> frozenset[str]:
    """What is left of a line without its names and numbers."""
    return frozenset(filter(str.islower, _words(note)))

"""The little of an episode that lists and counts need. It is kept, so a file is parsed once."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ..traces.records import Segment
from ..traces.storage import load
from .folder import Folder

_ENDING_CHARACTERS = 300


@dataclass(frozen=True, slots=True)
class Brief:
    """`ending` is the error, or else the last lines of the feedback or of the closing text.

    `advised` counts, by skill, the moves at which it was given as advice.
    """

    score: float | None
    ending: str
    moves: int
    seat: str
    task: str
    segments: tuple[Segment, ...]
    plans: dict[str, tuple[str, ...]]
    advised: Counter[str]
    sensors: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Choice:
    advice: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _Step:
    choice: _Choice


@dataclass(frozen=True, slots=True)
class _Episode:
    """Some fields of a stored `Episode`. Building its views would take most of the time."""

    score: float | None
    seat: str
    error: str | None = None
    task: str = ""
    kind: str = ""
    steps: tuple[_Step, ...] = ()
    segments: tuple[Segment, ...] = ()
    plans: dict[str, tuple[str, ...]] = field(default_factory=dict)
    final_text: str = ""
    feedback: str = ""
    sensors: tuple[str, ...] = ()


def brief(folder: Folder, batch: str, seed: int) -> Brief:
    return folder.cached(folder.layout.episode(batch, seed), _read)


def _read(path: Path) -> Brief:
    episode = load(path, _Episode)
    ending = episode.error or _closing_words(episode.feedback or episode.final_text)
    return Brief(
        episode.score,
        ending if len(ending) <= _ENDING_CHARACTERS else f"{ending[:_ENDING_CHARACTERS]}…",
        len(episode.steps),
        episode.seat,
        ", ".join(filter(None, [episode.task, episode.kind])),
        episode.segments,
        episode.plans,
        Counter(name for step in episode.steps for name in step.choice.advice),
        episode.sensors,
    )


def _closing_words(text: str) -> str:
    """The last lines that fit, since a world often says what went wrong before it signs off.

    They reach back no further than a row of a board, which says nothing alone.
    """
    words = ""
    for line in filter(None, map(str.strip, reversed(text.splitlines()))):
        longer = f"{line} {words}".strip()
        if not re.search(r"[^\W\d]{2}", line) or (words and len(longer) > _ENDING_CHARACTERS):
            break
        words = longer
    return words

"""Every episode of a batch with its score, failures first."""

from dataclasses import dataclass
from pathlib import Path

from ..traces.errors import InputError
from .briefs import Brief, brief
from .contracts import contracts
from .history import History
from .versions import known_skills


@dataclass(frozen=True, slots=True)
class Score:
    """`mark` is "failed", "unreadable", "worst" or None.

    `broken` counts the segments whose `ensures` failed, and the `checks` that a call broke.
    """

    seed: int
    score: float | None
    mark: str | None
    ending: str
    moves: int = 0
    broken: int = 0
    task: str = ""
    seat: str = ""


def scores(history: History, batch: str) -> list[Score]:
    """Those without a score come first, then the lowest. If all score alike, none is the worst."""
    briefs, rows = dict[int, Brief](), list[Score]()
    checking = frozenset(skill.name for skill in known_skills(history) if skill.checks)
    broken: dict[int, int] = {}
    for seed in history.folder.seeds().get(batch, []):
        try:
            each = brief(history.folder, batch, seed)
            broken[seed] = sum(segment.passed is False for segment in each.segments)
            broken[seed] += _broken_checks(history, batch, seed, checking)
            briefs[seed] = each
        except InputError as error:
            rows.append(Score(seed, None, "unreadable", str(error)))
    distinct = {each.score for each in briefs.values() if each.score is not None}
    worst = min(distinct) if len(distinct) > 1 else None
    for seed, each in briefs.items():
        mark = "failed" if each.score is None else "worst" if each.score == worst else None
        about = each.ending, each.moves, broken[seed], each.task, each.seat
        rows.append(Score(seed, each.score, mark, *about))
    return sorted(rows, key=lambda row: (row.score is not None, row.score or 0, row.seed))


def _broken_checks(history: History, batch: str, seed: int, checking: frozenset[str]) -> int:
    """An episode logs no verdict on a check, so it is read whole if a `checking` skill applies."""
    folder = history.folder
    if not checking:
        return 0
    played = brief(folder, batch, seed)
    given = {*played.advised, *(segment.skill for segment in played.segments)}
    if not given & checking and folder.manifest.command != "mine":
        return 0

    def count(_: Path) -> int:
        by_step = contracts(history, batch, folder.episode(batch, seed)).checked
        return sum(check.is_broken for checks in by_step for check in checks)

    # The versions that played may become known only as the run goes on.
    known = checking, len(history.finished)
    return folder.cached(folder.layout.episode(batch, seed), count, known)

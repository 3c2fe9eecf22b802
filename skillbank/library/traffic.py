"""What served tasks were given and scored, and the rulings that follow from that.

In a task that explores, a coin decides for each skill whether it is given. Only those tasks are
compared, so a skill that is given to hard cases does not look worse for it.
"""

import gzip
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev

from ...traces.errors import InputError
from ...traces.records import Message
from ...traces.statistics import Estimate, unpaired_gap
from ..search.shared_trials import KEEPS
from .record import Record

KEPT_TASKS, KEPT_CONVERSATIONS = 200_000, 5_000
"""Of the latest tasks, across all scopes."""
RISK, FEWEST, MOST_DRAWS = 0.05, 5, 1_000
"""A skill on trial needs so many tasks with it and without it, and gets so many in all."""
PATIENCE = 500
"""A skill on trial is dropped if so many tasks explore, and it hardly ever applies."""
WINDOWS, STALE_Z = (24, 48, 96, 192, 384, MOST_DRAWS), 3.5


@dataclass(frozen=True, slots=True)
class Use:
    """The skill's version of this `number` applied in a task. If `drawn`, a coin chose `given`."""

    number: int
    given: bool
    drawn: bool


@dataclass(frozen=True, slots=True)
class Served:
    number: int
    messages: Sequence[Message]
    score: float
    feedback: str
    is_read: bool


@dataclass(frozen=True, slots=True)
class Traffic:
    record: Record

    def note(
        self,
        scope: str,
        task: str,
        uses: Sequence[Use],
        messages: Sequence[Message] | None,
        explores: bool,
    ) -> None:
        """A task that has its score is over. What follows under its name is a new task."""
        record = self.record
        packed = messages and gzip.compress(json.dumps(messages).encode(), compresslevel=1)
        with record.writing():
            named = "scope = ? AND name = ?"
            record.all(
                f"UPDATE tasks SET name = NULL WHERE {named} AND score NOT NULL", scope, task
            )
            if not (number := record.one(f"SELECT number FROM tasks WHERE {named}", scope, task)):
                new = "INSERT INTO tasks (scope, name, explores) VALUES (?, ?, ?) RETURNING number"
                number = record.one(new, scope, task, explores)
                record.all("DELETE FROM tasks WHERE number <= ?", number - KEPT_TASKS)
                forget = "UPDATE tasks SET messages = NULL, feedback = NULL WHERE number = ?"
                record.all(forget, number - KEPT_CONVERSATIONS)
            for use in uses:
                values = number, use.number, use.given, use.drawn
                record.all("INSERT OR IGNORE INTO uses VALUES (?, ?, ?, ?)", *values)
            if packed:
                record.all("UPDATE tasks SET messages = ? WHERE number = ?", packed, number)

    def score(self, scope: str, task: str, score: float, feedback: str) -> None:
        query = """UPDATE tasks SET score = ?, feedback = ? WHERE scope = ? AND name = ?
                   RETURNING number"""
        if not self.record.all(query, score, feedback, scope, task):
            raise InputError(
                f"No task {task!r} has been served in the scope {scope!r}. Give the `task_id` of "
                "the agent's config, or else its `thread_id`, and the coach's scope."
            )

    def scores(self, scope: str) -> dict[int, tuple[int, float]]:
        """By a version's number, the count and the mean of the scored tasks that were given it."""
        query = """SELECT change, count(*), avg(score) FROM uses JOIN tasks ON task = number
                   WHERE scope = ? AND given AND score IS NOT NULL GROUP BY change"""
        return {number: (count, mean) for number, count, mean in self.record.all(query, scope)}

    def draws(self, number: int) -> list[tuple[bool, float]]:
        """The latest scored tasks in which a coin gave or withheld that version, newest first."""
        query = """SELECT given, score FROM uses JOIN tasks ON task = number
                   WHERE change = ? AND drawn AND score IS NOT NULL ORDER BY task DESC LIMIT ?"""
        return [(bool(given), score) for given, score in self.record.all(query, number, MOST_DRAWS)]

    def idle_since(self, scope: str) -> str:
        """A skill that was on trial by this time has had every chance to apply. It may be empty."""
        query = """SELECT time FROM tasks WHERE scope = ? AND explores AND score IS NOT NULL
                   ORDER BY number DESC LIMIT 1 OFFSET ?"""
        return self.record.one(query, scope, PATIENCE) or ""

    def latest(self, scope: str, count: int) -> list[Served]:
        query = """SELECT number, messages, score, feedback, is_read FROM tasks WHERE scope = ?
                   AND score IS NOT NULL AND messages IS NOT NULL ORDER BY number DESC LIMIT ?"""
        return [
            Served(number, json.loads(gzip.decompress(packed)), score, feedback or "", is_read)
            for number, packed, score, feedback, is_read in self.record.all(query, scope, count)
        ]

    def mark_read(self, tasks: Sequence[Served]) -> None:
        with self.record.writing():
            for task in tasks:
                self.record.all("UPDATE tasks SET is_read = 1 WHERE number = ?", task.number)


def ruling_on_trial(draws: Sequence[tuple[bool, float]]) -> tuple[bool, Estimate] | None:
    """Whether a skill on trial has helped, once that is known.

    The bar is a confidence sequence, so the risk is the same however often this is asked.
    """
    if not (measured := _measured(draws)):
        return None
    gain, error = measured
    information = 1 + len(draws) / 20
    bar = math.sqrt(information / (information - 1) * math.log(information / RISK**2))
    if abs(gain.mean) > bar * error or len(draws) >= MOST_DRAWS:
        return gain.mean > bar * error, gain
    return None


def staleness(draws: Sequence[tuple[bool, float]], proven: float) -> Estimate | None:
    """A live skill's recent gain, if that is clearly under half of what it was `proven` to be.

    Windows of several lengths are tried, so that a long good record hides no sudden change.
    """
    for window, shorter in zip(WINDOWS, (0, *WINDOWS), strict=False):
        if len(draws) > shorter and (measured := _measured(draws[:window])):
            gain, error = measured
            if gain.mean + STALE_Z * error < KEEPS * max(proven, 0):
                return gain
    return None


def _measured(draws: Sequence[tuple[bool, float]]) -> tuple[Estimate, float] | None:
    """The gain, and its standard error by the spread of all the scores.

    Where no score differs, the gain is surely small only after many tasks, so its error is 3 / n.
    """
    without, given = ([score for side, score in draws if side is each] for each in (False, True))
    if min(len(without), len(given)) < FEWEST:
        return None
    scores = [*without, *given]
    error = pstdev(scores) * math.sqrt(1 / len(without) + 1 / len(given))
    return unpaired_gap(without, given), error or max(abs(fmean(scores)), 1) * 3 / len(scores)

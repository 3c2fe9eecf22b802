"""Finds the sensors in a writer's reply, and tries them in the sandbox on logged episodes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import dedent
from typing import Any

from ..skillbank.evidence.downsampling import first_few
from ..skillbank.naming import slug
from ..skillbank.sensing import as_data, heard, milliseconds, sensed_anew
from ..skillbank.skill import MAX_CODE, Bank, Sensor
from ..traces.errors import InputError
from ..traces.journal import Journal
from ..traces.records import Episode, View

MOST_MILLISECONDS = 32
TIMED_VIEWS, TRIED_VIEWS, TRIED_CALLS = 24, 500, 4_000
FAULTS_BORNE = 0.02
"""A sensor that fails at more than this share of the moves goes back to its writer untried."""

_BLOCK = re.compile(r"^ *```\w*[ \t]*\r?\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
_NAME = re.compile(r"\s*# *sensor: *(.+)\n", re.IGNORECASE)


def split_off_sensors(reply: str) -> tuple[dict[str, str], str]:
    """The code of each fenced block that defines `sense`, by name, and the rest of the reply."""
    found: dict[str, str] = {}

    def take(block: re.Match[str]) -> str:
        if not re.search(r"^def sense\b", code := dedent(block[1]), re.MULTILINE):
            return block[0]
        named = _NAME.match(code)
        name = slug(named[1]) if named else f"sensor-{len(found) + 1}"
        found[name] = code[named.end() if named else 0 :]
        return ""

    return found, _BLOCK.sub(take, reply)


@dataclass(slots=True)
class Bench:
    """The sensors that a writer has drafted in a round, and some episodes as those see them.

    `episodes` were sensed by the `bank`'s sensors together with the drafted ones. `batches` has,
    by seed, the batch of each episode that a skill may cite.
    """

    bank: Bank
    episodes: Sequence[Episode]
    journal: Journal | None = None
    drafted: dict[str, Sensor] = field(default_factory=dict)
    batches: Mapping[int, str] = field(default_factory=dict)

    @property
    def views(self) -> list[View]:
        return [step.view for episode in self.episodes for step in episode.steps]

    def add(self, name: str, code: str) -> None:
        """Try a sensor, or raise `InputError` with what its writer needs to mend it."""
        if len(code) > MAX_CODE:
            raise InputError(f"It has {len(code):,} characters. Cut it to {MAX_CODE:,}.")
        sensor = Sensor(name=name, code=code.strip("\n") + "\n")
        sensors = {each.name: each for each in self.bank.sensors} | self.drafted
        if name in sensors and sensors[name].id == sensor.id:
            return
        converses = any(episode.messages for episode in self.episodes)
        episodes = first_few(self.episodes, TRIED_CALLS if converses else TRIED_VIEWS)
        steps = [(step, episode) for episode in episodes for step in episode.steps]
        raw, timed = [s.view.unsensed() for s, _ in steps], steps[:: len(steps) // TIMED_VIEWS + 1]
        inputs = [as_data(step.view.unsensed(), heard(e, step.turn)) for step, e in timed]
        if (time := self._time(sensor, inputs)) > MOST_MILLISECONDS:
            raise InputError(f"It takes about {time} ms a move. Stay under {MOST_MILLISECONDS} ms.")
        sensors[name] = sensor = sensor.model_copy(update={"milliseconds": time})
        episodes = [sensed_anew(episode, [*sensors.values()]) for episode in episodes]
        _require_sound(name, raw, [step.view for episode in episodes for step in episode.steps])
        self.drafted[name], self.episodes = sensor, episodes

    def _time(self, sensor: Sensor, views: Sequence[dict[str, Any]]) -> int:
        """A resumed round takes the time that was first measured, so that it goes the same way."""
        if not self.journal:
            return milliseconds(sensor, views)
        entry = self.journal.entry("milliseconds", sensor.id)
        if not (time := self.journal.recall(entry, int)):
            entry.write(time := milliseconds(sensor, views), int)
        return time


def _require_sound(name: str, raw: Sequence[View], sensed: Sequence[View]) -> None:
    failed = [view for view in sensed if name in view.faults]
    if len(failed) > FAULTS_BORNE * len(sensed):
        raise InputError(
            f"It failed at {len(failed)} of {len(sensed)} moves, first with "
            f"{failed[0].faults[name]} The text there was {failed[0].text[-1500:]!r}"
        )
    own = {fact for view in raw for move in view.moves for fact in (*view.facts, *move.facts)}
    if taken := own.intersection(fact for view in sensed for fact in view.sensed.get(name, ())):
        raise InputError(
            f"The game has facts named {', '.join(sorted(taken))}. Name yours otherwise."
        )

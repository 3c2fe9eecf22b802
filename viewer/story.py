"""A skill's story: each of its versions, when the writer wrote it, and what was measured."""

from dataclasses import dataclass

from ..skillbank.search.archive import Written
from ..traces.errors import InputError
from .history import History
from .readings import Readings, readings
from .skills import Card, card, uses_of
from .uses import Uses
from .verdicts import ExplainedRuling, explained
from .versions import Version, rounds_begun, versions_of
from .writing import writers_calls


@dataclass(frozen=True, slots=True)
class Chapter:
    """One version. `readings` goes with the card's sensors.

    `written_in` is the last round, up to its own, in which the writer wrote a skill of this name.
    """

    card: Card
    round: int
    bank: int | None
    uses: Uses | None
    readings: list[Readings | None]
    written_in: int | None


@dataclass(frozen=True, slots=True)
class Story:
    """`chapters` are oldest first. `written` has what the writer was told of it, by round."""

    chapters: list[Chapter]
    rulings: list[ExplainedRuling]
    written: dict[int, list[Written]]
    problems: list[str]


def story(history: History, name: str) -> Story:
    if not (versions := versions_of(history, name)):
        lost = f" {history.problems[0]}" if history.problems else " Choose one from the bank."
        raise InputError(f"This run has no skill {name!r}.{lost}")
    folder, rounds = history.folder, rounds_written(history, name)
    sensors = {sensor for version in versions for sensor in version.sensors}
    values = {sensor: readings(folder, sensor) for sensor in sensors}

    def chapter(version: Version) -> Chapter:
        known_in = version.round if version.bank is None else version.bank
        return Chapter(
            card(history, version.skill, known_in, version.standing, version.sensors),
            version.round,
            version.bank,
            None if version.bank is None else uses_of(history, version.bank),
            [values[sensor] for sensor in version.sensors],
            max((round for round in rounds if round <= version.round), default=None),
        )

    return Story(
        list(map(chapter, versions)),
        _rulings(history, name),
        {r.round: [each for each in r.written if each.name == name] for r in history.rounds},
        history.problems,
    )


def rounds_written(history: History, name: str) -> list[int]:
    """The rounds in which a written change to the skill first appeared."""
    firsts: dict[str, int] = {}
    for round in rounds_begun(history):
        search = history.search(round)
        for candidate in (*(trial.candidate for trial in search.trials), *search.waiting):
            if candidate.written and name in candidate.names:
                firsts.setdefault(candidate.id, round)
    return sorted(
        {round for round in firsts.values() if writers_calls(history.search(round).calls)}
    )


def _rulings(history: History, name: str) -> list[ExplainedRuling]:
    """A ruling names only the first skill of its change, and the round's search names them all."""
    confidence, found = history.folder.settings[0].confidence, []
    for report in history.rounds:
        trials = history.search(report.round).trials
        own = [trial.ruling for trial in trials if name in trial.candidate.names]
        own = own or [ruling for ruling in report.trials if ruling.skill.name == name]
        found += [explained(history, report, ruling, confidence) for ruling in own]
    return found

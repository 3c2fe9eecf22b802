"""One version of a run's bank: each skill with its history and use, and the rulings on changes."""

from dataclasses import dataclass

from ..runtime.lineage import Excerpt, Revision, revisions_of, traced
from ..skillbank.agent_skills import sensors_behind
from ..skillbank.search.archive import Written
from ..skillbank.skill import Bank, Sensor, Skill
from ..traces.errors import InputError
from ..traces.folder import validation_batch
from .history import History
from .uses import Uses, count_uses
from .verdicts import ExplainedRuling, explained
from .versions import key_of, skill_names


@dataclass(frozen=True, slots=True)
class Card:
    """`sensors` may give the skill its facts. An excerpt of another run's episode has no moves.

    The gain's interval is at `confidence`, if that is known. It was measured `elsewhere` if the
    run began with it.
    """

    key: str
    skill: Skill
    standing: str
    sensors: tuple[Sensor, ...]
    excerpts: tuple[Excerpt, ...]
    lineage: tuple[Revision, ...]
    confidence: float | None
    elsewhere: bool


@dataclass(frozen=True, slots=True)
class BankPage:
    """`written` is by round. `dropped` counts the candidates that never reached a trial.

    There are no `uses` of a mined bank, since its logs were played without it. `storied` names
    the skills that have a page. The version's own file is `lost` if it cannot be read.
    """

    skills: list[Card]
    uses: Uses | None
    rulings: list[ExplainedRuling]
    written: dict[int, tuple[Written, ...]]
    dropped: int
    about: str
    sensors: tuple[Sensor, ...]
    storied: list[str]
    lost: bool
    problems: list[str]


def bank_page(history: History, version: int) -> BankPage:
    if version > (latest := max(len(history.finished) - 1, 0)):
        raise InputError(f"There is no bank version {version}. Choose from 0 to {latest}.")
    bank = history.bank(version)
    lost, confidence = bool(history.problems), history.folder.settings[0].confidence
    reports = [report for report in history.rounds if report.round <= version]
    return BankPage(
        [card(history, s, version, s.standing, sensors_behind(s, bank)) for s in bank.skills],
        uses_of(history, version),
        [explained(history, r, ruling, confidence) for r in reports for ruling in r.trials],
        {report.round: report.written for report in reports},
        sum(len(history.search(report.round).dropped) for report in reports),
        bank.about,
        bank.sensors,
        skill_names(history),
        lost,
        history.problems,
    )


def card(
    history: History, skill: Skill, round: int, standing: str, sensors: tuple[Sensor, ...]
) -> Card:
    """The skill as that round knew it."""
    gain, brought = skill.evidence.gain, history.bank(0).skills
    elsewhere = gain is not None and any(first.evidence.gain == gain for first in brought)
    usual = None if elsewhere else history.folder.settings[0].confidence
    revisions = revisions_of(history.rounds, round, history.bank, history.search)
    revisions = revisions or [Revision(first, 0) for first in brought]  # Round 0 is under way.
    trace = traced(skill, revisions, history.cited_steps)
    measured = skill.evidence.confidence or usual, elsewhere
    return Card(key_of(skill), skill, standing, sensors, trace.excerpts, trace.lineage, *measured)


def uses_of(history: History, version: int) -> Uses | None:
    """Without a validation, a bank is first played in the next round, or else in the final test."""
    if history.folder.manifest.command == "mine":
        return None
    starts = [validation_batch(version), f"{version + 1:03}-play"]
    starts += ["test-after"] * (version == len(history.finished) - 1)
    # A task's agent may play a round both with its bank and without.
    unadvised = Bank().policy_id()
    saved = sorted(history.folder.seeds(), key=lambda name: name.endswith(unadvised))
    played = (name for start in starts for name in saved if name.startswith(start))
    return count_uses(history.folder, next(played, starts[0]))

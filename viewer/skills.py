"""One version of a run's bank: each skill with its history and use, and the gate's rulings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from ..runtime.lineage import SkillHistory, bank_at, skill_history
from ..runtime.reports import BankReport, RoundReport, Run
from ..skillbank.edits import CUTS, Kind
from ..skillbank.search.gate import Ruling, Verdict
from ..skillbank.skill import Skill
from ..traces.folder import validation_batch
from ..traces.statistics import Estimate
from .axes import figure
from .folder import Folder
from .uses import Census, census

Outcome: TypeAlias = Verdict | Literal["rolled back"]


@dataclass(frozen=True, slots=True)
class Entry:
    round: int
    kind: Kind
    skill: Skill
    verdict: Outcome
    gain: Estimate
    reason: str


@dataclass(frozen=True, slots=True)
class Shelf:
    """`dropped` counts the candidates that never reached the gate, up to this version."""

    version: int
    dossiers: list[SkillHistory]
    census: Census
    rulings: list[Entry]
    dropped: int


class _Snapshot(Run):
    """A run whose rounds are read once, however many skills ask for their lineage."""

    @cached_property
    def rounds(self) -> list[RoundReport]:
        return super().rounds


def shelf(folder: Folder, version: int) -> Shelf:
    for pattern in ("run.json", "banks/*.json", "rounds/*/*.json"):  # `Run` would follow a link.
        for path in folder.path.glob(pattern):
            folder.checked(path)
    run = _Snapshot(folder.path)
    bank, reports = bank_at(run, version), run.rounds[: version + 1]
    mined = (folder.layout.report(report.round, "bank") for report in reports)
    return Shelf(
        version,
        [skill_history(bank, skill.name, run) for skill in bank.skills],
        census(folder, validation_batch(version)),
        [_entry(report, trial) for report in reports for trial in report.trials],
        sum(len(folder.read(path, BankReport).dropped) for path in mined if path.exists()),
    )


def _entry(report: RoundReport, trial: Ruling) -> Entry:
    verdict: Outcome = trial.verdict
    reason = _reason(trial)
    if verdict == "accepted" and not report.kept:
        verdict, reason = "rolled back", f"{reason} But the agent then did worse in validation."
    return Entry(report.round, trial.kind, trial.skill, verdict, trial.gain, reason)


def _reason(trial: Ruling) -> str:
    gain, margin, cut = trial.gain, figure(trial.margin), trial.kind in CUTS
    if trial.verdict == "accepted":
        return f"It is simpler, and costs at most {margin}." if cut else "It raised the score."
    if trial.verdict == "undecided":
        if (gain.mean if gain.low is None else gain.low) > (-trial.margin if cut else 0):
            return "It looks good, but these few seeds could hide a rare large loss."
        return f"It may cost more than {margin}." if cut else "Its gain could still be luck."
    if not cut and not (gain.mean or gain.low or gain.high):
        return "It changed no score."
    most = gain.mean if gain.high is None else gain.high  # Equal differences have no interval.
    if cut and most < -trial.margin:
        return f"It costs more than the {margin} that a cut may."
    if not cut and most < trial.margin:
        return "It lowered the score." if most < 0 else f"It gains less than {margin}, at best."
    return "More episodes failed with it than without."

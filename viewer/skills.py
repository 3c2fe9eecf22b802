"""One version of a run's bank: each skill with its history and use, and the rulings on changes."""

from dataclasses import dataclass

from ..runtime.lineage import SkillHistory, bank_at, skill_histories
from ..runtime.reports import RoundReport, Run
from ..skillbank.agent_skills import sensors_behind
from ..skillbank.edits import CUTS
from ..skillbank.search.archive import BankReport, Ruling, Written
from ..skillbank.skill import Sensor
from ..traces.folder import validation_batch
from ..traces.text import number
from .folder import Folder
from .uses import Uses, count_uses

_BY_LOGS = {
    "accepted": "Held-out logs support it.",
    "rejected": "Held-out logs do not support it.",
    "undecided": "Held-out logs are too few to tell.",
}
_ON_RETIRING = {
    "accepted": "It had stopped helping.",
    "rejected": "It still helps.",
    "undecided": "It is not yet clear whether it helps.",
}


@dataclass(frozen=True, slots=True)
class ExplainedRuling:
    round: int
    ruling: Ruling
    rolled_back: bool
    reason: str


@dataclass(frozen=True, slots=True)
class BankPage:
    """`written` is by round. `dropped` counts the candidates that never reached a trial.

    There are no `uses` of a mined bank, since its logs were played without it. `sensed_by` names,
    for each skill, the `sensors` that may give it facts.
    """

    skills: list[SkillHistory]
    standings: dict[str, str]
    uses: Uses | None
    rulings: list[ExplainedRuling]
    written: dict[int, tuple[Written, ...]]
    dropped: int
    about: str
    sensors: tuple[Sensor, ...]
    sensed_by: dict[str, list[str]]


def bank_page(folder: Folder, version: int) -> BankPage:
    for pattern in ("run.json", "banks/*.json", "rounds/*/*.json"):  # `Run` would follow a link.
        for path in folder.path.glob(pattern):
            folder.checked(path)
    run = Run(folder.path)
    bank, rounds = bank_at(run, version), run.rounds
    reports = rounds[: version + 1]
    searches = (folder.layout.report(report.round, "bank") for report in reports)
    # Without a validation, a bank is first played in the next round, or else in the final test.
    batches = [validation_batch(version), f"{version + 1:03}-play"]
    batches += ["test-after"] * (version == len(rounds) - 1)
    played = next(filter(folder.seeds().__contains__, batches), batches[0])
    return BankPage(
        list(skill_histories(bank.skills, run, bank.version)),
        {skill.name: skill.standing for skill in bank.skills},
        None if folder.manifest.command == "mine" else count_uses(folder, played),
        [_explained(report, ruling) for report in reports for ruling in report.trials],
        {report.round: report.written for report in reports},
        sum(len(folder.read(path, BankReport).dropped) for path in searches if path.exists()),
        bank.about,
        bank.sensors,
        {skill.name: [s.name for s in sensors_behind(skill, bank)] for skill in bank.skills},
    )


def _explained(report: RoundReport, ruling: Ruling) -> ExplainedRuling:
    if ruling.judge == "logs":
        reason = f"{_BY_LOGS[ruling.verdict]} It was never played."
    else:
        reason = _shared_reason(ruling) if ruling.judge == "shared" else _paired_reason(ruling)
    if rolled_back := ruling.verdict == "accepted" and not report.kept:
        reason += " But the agent then did worse in validation."
    return ExplainedRuling(report.round, ruling, rolled_back, reason)


def _shared_reason(ruling: Ruling) -> str:
    if ruling.kind == "retire":
        return _ON_RETIRING[ruling.verdict]
    if ruling.verdict == "accepted":
        level = ruling.kind in CUTS and not ruling.gain.above(0)
        return "It is simpler, and showed no cost." if level else "It raised the score."
    if ruling.verdict == "undecided":
        return "More trials are needed to tell."
    return "It lowered the score." if ruling.gain.below(0) else "It did not show enough gain."


def _paired_reason(ruling: Ruling) -> str:
    gain, margin, cut = ruling.gain, number(ruling.margin), ruling.kind in CUTS
    if ruling.verdict == "accepted":
        return f"It is simpler, and costs at most {margin}." if cut else "It raised the score."
    if ruling.verdict == "undecided":
        if (gain.mean if gain.low is None else gain.low) > (-ruling.margin if cut else 0):
            return "It looks good, but these few seeds could hide a rare large loss."
        return f"It may cost more than {margin}." if cut else "Its gain could still be luck."
    if not cut and not (gain.mean or gain.low or gain.high):
        return "It changed no score."
    most = gain.mean if gain.high is None else gain.high  # Equal differences have no interval.
    if cut and most < -ruling.margin:
        return f"It costs more than the {margin} that a cut may."
    if not cut and most < ruling.margin:
        return "It lowered the score." if most < 0 else f"It gains less than {margin}, at best."
    return "More episodes failed with it than without."

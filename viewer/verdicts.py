"""Says in plain words why a judge ruled as it did. No sentence contradicts the measured gain."""

from dataclasses import dataclass, replace

from ..runtime.reports import RoundReport
from ..skillbank.edits import CUTS, Kind
from ..skillbank.search.archive import Ruling
from ..traces.statistics import Estimate
from ..traces.text import number
from .history import History

_FAILED_MORE = "More episodes failed with it than without."
_BY_LOGS = {
    "accepted": "Held-out logs support it.",
    "rejected": "Held-out logs do not support it.",
    "undecided": "Held-out logs are too few to tell.",
}
_UNMEASURED = {
    "accepted": "The logs do not contradict it.",
    "rejected": "Successes broke its checks more often than failures did.",
    "undecided": "It applies in the conversations of only one task.",
}
_ON_RETIRING = {
    "accepted": "It had stopped helping.",
    "rejected": "It still helps.",
    "undecided": "It is not yet clear whether it helps.",
}


@dataclass(frozen=True, slots=True)
class Companion:
    """A skill that was changed and measured together with the one that a ruling names."""

    name: str
    version: int
    kind: Kind


@dataclass(frozen=True, slots=True)
class ExplainedRuling:
    round: int
    ruling: Ruling
    rolled_back: bool
    reason: str
    companions: list[Companion]


def explained(
    history: History, report: RoundReport, ruling: Ruling, confidence: float | None
) -> ExplainedRuling:
    """`confidence` is the run's own, for a ruling that was stored without one."""
    _, *others = history.search(report.round).edits_of(ruling)
    companions = [Companion(edit.skill.name, edit.skill.version, edit.kind) for edit in others]
    kinds = {ruling.kind, *(each.kind for each in companions)}
    if ruling.judge == "logs":
        words = _BY_LOGS if ruling.gain.n else _UNMEASURED
        reason = f"{words[ruling.verdict]} It was never played."
    else:
        reason = (_shared_reason if ruling.judge == "shared" else _paired_reason)(ruling, kinds)
    if rolled_back := ruling.verdict == "accepted" and not report.kept:
        reason += " But the agent then did worse in validation."
    ruling = replace(ruling, confidence=ruling.confidence or confidence)
    return ExplainedRuling(report.round, ruling, rolled_back, reason, companions)


def _shared_reason(ruling: Ruling, kinds: set[Kind]) -> str:
    gain = ruling.gain
    if ruling.verdict == "rejected" and gain.mean >= 0:
        return _FAILED_MORE
    if kinds == {"retire"}:
        return _ON_RETIRING[ruling.verdict]
    if ruling.verdict == "accepted":
        is_level = kinds.issubset(CUTS) and not gain.above(0)
        return "It is simpler, and showed no clear cost." if is_level else "It raised the score."
    if ruling.verdict == "undecided":
        return _unclear(gain) if gain.n else "It applied in no case that was tried."
    return "It lowered the score." if _most(gain) < 0 else "It scored lower than the bank did."


def _paired_reason(ruling: Ruling, kinds: set[Kind]) -> str:
    gain, margin, cut = ruling.gain, number(ruling.margin), kinds.issubset(CUTS)
    if ruling.verdict == "accepted":
        return f"It is simpler, and costs at most {margin}." if cut else "It raised the score."
    if ruling.verdict == "undecided":
        if (gain.mean if gain.low is None else gain.low) > (-ruling.margin if cut else 0):
            seems = f"It seems to cost less than {margin}" if cut else "It looks good"
            return f"{seems}, but these few seeds could hide a rare large loss."
        return f"It may cost more than {margin}." if cut else _unclear(gain)
    if not cut and not (gain.mean or gain.low or gain.high):
        return "It changed no score."
    if cut and _most(gain) < -ruling.margin:
        return f"It costs more than {margin}, the most that a simpler bank may."
    if not cut and _most(gain) < 0:
        return "It lowered the score."
    if not cut and _most(gain) < ruling.margin:
        did = "It scored lower, and gains" if gain.mean < 0 else "It gains"
        return f"{did} less than {margin} at best."
    return _FAILED_MORE


def _unclear(gain: Estimate) -> str:
    if not gain.mean:
        return "It scored the same on average, and more play is needed to tell."
    return f"It scored {'higher' if gain.mean > 0 else 'lower'}, but that could be luck."


def _most(gain: Estimate) -> float:
    """Equal differences have no interval."""
    return gain.mean if gain.high is None else gain.high

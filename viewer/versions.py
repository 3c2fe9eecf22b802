"""Every version of a skill that a run has known, whether or not a bank kept it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..skillbank.agent_skills import sensors_behind
from ..skillbank.edits import Candidate
from ..skillbank.skill import Bank, Evidence, Sensor, Skill
from ..traces.seeds import derive
from .history import History


@dataclass(frozen=True, slots=True)
class Version:
    """`round` is the first that had it, and `bank` the last version of the bank that did.

    `skill` has the latest measurements. A version that no bank kept has those of its own trial.
    """

    key: str
    skill: Skill
    sensors: tuple[Sensor, ...]
    round: int
    bank: int | None
    standing: str = ""


def key_of(skill: Skill) -> str:
    """The same for as long as the skill says and promises the same."""
    return f"{derive(skill.version, Bank(skills=(skill,)).wording()):08x}"


def rounds_begun(history: History) -> range:
    """The round under way may have saved its bank already."""
    return range(len(history.finished) + 1)


def skill_names(history: History) -> list[str]:
    return list(dict.fromkeys(skill.name for skill in known_skills(history)))


def known_skills(history: History) -> Iterator[Skill]:
    """The skills of every bank and every candidate, with repeats."""
    for round in rounds_begun(history):
        search = history.search(round)
        candidates = [*(trial.candidate for trial in search.trials), *search.waiting]
        for bank in (history.bank(round), *(candidate.bank for candidate in candidates)):
            yield from bank.skills


def versions_of(history: History, name: str) -> list[Version]:
    """Oldest first."""
    found: dict[str, Version] = {}
    for version, is_news in _sightings(history, name):
        if (known := found.setdefault(version.key, version)) is not version and is_news:
            is_kept = known.bank is not None and version.bank is None
            found[version.key] = known if is_kept else replace(version, round=known.round)
    return [replace(each, standing=_standing(history, each.skill)) for each in found.values()]


def _sightings(history: History, name: str) -> Iterator[tuple[Version, bool]]:
    """Each with whether it brings a measurement, which a bystander to a change does not."""

    def seen(skill: Skill, bank: Bank, round: int, kept: int | None = None) -> Version:
        return Version(key_of(skill), skill, sensors_behind(skill, bank), round, kept)

    for round in rounds_begun(history):
        search, bank = history.search(round), history.bank(round)
        tried = [(t.candidate, t.gain if t.gain.n else None, t.confidence) for t in search.trials]
        for candidate, gain, confidence in [*tried, *((c, None, None) for c in search.waiting)]:
            rewritten = _rewritten(candidate)
            for skill in (skill for skill in candidate.bank.skills if skill.name == name):
                if name in rewritten:  # Any gain that it carries is its parent's.
                    own = Evidence(gain=gain, confidence=confidence, shared_by=len(rewritten))
                    own = own.model_copy(update={"segments": skill.evidence.segments})
                    skill = skill.model_copy(update={"evidence": own})
                yield seen(skill, candidate.bank, round), name in rewritten and gain is not None
        yield from ((seen(s, bank, round, round), True) for s in bank.skills if s.name == name)


def _rewritten(candidate: Candidate) -> set[str]:
    return {edit.skill.name for edit in candidate.edits if edit.kind not in ("retire", "reorder")}


def plays_alike(one: Skill, other: Skill) -> bool:
    """Whether they are one version, apart from a contract that was learned later."""
    if one.label != other.label:
        return False
    return Bank(skills=(one,)).policy_id() == Bank(skills=(other,)).policy_id()


def _standing(history: History, skill: Skill) -> str:
    final, last = history.bank(history.standing()), len(history.finished)
    for now in (now for now in final.skills if plays_alike(now, skill)):
        return now.standing
    waiting = (*history.search(last - 1).waiting, *history.search(last).waiting)
    pending = [edit.skill for each in waiting for edit in each.edits if edit.kind != "retire"]
    if any(plays_alike(each, skill) for each in (*pending, *history.bank(last).skills)):
        return "on trial"
    standing = "not accepted"
    for report in history.rounds:
        accepted = (t for t in history.search(report.round).trials if t.verdict == "accepted")
        banks = [history.bank(report.round), *(trial.candidate.bank for trial in accepted)]
        if any(plays_alike(each, skill) for bank in banks for each in bank.skills):
            if report.kept:
                return "replaced" if any(s.name == skill.name for s in final.skills) else "retired"
            standing = "rolled back"
    return standing

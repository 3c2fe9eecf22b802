"""Learns what a skill brings about from some episodes, and verifies it on the others."""

from collections.abc import Sequence
from statistics import fmean

from .conditions import TRENDS, Change
from .segments import Stretch
from .skill import Skill

MIN_INSTANCES = 5
LEARN_RATE, VERIFY_RATE = 0.8, 0.7
MIN_LIFT = 0.1
MAX_EFFECTS = 3
MAX_CITATIONS = 5


def with_contract(skill: Skill, stretches: Sequence[Stretch]) -> Skill:
    """The skill with its effects learned afresh, or unchanged if there are too few instances.

    An effect must hold more often when the skill is followed than when it is not, so that what
    would have happened anyway is never credited to it.
    """
    own = [stretch for stretch in stretches if stretch.skill == skill.name]
    strayed = [stretch for stretch in own if not stretch.followed]
    learning = [s for s in own if s.followed and s.citation.seed % 2 == 0]
    held_out = [s for s in own if s.followed and s.citation.seed % 2 == 1]
    if min(len(strayed), len(learning), len(held_out)) < MIN_INSTANCES:
        return skill

    effects = [e for e in _effects(learning, strayed) if _rate(e, held_out) >= VERIFY_RATE]
    skill = skill.model_copy(update={"ensures": tuple(effects)})
    passes = [s for s in held_out if skill.delivered(s.before, s.after)]
    evidence = skill.evidence.model_copy(
        update={
            "pass_rate": len(passes) / len(held_out) if effects else None,
            "verified_on": len(held_out) if effects else 0,
            "segments": tuple(s.citation for s in (passes or held_out)[:MAX_CITATIONS]),
        }
    )
    return skill.model_copy(update={"evidence": evidence})


def _effects(followed: Sequence[Stretch], strayed: Sequence[Stretch]) -> list[Change]:
    """The reliable changes that best tell following from straying, one for each fact."""
    facts = dict.fromkeys(fact for stretch in followed for fact in stretch.before)
    lifts = {
        change: rate - _rate(change, strayed)
        for change in (Change(fact, trend) for fact in facts for trend in TRENDS)
        if (rate := _rate(change, followed)) >= LEARN_RATE
    }
    best: dict[str, Change] = {}
    for change in sorted(lifts, key=lambda change: -lifts[change]):
        if lifts[change] >= MIN_LIFT:
            best.setdefault(change.fact, change)
    return list(best.values())[:MAX_EFFECTS]


def _rate(change: Change, stretches: Sequence[Stretch]) -> float:
    return fmean(change.holds(stretch.before, stretch.after) for stretch in stretches)

"""Learns what a skill brings about from some episodes, and verifies it on the others.

An effect must hold more often when the skill is followed than it would have anyway, so a skill is
never credited with what was already true.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self, TypeAlias

from .conditions import TRENDS, Change, Comparison, Effect, effect_holds
from .segments import Stretch
from .skill import Skill

Contract: TypeAlias = tuple[Effect, ...]

MIN_INSTANCES = 5
LEARN_RATE, VERIFY_RATE, KEEP_RATE = 0.8, 0.7, 0.6
MIN_LIFT = 0.1
MAX_EFFECTS = 3
MAX_CITATIONS = 5


@dataclass(frozen=True, slots=True)
class Instances:
    """A skill's stretches, split by episode, and those where it applied but was not followed."""

    skill: Skill
    learning: list[Stretch]
    held_out: list[Stretch]
    strayed: list[Stretch]

    @classmethod
    def of(cls, skill: Skill, stretches: Sequence[Stretch]) -> Self:
        halves: tuple[list[Stretch], list[Stretch]] = [], []
        strayed = []
        for stretch in stretches:
            if stretch.skill == skill.name and stretch.followed:
                halves[stretch.citation.seed % 2].append(stretch)
            elif not stretch.followed and skill.applies(stretch.before):
                strayed.append(stretch)
        return cls(skill, *halves, strayed)

    def candidates(self) -> list[Contract]:
        """Contracts to choose among, the fullest first. None for a skill that has a good one."""
        if self.skill.ensures or min(len(self.learning), len(self.strayed)) < MIN_INSTANCES:
            return []
        facts = dict.fromkeys(fact for s in self.learning for fact in s.steps[0].view.facts)
        lifts = {
            change: rate - _rate(change, self.strayed)
            for change in (Change(fact, trend) for fact in facts for trend in TRENDS)
            if (rate := _rate(change, self.learning)) >= LEARN_RATE
        }
        best: dict[str, Change] = {}
        for change in sorted(lifts, key=lambda change: -lifts[change]):
            if lifts[change] >= MIN_LIFT:
                best.setdefault(change.fact, change)
        effects = tuple(best.values())[:MAX_EFFECTS]
        return list(dict.fromkeys([effects, *((effect,) for effect in effects)])) if effects else []

    def verified(self, contract: Contract) -> Skill:
        """The skill with those of the effects that held-out episodes bear out, and its pass rate.

        With too few instances to tell, it is unchanged. A person's contract is only measured.
        """
        skill, held_out = self.skill, self.held_out
        if len(held_out) < MIN_INSTANCES:
            return skill
        if skill.origin != "person" or not skill.ensures:
            bar = VERIFY_RATE if skill.evidence.pass_rate is None else KEEP_RATE
            earned = (e for e in contract if _rate(e, held_out) >= max(bar, self._anyway(e)))
            skill = skill.model_copy(update={"ensures": tuple(earned)})
        passes = [s for s in held_out if skill.delivered(s.before, s.after)]
        measured = {
            "pass_rate": len(passes) / len(held_out) if skill.ensures else None,
            "verified_on": len(held_out) if skill.ensures else 0,
            "segments": tuple(s.citation for s in (passes or held_out)[:MAX_CITATIONS]),
        }
        return skill.model_copy(update={"evidence": skill.evidence.model_copy(update=measured)})

    def _anyway(self, effect: Effect) -> float:
        """The rate that an effect must reach to be the skill's doing."""
        rates = [_rate(effect, self.strayed)] if len(self.strayed) >= MIN_INSTANCES else []
        if isinstance(effect, Comparison):
            rates.append(fmean(effect.holds(stretch.before) for stretch in self.held_out))
        return max(rates, default=0) + MIN_LIFT / 2


def with_contract(skill: Skill, stretches: Sequence[Stretch]) -> Skill:
    """The skill with its contract verified, after taking the top candidate if it had none."""
    instances = Instances.of(skill, stretches)
    return instances.verified(next(iter(instances.candidates()), skill.ensures))


def _rate(effect: Effect, stretches: Sequence[Stretch]) -> float:
    return fmean(effect_holds(effect, stretch.before, stretch.after) for stretch in stretches)

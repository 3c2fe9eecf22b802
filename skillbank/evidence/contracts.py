"""Learns what a skill brings about from some episodes, and verifies it on the others.

An effect must be likelier when the plan is followed than when it is not, so a skill is never
credited with what was true already or would have happened anyway.
"""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import StatisticsError, correlation, fmean
from typing import Self, TypeAlias

from ...traces.records import Facts
from ...traces.seeds import is_held_out
from ..conditions import TRENDS, Change, Effect, effect_holds
from ..guard import fitting
from ..skill import Bank, Skill
from .segments import Decoded

Contract: TypeAlias = tuple[Effect, ...]

MIN_INSTANCES = 5
RELIABLE, LIKELY, KEEP_RATE = 0.8, 0.6, 0.5
MIN_LIFT = 0.05
MAX_EFFECTS = 3
BREVITY = 0.05
MAX_CITATIONS = 5


@dataclass(frozen=True, slots=True)
class Sample:
    """A skill in some episodes: its segments, and the two ends of each chance to follow it.

    A segment ends where the state says so, which would pass for an effect. A chance has a fixed
    length: one move, or a plan of several steps.
    """

    segments: list[Decoded]
    followed: list[tuple[Facts, Facts]]
    strayed: list[tuple[Facts, Facts]]

    @classmethod
    def of(cls, bank: Bank, skill: Skill, segments: Sequence[Decoded]) -> Self:
        """Collect the skill's segments and chances in one episode."""
        chances = list(_chances(bank, skill, segments))
        return cls(
            [s for s in segments if s.skill == skill.name and s.followed],
            [ends for followed, ends in chances if followed],
            [ends for followed, ends in chances if not followed],
        )

    @classmethod
    def joined(cls, samples: Sequence[Self]) -> Self:
        return cls(
            [segment for sample in samples for segment in sample.segments],
            [ends for sample in samples for ends in sample.followed],
            [ends for sample in samples for ends in sample.strayed],
        )

    @property
    def fewest(self) -> int:
        """The smallest of the three counts. A contract's merit needs enough of each."""
        return min(len(self.segments), len(self.followed), len(self.strayed))

    def rate(self, effect: Effect) -> float:
        return fmean(effect_holds(effect, s.before, s.after) for s in self.segments)

    def lift(self, effect: Effect) -> float:
        """How much following the plan raises the effect's chance, less two standard errors."""
        sides = self.followed, self.strayed
        if min(map(len, sides)) < MIN_INSTANCES:
            return 0.0
        ours, theirs = (fmean(effect_holds(effect, *ends) for ends in side) for side in sides)
        variance = ours * (1 - ours) / len(sides[0]) + theirs * (1 - theirs) / len(sides[1])
        return ours - theirs - 2 * math.sqrt(variance)

    def likely(self) -> dict[Change, float]:
        """The rate of every change that is at least likely."""
        facts = dict.fromkeys(fact for s in self.segments for fact in s.steps[0].view.facts)
        changes = (Change(fact, trend) for fact in facts for trend in TRENDS)
        return {change: rate for change in changes if (rate := self.rate(change)) >= LIKELY}

    def merit(self, contract: Contract) -> float:
        """Its pass rate, precision, recall and link to reward, less a little for each effect.

        Precision counts double, from 0 for a contract that holds as often when the plan is not
        followed. Otherwise one that always holds would be the best.
        """

        def holds(before: Facts, after: Facts) -> bool:
            return all(effect_holds(effect, before, after) for effect in contract)

        passes = [holds(s.before, s.after) for s in self.segments]
        recall, chance = (
            fmean([holds(*e) for e in side] or [0]) for side in (self.followed, self.strayed)
        )
        precision = (recall - chance) / (recall + chance or 1)
        try:
            link = correlation(passes, [s.value for s in self.segments])
        except StatisticsError:
            link = 0.0
        return (fmean(passes) + recall + link) / 4 + 2 * precision - BREVITY * len(contract)


@dataclass(frozen=True, slots=True)
class Instances:
    """What play shows of a skill, in two halves that share no episode.

    `by_seed` has the sample of each episode, from which other halves can be drawn.
    """

    skill: Skill
    learning: Sample
    held_out: Sample
    by_seed: Sequence[tuple[int, Sample]]

    @classmethod
    def of(cls, bank: Bank, skill: Skill, segments: Sequence[Decoded]) -> Self:
        episodes = groupby(segments, lambda s: (s.batch, s.seed))
        samples = [(seed, Sample.of(bank, skill, list(own))) for (_, seed), own in episodes]
        learning, held_out = (
            Sample.joined([sample for seed, sample in samples if is_held_out(seed, 2) is side])
            for side in (False, True)
        )
        return cls(skill, learning, held_out, samples)

    def split(self, learning: Container[int], held_out: Container[int]) -> Self:
        """Make new halves from just the episodes of these seeds."""
        first, second = (
            Sample.joined([sample for seed, sample in self.by_seed if seed in half])
            for half in (learning, held_out)
        )
        return replace(self, learning=first, held_out=second)

    def candidates(self) -> list[Contract]:
        """Contracts to choose among, the fullest first. None for a skill that has one."""
        sample = self.learning
        if self.skill.ensures or len(sample.segments) < MIN_INSTANCES:
            return []
        rates = sample.likely()
        lifts = {change: sample.lift(change) for change in rates}
        caused = sorted((c for c in lifts if lifts[c] >= MIN_LIFT), key=lambda c: -lifts[c])
        best: dict[str, Change] = {}
        # In a game of chance even a good skill may have no reliable effect, only a likely one.
        for change in [c for c in caused if rates[c] >= RELIABLE] or caused[:1]:
            best.setdefault(change.fact, change)
        effects = tuple(best.values())[:MAX_EFFECTS]
        return list(dict.fromkeys([effects, *((effect,) for effect in effects)])) if effects else []

    def plausible(self) -> list[Contract]:
        """Contracts good and bad that usually held, if there are enough instances to judge them."""
        if min(self.learning.fewest, self.held_out.fewest) < MIN_INSTANCES:
            return []
        unpromised = replace(self, skill=self.skill.model_copy(update={"ensures": ()}))
        singles = ((change,) for change in self.learning.likely())
        return list(dict.fromkeys([*unpromised.candidates(), *singles]))

    def verified(self, contract: Contract) -> Skill:
        """The skill with those of the effects that held-out episodes bear out, and its pass rate.

        With too few instances to tell, it is unchanged. A person's contract is only measured.
        """
        skill, held_out = self.skill, self.held_out.segments
        if len(held_out) < MIN_INSTANCES:
            return skill
        if skill.origin != "person" or not skill.ensures:
            skill = skill.model_copy(update={"ensures": tuple(filter(self._earned, contract))})
        passes = [s for s in held_out if skill.delivered(s.before, s.after)]
        measured = {
            "pass_rate": len(passes) / len(held_out) if skill.ensures else None,
            "verified_on": len(held_out) if skill.ensures else 0,
            "segments": tuple(s.citation for s in (passes or held_out)[:MAX_CITATIONS]),
        }
        if skill.origin == "model" and skill.evidence.segments and not skill.ensures:
            del measured["segments"]  # They may be those that its writer drew it from.
        return skill.model_copy(update={"evidence": skill.evidence.model_copy(update=measured)})

    def _earned(self, effect: Effect) -> bool:
        """An effect that has been verified before need only go on holding."""
        sample = self.held_out
        if self.skill.evidence.pass_rate is not None:
            return sample.rate(effect) >= KEEP_RATE
        return sample.rate(effect) >= LIKELY and sample.lift(effect) > 0


def _chances(
    bank: Bank, skill: Skill, episode: Sequence[Decoded]
) -> Iterator[tuple[bool, tuple[Facts, Facts]]]:
    length = 1 if len(skill.plan) == 1 else skill.length
    steps = [step for segment in episode for step in segment.steps]
    known = [*(step.view.known for step in steps), episode[-1].after]
    for start in range(len(steps) - length + 1):
        if bank.guide(steps[start]) is skill:
            followed = all(
                step.choice.move in fitting(skill.step_at(made).rules, step.view)
                for made, step in enumerate(steps[start : start + length])
            )
            yield followed, (known[start], known[start + length])

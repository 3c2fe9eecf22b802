"""Tunes all of a bank's weights at once, on whole episodes, by an evolution strategy.

Each seed is played twice: with the weights nudged at random, and nudged the opposite way. A weight
then moves as far as its nudges went with the better score, in standard errors, pooled over the
seeds on which its skill was used. So no single move has to decide a game. Two thirds of the way
through, the weights that matter least are dropped. The gate judges the result on other seeds.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import ClassVar, Self

import numpy as np

from ...traces.records import View
from .. import edits
from ..evidence.credit import Floats
from ..evidence.downsampling import first_few
from ..naming import reworded
from ..search.interfaces import Evidence, Follower, Phase, Proposal, Proposer, flat
from ..search.policy import TUNING_STEPS, Mining
from ..sensing import sensed_anew
from ..skill import Bank, Skill
from ..weights import MAX_WEIGHTS, Term, Weights
from .terms import fresh, spreads, terms_for

GENERATIONS, SPARSE_FROM = 12, 8
FEWEST_PAIRS, PAIRS_PER_TERM = 6, 10
"""The least that a generation plays, and the most at an effort of 1."""
STRIDE, SHRINK = 0.35, 0.08
"""In nudges: a weight's move for each standard error, and a new term's pull towards zero."""
OWN_SHARE, USUAL_SHARE = 0.3, 0.25
"""A nudge is these shares of the weight's own size and of the usual size in its step."""
MOST_WEIGHTS, MOST_ADDED = 5, 2
MOST_FRESH_STARTS, MOST_VIEWS = 2, 600


@dataclass(frozen=True, slots=True)
class Tuning(Proposer):
    """Tunes the archive's runner-up, or else the bank, if that has not been tuned as it stands.

    With `fresh_starts`, a bank that has no weights is challenged, from round 2, by one that has
    nothing else. That has a skill for each value of the fact `per`. `announce` is called when
    a tuning begins.
    """

    follower: Follower
    settings: Mining
    fresh_starts: bool = False
    per: str | None = None
    announce: Callable[[], None] = lambda: None
    phase: ClassVar[Phase] = "tune"

    async def propose(self, evidence: Evidence) -> Proposal:
        bank, episodes = evidence.bank, flat(evidence.current)
        views = [step.view for episode in episodes for step in episode.steps]
        if not views or not (parent := self._parent(evidence, views)):
            return Proposal()
        if not {*parent.sensors} <= {*bank.sensors}:
            anew = (sensed_anew(e, parent.sensors) for e in first_few(episodes, MOST_VIEWS))
            views = [step.view for episode in anew for step in episode.steps]
        length = fmean(len(episode.steps) for episode in episodes)
        tuned = await self._tuned(parent, views, length, evidence)
        candidate = tuned and edits.between(bank, tuned)
        candidates = [replace(candidate, tuned=True)] if candidate else []
        return Proposal(candidates, parents=[parent.policy_id()])

    def _parent(self, evidence: Evidence, views: Sequence[View]) -> Bank | None:
        bank, archive = evidence.bank, evidence.archive
        tuned = archive.parents
        if runner_up := archive.runner_up():
            return runner_up
        if bank.has_weights:
            return None if bank.policy_id() in tuned else bank
        # Weights alone would only take the place of what a model wrote, and lose to it.
        is_written = any(skill.origin == "model" and skill.plan[0].rules for skill in bank.skills)
        may_start = self.fresh_starts and evidence.round > 1 and not archive.now.parents
        may_start = may_start and not is_written
        return (
            fresh(bank, views, self.per) if may_start and len(tuned) < MOST_FRESH_STARTS else None
        )

    async def _tuned(
        self, bank: Bank, views: Sequence[View], length: float, evidence: Evidence
    ) -> Bank | None:
        """None if the budget does not cover enough episodes to tell anything."""
        rng, seeds = np.random.default_rng(evidence.seeds("screen")[0]), evidence.seeds("screen")
        owners = [bank.in_charge(view) for view in views]
        dials = [
            _Dials.of(skill, place, [v for v, o in zip(views, owners, strict=True) if o is skill])
            for skill in bank.skills
            for place, step in enumerate(skill.plan)
            if step.prefer
        ]
        steps = self.settings.steps(TUNING_STEPS, self.follower.step_cost + bank.sensing_cost)
        most = (
            PAIRS_PER_TERM * self.settings.effort * sum(d.nudges.astype(bool).sum() for d in dials)
        )
        if not most or steps < GENERATIONS * FEWEST_PAIRS * length:
            return None
        self.announce()
        for generation in range(GENERATIONS):
            dials = [each.sparse() for each in dials] if generation == SPARSE_FROM else dials
            count = int(
                max(min(steps / (GENERATIONS - generation) / 2 / length, most), FEWEST_PAIRS)
            )
            noise = [rng.standard_normal((count, len(each.terms))) for each in dials]
            plays = [
                (
                    _with(
                        bank, [d.moved(sign * n[pair]) for d, n in zip(dials, noise, strict=True)]
                    ),
                    seed,
                )
                for pair, seed in enumerate(seeds[:count])
                for sign in (1, -1)
            ]
            results, seeds = await self.follower.play(plays), seeds[count:]
            steps -= (spent := sum(result.decisions for result in results))
            length = max(spent / len(results), 1)
            worst = min((r.score for r in results if r.score is not None), default=0)
            scores = np.array([worst if r.score is None else r.score for r in results])
            # The root keeps one lucky episode from outweighing all the others.
            gaps = np.sign(gaps := scores[::2] - scores[1::2]) * np.sqrt(abs(gaps))
            for index, each in enumerate(dials):
                used = np.array([each.skill.name in r.skills for r in results]).reshape(-1, 2)
                dials[index] = each.updated(gaps * used.any(axis=1), noise[index])
            if steps < FEWEST_PAIRS * length:
                break
        return _with(bank, [each.sparse().rounded() for each in dials], reword=True)


@dataclass(frozen=True, slots=True)
class _Dials:
    """One plan step's weights. `reach` turns a weight into how much it usually sways a choice."""

    skill: Skill
    place: int
    terms: list[Term]
    weights: Floats
    nudges: Floats
    reach: Floats

    @classmethod
    def of(cls, skill: Skill, place: int, views: Sequence[View]) -> Self:
        step = skill.plan[place]
        given = dict(step.prefer.terms)
        more = [term for term in terms_for(views) if skill.mined or not term.when]
        terms = [*dict.fromkeys([*given, *more])][:MAX_WEIGHTS]
        weights = np.array([given.get(term, 0.0) for term in terms])
        spread, share = spreads(terms, step, views)
        sizes = abs(weights) * spread
        usual = USUAL_SHARE * float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
        nudges = np.where(spread > 0, (OWN_SHARE * sizes + usual) / np.maximum(spread, 1e-12), 0)
        return cls(skill, place, terms, weights, nudges, spread * np.sqrt(share))

    @property
    def is_new(self) -> np.ndarray:
        given = {term for term, weight in self.skill.plan[self.place].prefer if weight}
        return np.array([term not in given for term in self.terms])

    def moved(self, noise: Floats) -> Self:
        return replace(self, weights=self.weights + self.nudges * noise)

    def updated(self, gaps: Floats, noise: Floats) -> Self:
        if not gaps.any():
            return self
        weights = self.moved(STRIDE * (gaps @ noise) / np.linalg.norm(gaps)).weights
        pull = np.minimum(abs(weights), SHRINK * self.nudges * self.is_new)
        return replace(self, weights=weights - np.sign(weights) * pull)

    def sparse(self) -> Self:
        """A person's or a model's terms all stay. A new term must have moved by a whole nudge."""
        is_new, stays = self.is_new, ~self.is_new & (not self.skill.mined)
        order = np.argsort(-abs(self.weights) * self.reach, kind="stable")
        earned = ~stays & (~is_new | (abs(self.weights) > self.nudges))
        room = MOST_WEIGHTS if self.skill.mined else MOST_ADDED
        kept = sorted({*np.flatnonzero(stays), *order[earned[order]][:room]} or {order[0]})
        arrays = (array[kept] for array in (self.weights, self.nudges, self.reach))
        return type(self)(self.skill, self.place, [self.terms[n] for n in kept], *arrays)

    def rounded(self) -> Self:
        """To two digits. Only the ratios count, so a mined step's largest weight is made 10."""
        scale = 10 / (abs(self.weights).max() or 1) if self.skill.mined else 1
        return replace(self, weights=np.array([float(f"{w:.2g}") for w in scale * self.weights]))


def _with(bank: Bank, dials: Sequence[_Dials], *, reword: bool = False) -> Bank:
    skills = {skill.name: skill for skill in bank.skills}
    for each in dials:
        skill, pairs = skills[each.skill.name], zip(each.terms, each.weights.tolist(), strict=True)
        plan = list(skill.plan)
        weights = Weights(tuple((term, weight) for term, weight in pairs if weight))
        plan[each.place] = plan[each.place].model_copy(update={"prefer": weights})
        skill = skill.model_copy(update={"plan": tuple(plan)})
        skills[skill.name] = reworded(skill) if reword and skill.mined else skill
    return bank.with_skills(skills.values())

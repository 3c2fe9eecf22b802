"""Judges changes on logged episodes, when there is no way to play them.

A change must be convincing in the half of the episodes that proposed it, and must hold again in the
half that was held out. That keeps out noise, but it measures no score, so it proves no skill.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...traces.records import Episode, Step
from ...traces.seeds import is_held_out
from ...traces.statistics import estimate
from ..conditions import tests_in
from ..edits import Candidate
from ..evidence.credit import Experience, Floats, z_scores
from ..guard import fitting
from ..propose import mining
from ..skill import Bank
from .archive import Trial, Verdict
from .interfaces import Evidence, Judge, Judgement, Proposal, Proposer, Screened

CONVINCING, CONFIRMING = 3.0, 2.0
"""The standard errors that a change needs where it was proposed, and where it is checked."""
_DISCOUNTED = 1
"""The column of `Experience.advantages` that is less noisy than the return to the end."""


class FromHalfTheLogs(Proposer):
    """Mines the episodes that the judge does not hold out."""

    async def propose(self, evidence: Evidence) -> Proposal:
        experience = Experience.of(_half(evidence, held_out=False))
        found = mining.propose(evidence.bank, experience, evidence.limit)
        return Proposal([candidate for candidate in found if not candidate.shrinks])


@dataclass(frozen=True, slots=True)
class HeldOutLogs(Judge):
    """`tested` has the spans of test seeds among the logs, which each skill then records."""

    tested: tuple[tuple[int, int], ...] = ()

    async def screen(self, candidates: Sequence[Candidate], evidence: Evidence) -> list[Screened]:
        """Keep the best-supported candidate that also beats the plan that it would displace.

        A loose threshold fits more of the logged moves than an extreme, and so has more support.
        Among convincing candidates on the same facts, the largest estimated gain therefore wins.
        """
        experience = Experience.of(_half(evidence, held_out=False))
        convincing = [each for each in candidates if each.support >= CONVINCING]
        gains = {each.id: _gains(evidence.bank, each.bank, experience) for each in convincing}
        if not (better := [each for each in convincing if _z_score(gains[each.id]) >= CONFIRMING]):
            return []
        facts = _facts(max(better, key=lambda each: each.support))
        rivals = (each for each in better if _facts(each) == facts)
        return [Screened(max(rivals, key=lambda each: gains[each.id][:, _DISCOUNTED].sum()))]

    async def rule(self, candidates: Sequence[Candidate], evidence: Evidence) -> Judgement:
        [candidate], bank = candidates, evidence.bank
        if not (experience := Experience.of(_half(evidence, held_out=True))).steps:
            return Judgement(bank, ())
        gains = _gains(bank, candidate.bank, experience)
        verdict: Verdict = "accepted" if _z_score(gains) >= CONFIRMING else "rejected"
        by_episode = np.add.reduceat(gains[:, 0], np.flatnonzero(experience.clock == 0))
        gain = estimate(by_episode.tolist())
        trial = Trial(candidate, bank.policy_id(), verdict, gain, 0, (), "logs", 0.95)
        skills = (candidate.bank if verdict == "accepted" else bank).skills
        marked = (skill.model_copy(update={"mined_on_test": self.tested}) for skill in skills)
        return Judgement(bank.with_skills(marked), [trial])


def _half(evidence: Evidence, *, held_out: bool) -> list[Episode]:
    """Episodes with one seed share their luck, so they stay together."""
    seeds = sorted({episode.seed for episode in evidence.episodes})
    half = {seed for rank, seed in enumerate(seeds) if is_held_out(rank, 2) is held_out}
    return [episode for episode in evidence.episodes if episode.seed in half]


def _facts(candidate: Candidate) -> tuple[frozenset[str], ...]:
    """The facts that the skill's trigger tests, and those that each step of its plan tests."""
    skill = candidate.edits[0].skill
    parts = (skill.requires, *(step.move for step in skill.plan))
    return tuple(frozenset(test.fact for test in tests_in(part)) for part in parts)


def _gains(old: Bank, new: Bank, experience: Experience) -> Floats:
    """By step, the move's credit times how much more often the new bank would make that move."""
    shift = np.array([_chance(new, step) - _chance(old, step) for step in experience.steps])
    gains: Floats = shift[:, None] * (experience.advantages - experience.advantages.mean(axis=0))
    return gains


def _z_score(gains: Floats) -> float:
    return float(z_scores(gains[:, None], np.ones((len(gains), 1)))[0, 0])


def _chance(bank: Bank, step: Step) -> float:
    """The chance that the follower would have made this step's move."""
    skill = bank.in_charge(step.view)
    kept = fitting(skill.plan[0].rules if skill else (), step.view)
    return (step.choice.move in kept) / len(kept)

"""Discovers skills with a variational autoencoder. It only proposes: the gate decides.

A segment is a few steps of one episode: the conditions that its moves fit beyond chance, its
opening state and its advantage. Segments are encoded and clustered, and each cluster that did well
is decoded into a plan. The traces rank those plans, but every new condition is the decoder's.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans, vq

from .. import edits
from ..conditions import Either, Extreme, MoveCondition, MoveTest, tests_in
from ..edits import Candidate
from ..evidence.credit import Experience, Floats, z_scores
from ..evidence.vocabulary import chosen_and_chance, holding, move_conditions, state_conditions
from ..naming import Conditions
from ..skill import Bank
from .autoencoder import Autoencoder

LENGTHS = (1, 3)
"""Steps in a segment. Single steps show a rule most sharply, and longer ones show an order."""
MIN_SEGMENTS = 50
CLUSTERINGS = ((0.25, 1), (0.25, 2), (0.25, 6), (0.02, 1), (0.02, 2))
"""The share of segments to cluster, best first, and into how many. Rare feats need a small one."""

MOVE_WEIGHT, STATE_WEIGHT, ADVANTAGE_WEIGHT = 15.0, 15.0, 5.0
"""What each part of a segment counts for in the loss, however many columns it has."""

DECODED_CONDITIONS, MAX_CONDITIONS = 3, 6
EXTREME_BONUS = 1.3
"""`is lowest` ranks the moves in every state, and a threshold only in some."""
FAINT_SHARE = 0.15
"""A condition is noise below this share of the lift of the strongest."""
CLEAR_LIFT = 0.7
"""The lift, in standard deviations, that earns a position a plan step of its own."""
DISTINCTIVE = 0.3
"""How much likelier than usual a state test must be in a cluster to become its precondition."""


@dataclass(frozen=True, slots=True)
class _Prototype:
    """A decoded cluster, less the average segment: by position and condition, and by state test."""

    lifts: Floats
    opening: Floats


def propose(
    bank: Bank, experience: Experience, limit: int, *, seed: int, tried: Container[str] = ()
) -> list[Candidate]:
    """The best-supported decoded plans, leaving out banks whose policy was `tried`."""
    if len(experience.steps) < MIN_SEGMENTS:
        return []
    play = _Play(bank, experience)
    found = [
        candidate
        for length in LENGTHS
        for prototype in _prototypes(play, length, seed)
        for candidate in (*_new_skills(bank, play, prototype), *_new_plans(bank, play, prototype))
        if candidate.support > 0
    ]
    distinct: dict[str, Candidate] = {}
    for candidate in sorted(found, key=lambda candidate: -candidate.support):
        distinct.setdefault(candidate.bank.policy_id(), candidate)
    return [candidate for policy_id, candidate in distinct.items() if policy_id not in tried][
        :limit
    ]


class _Play:
    """Experience as arrays, with a row for each step."""

    def __init__(self, bank: Bank, experience: Experience) -> None:
        views, states = [step.view for step in experience.steps], experience.states
        seen = move_conditions((move.facts for view in views for move in view.moves), states)
        planned = (c for skill in bank.skills for step in skill.plan for c in step.move)
        conditions = [c for c in dict.fromkeys([*seen, *planned]) if not isinstance(c, Either)]
        chosen, chance = chosen_and_chance(
            conditions, views, [step.choice.move for step in experience.steps]
        )
        surprises = chosen - chance
        self._surprise = dict(zip(conditions, surprises.T, strict=True))
        self._clock = experience.clock

        # Of conditions that always agree, the first speaks for all.
        firsts = np.unique(surprises, axis=1, return_index=True)[1]
        kept = [index for index in sorted(firsts) if surprises[:, index].any()]
        self.conditions = [conditions[index] for index in kept]
        self.moves = _standardised(surprises[:, kept])
        self.tests = state_conditions(states, cuts=3)
        self.holds = holding(self.tests, states)
        self.advantages = _standardised(experience.advantages)

        owners = map(bank.in_charge, views)
        names = np.array([skill.name if skill else "" for skill in owners])
        self.in_charge = {skill.name: names == skill.name for skill in bank.skills}
        self._habit = np.zeros(len(views))
        for skill in bank.skills:
            self._habit += self.in_charge[skill.name] * self._fit(skill.plan[0].move)

    def segments(self, length: int) -> NDArray[np.intp]:
        """The rows of every run of `length` steps within one episode, by segment and position."""
        rows = np.arange(len(self._clock) - length + 1)[:, None] + np.arange(length)
        return np.compress((np.diff(self._clock[rows]) == 1).all(axis=1), rows, axis=0)

    def support(self, plan: Sequence[Conditions], where: NDArray[np.bool_] | None = None) -> float:
        """The z-score of the advantage of following a plan, in segments that open `where`."""
        rows = self.segments(len(plan))
        rows = rows if where is None else rows[where[rows[:, 0]]]
        fit = np.sum([self._fit(move)[rows[:, at]] for at, move in enumerate(plan)], axis=0)
        # Take out what the bank does already, or its near copies would top the list.
        known = np.column_stack([np.ones(len(rows)), self._habit[rows]])
        novelty = fit - known @ np.linalg.lstsq(known, fit)[0]
        effects = novelty[:, None] * self.advantages[rows[:, -1]]
        return round(float(z_scores(effects[:, None], np.ones((len(rows), 1)))[0, 0]), 2)

    def _fit(self, move: Conditions) -> Floats:
        """How far beyond chance each move fit. As in the guard, earlier conditions count more."""
        tests = (condition for condition in move if not isinstance(condition, Either))
        terms = (self._surprise[test] / 2**rank for rank, test in enumerate(tests))
        return sum(terms, np.zeros(len(self._clock)))


def _prototypes(play: _Play, length: int, seed: int) -> Iterator[_Prototype]:
    """Train on all segments of one length, then cluster and decode those that did best."""
    rows = play.segments(length)
    if len(rows) < MIN_SEGMENTS or not play.conditions:
        return
    moves = play.moves[rows].reshape(len(rows), -1)
    openings = (play.holds - play.holds.mean(axis=0))[rows[:, 0]]
    advantages = play.advantages[rows[:, -1]]
    segments = np.hstack([moves, openings, advantages])
    weights = [
        np.tile(MOVE_WEIGHT * _shares(play.conditions), length),
        STATE_WEIGHT * _shares(play.tests),
        np.full(advantages.shape[1], ADVANTAGE_WEIGHT),
    ]
    vae = Autoencoder(segments, np.concatenate(weights), seed)
    latents = vae.encode(segments[np.argsort(-advantages.mean(axis=1), kind="stable")])
    rng = np.random.default_rng(seed)
    for share, clusters in CLUSTERINGS:
        best = latents[: max(int(share * len(latents)), clusters)]
        labels, _ = vq(best, kmeans(best, clusters, iter=3, seed=rng)[0])
        for label in np.unique(labels):
            # Decoding every member averages away what they do not have in common.
            decoded = vae.decode(best[labels == label]).mean(axis=0)
            lifts, opening, _ = np.split(decoded, np.cumsum([moves.shape[1], openings.shape[1]]))
            yield _Prototype(lifts.reshape(length, -1), opening)


def _new_skills(bank: Bank, play: _Play, prototype: _Prototype) -> Iterator[Candidate]:
    """The decoded plan as a skill for all states, and for its cluster's if they stand out."""
    plan = _sequence(play, prototype.lifts) or [_move(play, prototype.lifts.mean(axis=0))]
    if not all(plan):
        return
    if len(plan) > 1 or all(skill.requires or len(skill.plan) > 1 for skill in bank.skills):
        yield edits.introduce(bank, (), plan, play.support(plan), origin="vae")
    if prototype.opening.max(initial=0) >= DISTINCTIVE:
        index = int(prototype.opening.argmax())
        inside = play.holds[:, index] > 0
        # What helps in other states as well needs no precondition.
        support = play.support(plan, inside) - max(play.support(plan, ~inside), 0)
        yield edits.introduce(bank, [play.tests[index]], plan, support, origin="vae")


def _new_plans(bank: Bank, play: _Play, prototype: _Prototype) -> Iterator[Candidate]:
    """The decoded conditions at either end of each one-step plan in the bank."""
    decoded = _move(play, prototype.lifts.mean(axis=0))
    for skill in bank.skills:
        old, where = skill.plan[0].move, play.in_charge[skill.name]
        if len(skill.plan) > 1 or where.sum() < MIN_SEGMENTS:
            continue
        for joined in (decoded + old, decoded[:1] + old, old + decoded):
            move = _one_per_fact(joined)[:MAX_CONDITIONS]
            if move != old:
                yield edits.replan(bank, skill, move, play.support([move], where))


def _sequence(play: _Play, lifts: Floats) -> list[Conditions]:
    """A step for each clear position, or nothing unless they are adjacent and really differ."""
    clear = np.flatnonzero(lifts.max(axis=1) >= CLEAR_LIFT)
    differ = any(
        lifts[one, lifts[other].argmax()] < 0 and lifts[other, lifts[one].argmax()] < 0
        for one, other in combinations(clear, 2)
    )
    adjacent = (np.diff(clear) == 1).all()
    return [_move(play, lifts[at]) for at in clear] if differ and adjacent else []


def _move(play: _Play, lifts: Floats) -> tuple[MoveCondition, ...]:
    """The conditions that the decoder lifts the most, strongest first."""
    lifts = lifts * [EXTREME_BONUS if isinstance(c, Extreme) else 1 for c in play.conditions]
    floor = FAINT_SHARE * lifts.max(initial=0)
    strong = (play.conditions[i] for i in np.argsort(-lifts, kind="stable") if lifts[i] > floor)
    return _one_per_fact(strong)[:DECODED_CONDITIONS]


def _one_per_fact(conditions: Iterable[MoveCondition]) -> tuple[MoveCondition, ...]:
    firsts: dict[str, MoveCondition] = {}
    for condition in conditions:
        firsts.setdefault(tests_in([condition])[0].fact, condition)
    return tuple(firsts.values())


def _shares(conditions: Sequence[MoveTest]) -> Floats:
    """An equal share for each fact, so that one with many thresholds does not drown the rest."""
    counts = Counter(condition.fact for condition in conditions)
    return np.array([1 / (len(counts) * counts[condition.fact]) for condition in conditions])


def _standardised(values: Floats) -> Floats:
    spread = values.std(axis=0)
    scaled: Floats = (values - values.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
    return scaled

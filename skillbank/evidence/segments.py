"""Cuts episodes into segments and labels each with the skill that it shows, or as new.

A semi-Markov Viterbi pass weighs, in log-odds: how well the moves fit a skill's plan, whether its
contract held, a prior on length, the cost of switching, proposed boundaries, and the model's
preference. Labels come from that alone, never from what the player said it was doing.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeAlias

from ...traces.records import Episode, Facts, Segment, Step, View
from ..edits import SPAN
from ..guard import fitting
from ..skill import Bank, Citation, PlanStep, Skill
from .credit import DISCOUNT
from .downsampling import Window

NEW = ""
"""The label of a segment that shows no skill of the bank."""
Batches: TypeAlias = Mapping[str, Sequence[Episode]]
Boundaries: TypeAlias = Mapping[tuple[str, int], Collection[int]]

STRAY = 0.05
"""The chance that a player who follows a skill makes a move at random."""
CONTRACT_FIT, LENGTH_PRIOR, PRIORITY = 0.5, 0.5, 0.01
SWITCH_COST, BOUNDARY_DISCOUNT = 2.0, 1.0
PREFERENCE = 4.0
CLOSE_CALL = 1.5
LONGEST = 64


@dataclass(frozen=True, slots=True)
class Decoded(Segment):
    """A segment that decoding found, with what it shows. Its `skill` is `NEW` if none fits.

    It was `followed` if every move fit that skill's plan. `scores` has every label that could
    cover it, and `value` is the discounted return from its first step.
    """

    batch: str
    seed: int
    steps: Sequence[Step]
    before: Facts
    after: Facts
    followed: bool
    scores: Mapping[str, float]
    value: float

    @property
    def citation(self) -> Citation:
        return Citation(batch=self.batch, seed=self.seed, start=self.start, stop=self.stop)

    @property
    def rivals(self) -> tuple[str, ...]:
        """The other labels that would do nearly as well."""
        close = self.scores[self.skill] - CLOSE_CALL
        return tuple(o for o, score in self.scores.items() if o != self.skill and score > close)


def decode(
    bank: Bank,
    batches: Batches,
    boundaries: Boundaries | None = None,
    preferred: Iterable[Decoded] = (),
) -> list[Decoded]:
    """`boundaries` are by batch and seed. `preferred` holds segments as a model labelled them."""
    liked: dict[tuple[str, int], dict[tuple[int, str], float]] = {}
    for segment in preferred:
        bonus = {
            (i, segment.skill): PREFERENCE / len(segment.steps)
            for i in range(segment.start, segment.stop)
        }
        liked.setdefault((segment.batch, segment.seed), {}).update(bonus)
    return [
        segment
        for batch, episodes in batches.items()
        for episode in episodes
        for key in [(batch, episode.seed)]
        for segment in _Decoder(bank, episode, liked.get(key, {})).segments(
            batch, (boundaries or {}).get(key, ())
        )
    ]


class _Decoder:
    def __init__(self, bank: Bank, episode: Episode, liked: Mapping[tuple[int, str], float]):
        self._episode, self._liked = episode, liked
        self._skills: dict[str, Skill | None] = {s.name: s for s in bank.skills} | {NEW: None}
        self._known = [*(step.view.known for step in episode.steps), episode.final_facts]
        self._first = episode.start if isinstance(episode, Window) else 0
        self._odds: dict[tuple[int, int], float] = {}

    def segments(self, batch: str, boundaries: Collection[int]) -> Iterator[Decoded]:
        steps, seed, first = self._episode.steps, self._episode.seed, self._first
        rewards = [step.reward for step in reversed(steps)]
        values = list(accumulate(rewards, lambda later, now: now + DISCOUNT * later))[::-1]
        for start, stop, label in self._viterbi(boundaries):
            scores = {other: dict(self._scores(other, start)).get(stop) for other in self._skills}
            skill = self._skills[label]
            yield Decoded(
                label,
                first + start,
                first + stop,
                "done",
                skill.delivered(self._known[start], self._known[stop]) if skill else None,
                batch,
                seed,
                steps[start:stop],
                self._known[start],
                self._known[stop],
                followed=skill is not None
                and all(
                    self._log_odds(skill.step_at(i - start), i) >= 0 for i in range(start, stop)
                ),
                scores={other: score for other, score in scores.items() if score is not None},
                value=values[start],
            )

    def _viterbi(self, boundaries: Collection[int]) -> list[tuple[int, int, str]]:
        length = len(self._episode.steps)
        # For each cut and each label ending there: the best score, its start, and the label before.
        best: list[dict[str, tuple[float, int, str]]] = [{} for _ in range(length + 1)]
        best[0] = dict.fromkeys(self._skills, (0.0, 0, NEW))
        for start in range(length):
            reached = {label: entry[0] for label, entry in best[start].items()}
            leader = max(reached, key=reached.__getitem__)
            switched = reached[leader] - SWITCH_COST + BOUNDARY_DISCOUNT * (start in boundaries)
            for label in self._skills:
                stayed = reached.get(label, -math.inf)
                base, before = (stayed, label) if stayed >= switched else (switched, leader)
                for stop, score in self._scores(label, start):
                    if label not in best[stop] or base + score > best[stop][label][0]:
                        best[stop][label] = (base + score, start, before)

        path, stop = [], length
        label = max(best[stop], key=lambda last: best[length][last][0])
        while stop:
            _, start, before = best[stop][label]
            path.append((start, stop, label))
            stop, label = start, before
        return path[::-1]

    def _scores(self, label: str, start: int) -> Iterator[tuple[int, float]]:
        """The score of the label on each interval from `start` that it could cover."""
        skill = self._skills[label]
        usual = min(skill.length, LONGEST) if skill else SPAN
        total = PRIORITY * (len(self._skills) - list(self._skills).index(label))
        for step in range(start, min(start + usual, len(self._episode.steps))):
            fit = 0.0
            if skill:
                if not skill.applies(self._known[step]):
                    return
                total += self._log_odds(skill.step_at(step - start), step)
                passed = skill.delivered(self._known[start], self._known[step + 1])
                fit = {True: CONTRACT_FIT, False: -CONTRACT_FIT, None: 0.0}[passed]
            total += self._liked.get((self._first + step, label), 0.0)
            share = (step + 1 - start) / usual
            yield step + 1, total + fit * share + LENGTH_PRIOR * math.log(share)

    def _log_odds(self, plan_step: PlanStep, index: int) -> float:
        """For the move having come from this plan step, against its having come from chance."""
        key = (id(plan_step), index)
        if key not in self._odds:
            view: View = self._episode.steps[index].view
            kept = fitting(plan_step.rules, view)
            odds = STRAY + (1 - STRAY) * len(view.moves) / len(kept)
            fits = self._episode.steps[index].choice.move in kept
            self._odds[key] = max(math.log(odds), 0.0) if fits else math.log(STRAY)
        return self._odds[key]

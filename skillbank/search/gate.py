"""The gate: old and new bank play the same fresh seeds, and the scores decide.

Candidates are screened on one set of seeds and the winner is confirmed on another, so picking
the best of many admits no noise. Effort is counted in game steps, never in time, so that a
verdict is the same on every machine.
"""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median, pstdev
from typing import Literal, TypeAlias

from ...traces.statistics import (
    Estimate,
    cautious_gaps,
    clearly_above,
    clearly_below,
    estimate,
    paired,
)
from ..edits import Edit, Kind
from ..skill import Bank, Skill

FIRST_HEAT = 6
MAX_SCREENED = 768
SCREEN_CONFIDENCE = 0.9
# A finalist must gain this share of what the best does, and a further skill counts for this share
# of its gain, so that the bank grows only where no change to an old skill does about as well.
NEARLY = 0.75
# A long trial may end after a sixth of its seeds, at this share of the usual risk of error.
EARLY_RISK, FEWEST_FOR_AN_EARLY_LOOK = 0.01, 20
# A swing in score of this many deviations is ordinary, and Student's interval allows for it.
ORDINARY = 3


@dataclass(frozen=True, slots=True)
class Scores:
    """One bank's scores by seed, without failed episodes, and the steps that they took."""

    scores: dict[int, float]
    steps: int


Play: TypeAlias = Callable[[Sequence[Bank], Sequence[int]], Awaitable[list[Scores]]]
"""Plays every bank on every seed."""

Verdict: TypeAlias = Literal["accepted", "rejected", "undecided"]


@dataclass(frozen=True, slots=True)
class Screened:
    """A candidate's gain in screening.

    A finalist could not be told apart from the best, and one that is `beaten` is not worth
    screening again.
    """

    edit: Edit
    gain: float
    finalist: bool
    beaten: bool
    steps_per_episode: float


@dataclass(frozen=True, slots=True)
class Ruling:
    """The gate's verdict on a `change` to a skill, and the gain in score that it measured.

    `margin` is the score that a cut may cost. The gain's interval is at `confidence`, or if that
    is None at the run's `mining.confidence`. With the `judge` "logs", the gain is only estimated.
    """

    change: str
    kind: Kind
    skill: Skill
    verdict: Verdict
    gain: Estimate
    margin: float
    judge: Literal["paired", "shared", "logs"] = "paired"
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Written:
    """What became of a skill that the writer wrote, in the words that the writer is told."""

    name: str
    status: Literal["tried", "waiting", "returned"]
    detail: str


@dataclass(frozen=True, slots=True)
class Trial:
    """A ruling on a change to the bank whose conduct is `old`, with all that a later look needs."""

    edit: Edit
    old: str
    verdict: Verdict
    gain: Estimate
    margin: float
    differences: tuple[float, ...]

    @property
    def new(self) -> str:
        return self.edit.bank.policy_id()

    @property
    def ruling(self) -> Ruling:
        edit = self.edit
        return Ruling(str(edit), edit.kind, edit.skill, self.verdict, self.gain, self.margin)


async def screen(
    bank: Bank,
    edits: Sequence[Edit],
    play: Play,
    seeds: Sequence[int],
    budget: float,
    *,
    cutting: bool = False,
) -> list[Screened]:
    """Race the candidates in growing heats, dropping those that fall behind. Best first.

    A finalist must gain something, unless the aim is `cutting`.
    """
    banks = [bank, *(edit.bank for edit in edits)]
    scores: list[dict[int, float]] = [{} for _ in banks]
    steps = [0] * len(banks)
    running = list(range(1, len(banks)))
    played, heat = 0, FIRST_HEAT

    def gain(index: int) -> float:
        return fmean(paired(scores[0], scores[index]) or [0])

    def behind(index: int, leader: int) -> bool:
        gaps = paired(scores[leader], scores[index])
        return not gaps or clearly_below(gaps, 0, SCREEN_CONFIDENCE)

    while heat >= FIRST_HEAT:
        field = [0, *running]
        tallies = await play([banks[index] for index in field], seeds[played : played + heat])
        for index, scores_and_steps in zip(field, tallies, strict=True):
            scores[index] |= scores_and_steps.scores
            steps[index] += scores_and_steps.steps
        played += heat
        leader = max(running, key=gain)
        running = [i for i in running if not behind(i, leader) and not behind(i, 0)]
        # The field halves as each equal share of the budget goes, so the close ones get the most.
        halvings = int(sum(steps) / budget * math.log2(len(edits)))
        running = sorted(running, key=gain, reverse=True)[: max(len(edits) >> halvings, 2)]
        if len(running) < 2:
            break
        steps_per_seed = max(sum(steps[index] for index in [0, *running]) / played, 1)
        affordable = int((budget - sum(steps)) / steps_per_seed)
        heat = min(max(played // 2, FIRST_HEAT), affordable, MAX_SCREENED - played)

    worth = {
        index: gain(index) * (NEARLY if len(banks[index].skills) > len(bank.skills) else 1)
        for index in running
        if gain(index) > 0 or cutting
    }
    best = max(worth.values(), default=0)
    order = sorted(range(1, len(banks)), key=lambda index: -worth.get(index, -math.inf))
    return [
        Screened(
            edits[index - 1],
            gain(index),
            finalist=index in worth and worth[index] >= min(best, NEARLY * best),
            beaten=behind(index, 0) if edits[index - 1].shrinks else gain(index) <= 0,
            steps_per_episode=steps[index] / max(len(scores[index]), 1),
        )
        for index in order
    ]


async def confirm(
    bank: Bank,
    edit: Edit,
    play: Play,
    seeds: Sequence[int],
    *,
    confidence: float,
    margin: float,
    earlier: Sequence[float] = (),
    seen: Sequence[float] = (),
) -> Trial | None:
    """Rule on a change, pooling the `earlier` differences of an undecided trial of it.

    An addition must raise the score, and a cut must not lower it by more than `margin`, a share
    of the old bank's score. `seen` holds scores from other play, which show how far this game can
    swing. There is no ruling when no pair of episodes finished.
    """
    early = len(seeds) // 6 if len(seeds) >= 6 * FEWEST_FOR_AN_EARLY_LOOK else 0
    middle = median(seen or [0])
    swing = max((abs(score - middle) for score in seen), default=0)
    old: dict[int, float] = {}
    new: dict[int, float] = {}
    trial = None
    for part in filter(None, [seeds[:early], seeds[early:]]):
        before, after = await play([bank, edit.bank], part)
        old, new = old | before.scores, new | after.scores
        if not paired(old, new):
            continue
        differences = (*earlier, *cautious_gaps(old, new))
        slack = margin * _scale(list(old.values()), seen)
        verdict = _verdict(edit, differences, 1 - confidence, slack, swing)
        sure = _verdict(edit, differences, (1 - confidence) * EARLY_RISK, slack, swing)
        if _fails_more(old, new):
            verdict = sure = "rejected"
        gain = estimate((*earlier, *paired(old, new)), confidence)
        trial = Trial(edit, bank.policy_id(), verdict, gain, slack, differences)
        if sure == "accepted" or (sure == "rejected" and gain.mean < 0):
            break
    return trial


def _verdict(
    edit: Edit, differences: Sequence[float], risk: float, slack: float, swing: float
) -> Verdict:
    if not any(differences):
        return "accepted" if edit.shrinks else "rejected"
    # A steady gain may be paid for by a loss too rare to have shown. Allow for the likeliest such
    # loss that a trial of this length could have missed.
    shock = max(swing - ORDINARY * pstdev(differences), 0)
    unseen = shock * -math.log(risk / 2) / len(differences)
    if clearly_above(differences, unseen - slack if edit.shrinks else unseen, 1 - risk):
        return "accepted"
    useless = clearly_below(differences, -slack if edit.shrinks else slack, 1 - risk)
    return "rejected" if useless else "undecided"


def _scale(scores: Sequence[float], seen: Sequence[float]) -> float:
    """The size of the score, less any points that a game gives to all play alike."""
    every = [*scores, *seen]
    return min(abs(fmean(scores)), max(every) - min(every))


def _fails_more(old: Mapping[int, float], new: Mapping[int, float]) -> bool:
    """A sign test on the seeds that only one bank finished. The survivors would flatter it."""
    lost, saved = len(old.keys() - new), len(new.keys() - old)
    return lost - saved > 2 * math.sqrt(lost + saved)

"""The search's policy: what a round tries, in what order, and how much it spends on each.

| Phase      | Tries                                                       | Until               |
|------------|-------------------------------------------------------------|---------------------|
| written    | each waiting change that can be judged for free             | none is left        |
| tune       | the weights of the runner-up or of the bank, all at once    | `tunings` are done  |
| reconsider | the most hopeful change that was left undecided             | it is tried         |
| grow       | the best of the proposed additions, up to `changes` times   | one fails           |
| cut        | the best of the proposed cuts                               | one fails           |
| trial      | every waiting change that costs money to judge, all at once | its attempts are up |

Free play is counted in game steps, never in time, so a verdict is the same on every machine.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import get_args

from pydantic import BaseModel, ConfigDict, Field

from ...traces.records import Episode
from .. import edits
from ..edits import Candidate
from ..evidence.segments import Batches
from ..skill import Bank
from .archive import Archive, Trial
from .interfaces import Evidence, Judge, Phase, Proposal, Proposer, flat

PHASES: tuple[Phase, ...] = get_args(Phase)
SCREENED = ("grow", "cut")
"""The phases whose candidates are screened, and then put to the curator."""

# Game steps, at a step cost of 1, that each stage may spend at an effort of 1.
EXPLORING_STEPS, SCREENING_STEPS, CONFIRMING_STEPS = 2_500, 20_000, 14_000
CHECKING_STEPS, TUNING_STEPS = 4_000, 60_000
FEWEST_SEEDS, MOST_SEEDS = 12, 1_000
FEWEST_CANDIDATES, EPISODES_PER_CANDIDATE = 6, 24
MOST_WAITING, MOST_MINED_WAITING, FAIR_TRIAL = 24, 4, 16
RECHECK_EVERY, MOST_RECHECKS = 3, 3


class Mining(BaseModel):
    """How hard the skill-bank agent looks, and how strict the gate is."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    changes: int = Field(1, ge=1, description="The most additions that a round may accept.")
    tunings: int = Field(2, ge=0, description="The most tunings of weights in a round.")
    candidates: int = Field(32, ge=1, description="The most mined changes screened at once.")
    explore: float = Field(0.25, gt=0, le=1, description="Random moves in exploring episodes.")
    effort: float = Field(1.0, gt=0, description="Scales the game steps spent without a model.")
    confidence: float = Field(0.997, gt=0, lt=1, description="Of the gate's interval.")
    margin: float = Field(0.02, ge=0, description="Share of the score that a cut may cost.")
    gate_episodes: int | None = Field(None, ge=2, le=100_000, description="Seeds of a trial.")
    agent_trials: int = Field(8, ge=0, description="The most changes on trial by the agent.")
    replay: int = Field(24, ge=0, description="Episodes in the replay buffer.")
    budget_reserve: float = Field(0.3, ge=0, lt=1, description="Of what is left, kept from play.")

    def steps(self, steps: int, step_cost: float) -> float:
        """A number of steps at a cost of 1, as steps of this game at this effort."""
        return steps * self.effort / step_cost

    def seeds(self, steps: int, cost_per_seed: float) -> int:
        """How many seeds a stage's steps pay for."""
        return min(
            max(int(self.steps(steps, cost_per_seed)), FEWEST_SEEDS),
            int(MOST_SEEDS * max(self.effort, 1)),
        )

    def limit(self, episodes: Batches, step_cost: float, bank: Bank) -> int:
        """The most additions that screening can give enough episodes each.

        A slow game still gets a few, unless sensors already do more than a few could.
        """
        steps = self.steps(SCREENING_STEPS, step_cost + bank.sensing_cost)
        room = int(steps / (EPISODES_PER_CANDIDATE * length_of(episodes)))
        if room < FEWEST_CANDIDATES and bank.sensors:
            return 0
        return min(max(room, FEWEST_CANDIDATES), self.candidates)


def length_of(episodes: Batches) -> float:
    """The mean number of steps in an episode."""
    return max(fmean([len(episode.steps) for episode in flat(episodes)] or [1]), 1)


async def due(
    evidence: Evidence, proposers: Sequence[Proposer], judges: Sequence[Judge], settings: Mining
) -> Proposal:
    """What is due in the evidence's phase. With none, the round goes on to the next phase."""
    bank, archive = evidence.bank, evidence.archive
    match evidence.phase:
        case "written":
            return Proposal([c for c in archive.now.waiting if not judge_for(c, judges).shared][:1])
        case "reconsider":
            trial = archive.worth_another_look(bank)
            free = trial and not judge_for(trial.candidate, judges).shared
            return Proposal([trial.candidate] if trial and free else [])
        case "trial":
            return Proposal(_on_trial(evidence, judges, settings.agent_trials))
        case "tune" if len(archive.now.parents) >= settings.tunings:
            return Proposal()
        case "cut" if not evidence.limit:  # A few episodes cannot show that a skill is not needed.
            return Proposal()
        case "grow" if _has_grown_enough(evidence, settings):
            return Proposal()
    proposals = [await each.propose(evidence) for each in proposers if each.phase == evidence.phase]
    barred = archive.ruled_out(bank)
    fresh = [c for each in proposals for c in each.candidates if c.bank.policy_id() not in barred]
    most = {"tune": 1, "cut": FEWEST_CANDIDATES}.get(evidence.phase)
    return Proposal(fresh[:most], parents=[p for each in proposals for p in each.parents])


def phase_after(phase: Phase, *, tried: bool, accepted: bool = False) -> Phase:
    repeats = (tried and phase in ("written", "tune")) or (accepted and phase in SCREENED)
    return phase if repeats else PHASES[PHASES.index(phase) + 1]


def explores_again(phase: Phase, accepted: bool) -> bool:
    """A cut plays as before, and a shared trial ends the round, so neither needs new episodes."""
    return accepted and phase not in ("cut", "trial")


def is_worth_exploring(
    bank: Bank, episodes: Sequence[Episode], proposers: Sequence[Proposer]
) -> bool:
    """Random moves show only whether a skill ever applies, unless their facts are to be mined."""
    mines = any(proposer.phase == "grow" for proposer in proposers)
    views = [step.view for episode in episodes for step in episode.steps]
    return (mines and any(move.facts for view in views for move in view.moves)) or not all(
        any(skill.applies(view.known) for view in views) for skill in bank.skills
    )


def judge_for(candidate: Candidate, judges: Sequence[Judge]) -> Judge:
    """The cheapest judge that can rule on it. The last judge takes whatever is left."""
    return next((judge for judge in judges if judge.can_judge(candidate)), judges[-1])


def queued(archive: Archive, candidates: Sequence[Candidate]) -> Archive:
    """The archive with these candidates waiting. A written one that cannot wait is returned."""
    for candidate in candidates:
        waiting = archive.now.waiting
        last = {trial.candidate.id: trial for trial in archive.trials}.get(candidate.id)
        if any(other.id == candidate.id for other in waiting):
            twins = (
                candidate if candidate.written and c.id == candidate.id else c for c in waiting
            )
            archive = archive.setting(waiting=tuple(twins))
        elif last and last.judge == "shared" and _is_settled(last):
            archive = archive.returning(candidate, f"The same change was already {last}.")
        elif not candidate.written:
            mined = [other for other in waiting if not other.written]
            if len(mined) < MOST_MINED_WAITING and not _clashes(candidate, waiting):
                archive = archive.adding(waiting=[candidate])
        elif len(waiting) >= MOST_WAITING:
            archive = archive.returning(candidate, f"{len(waiting)} changes are waiting already.")
        else:
            for other in (other for other in waiting if _clashes(candidate, [other])):
                archive = archive.returning(other, "A newer change to that skill took its place.")
            archive = archive.adding(waiting=[candidate])
    return archive


def _is_settled(trial: Trial) -> bool:
    """A change that was left undecided on few cases has not had a fair trial."""
    return trial.verdict == "rejected" or (
        trial.verdict == "undecided" and trial.gain.n >= FAIR_TRIAL
    )


def _has_grown_enough(evidence: Evidence, settings: Mining) -> bool:
    accepted = [t.candidate for t in evidence.archive.now.trials if t.verdict == "accepted"]
    grown = sum(not (each.shrinks or each.written or each.tuned) for each in accepted)
    return grown >= settings.changes or not evidence.limit


def _on_trial(evidence: Evidence, judges: Sequence[Judge], most: int) -> list[Candidate]:
    """The first in the queue, and the retirement of skills that have not been measured lately."""
    bank, archive = evidence.bank, evidence.archive
    recent = (trial for report in archive.reports[-RECHECK_EVERY:] for trial in report.trials)
    measured = {name for trial in recent for name in trial.candidate.names}
    last = {name: n for n, trial in enumerate(archive.trials) for name in trial.candidate.names}
    rechecks = [
        candidate
        for skill in sorted(bank.skills, key=lambda skill: last.get(skill.name, -1))
        if skill.name not in measured
        and judge_for(candidate := edits.retire(bank, skill), judges).shared
        and not _clashes(candidate, archive.now.waiting)
    ]
    return [*archive.now.waiting, *rechecks[:MOST_RECHECKS]][:most]


def _clashes(candidate: Candidate, others: Sequence[Candidate]) -> bool:
    """Two changes to one skill cannot be in the same bank, so they cannot share a trial."""
    return any(set(candidate.names) & set(other.names) for other in others)

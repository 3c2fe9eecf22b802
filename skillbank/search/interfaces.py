"""What the learning loop asks of a proposer, of a judge and of a task's free follower."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Protocol, TypeAlias

from ...traces.records import Answer, Call, Episode, Facts, Group
from ...traces.seeds import Purpose, seeds_for
from ..edits import Candidate
from ..evidence.segments import Batches, Decoded
from ..skill import Bank
from .archive import Archive, Pair, Trial, Written

Phase: TypeAlias = Literal["written", "tune", "reconsider", "grow", "cut", "trial", "done"]
USELESS = -1.25


@dataclass(frozen=True, slots=True)
class Evidence:
    """All that a proposer or a judge has to go on. Episodes are by the name of their batch.

    `played` has the agent's own episodes of this round. `current` has the episodes that say most
    about the bank as it stands, and `every` has the newest ones with those of the replay buffer.
    `limit` is the most candidates that are worth proposing. `attempt` counts the times that this
    round has asked for candidates.
    """

    bank: Bank
    archive: Archive = field(default_factory=Archive)
    played: Batches = field(default_factory=dict)
    current: Batches = field(default_factory=dict)
    every: Batches = field(default_factory=dict)
    segments: Sequence[Decoded] = ()
    phase: Phase = "grow"
    limit: int = 32
    steps_per_episode: float = 1.0
    seed: int = 0
    round: int = 1
    attempt: int = 0

    @property
    def episodes(self) -> list[Episode]:
        """`every` as one list."""
        return flat(self.every)

    def seeds(self, purpose: Purpose) -> range:
        """Seeds that no other attempt of any round gets."""
        return seeds_for(purpose, self.seed, self.round, self.attempt)


@dataclass(frozen=True, slots=True)
class Drafts:
    """Several replies to one of the writer's prompts, to train it on.

    An answer's reward is the gain that was free to measure. `awaited` has, for each answer, the
    ids of its candidates that only a trial can measure, or None if it held nothing of use.
    """

    group: Group
    awaited: Sequence[Sequence[str] | None]

    def rewarded(self, trials: Sequence[Trial]) -> Group:
        """With the trials' gains added, on a scale of 1. A useless reply ranks below the others.

        A reply is left out if none of its changes could be measured, since its worth is unknown.
        """
        measured = {trial.candidate.id: trial.gain.mean for trial in trials}
        known = [
            (answer, ids)
            for answer, ids in zip(self.group.answers, self.awaited, strict=True)
            if not ids or answer.reward or measured.keys() & ids
        ]
        gains = [a.reward + sum(measured.get(id, 0) for id in ids or ()) for a, ids in known]
        scale = max(map(abs, gains), default=0) or 1
        answers = (
            Answer(answer.text, answer.tokens, USELESS if ids is None else gain / scale)
            for (answer, ids), gain in zip(known, gains, strict=True)
        )
        return replace(self.group, answers=tuple(answers))


@dataclass(frozen=True, slots=True)
class Proposal:
    """Candidates, best first. A model's proposal also has its calls, and what it got back.

    `parents` has the policy of each bank that was tuned, so that none is tuned twice.
    """

    candidates: Sequence[Candidate] = ()
    returned: Sequence[Written] = ()
    calls: Sequence[Call] = ()
    parents: Sequence[str] = ()
    drafts: Sequence[Drafts] = ()


class Proposer(ABC):
    """Turns evidence into candidates, in a round's `phase`: "written", "tune", "grow" or "cut"."""

    phase: ClassVar[Phase] = "grow"

    @abstractmethod
    async def propose(self, evidence: Evidence) -> Proposal: ...


@dataclass(frozen=True, slots=True)
class Screened:
    """A candidate's gain in screening.

    A finalist could not be told apart from the best. One that is `beaten` is not proposed again.
    """

    candidate: Candidate
    gain: float = 0.0
    finalist: bool = True
    beaten: bool = False
    steps_per_episode: float | None = None


@dataclass(frozen=True, slots=True)
class Judgement:
    """The bank after some rulings. `waiting` has the candidates that need more evidence."""

    bank: Bank
    trials: Sequence[Trial]
    pairs: Sequence[Pair] = ()
    waiting: Sequence[Candidate] = ()


class Judge(ABC):
    """Spends attempts on candidates, and rules.

    A judge that is `shared` rules once a round, on many candidates. Any other gets one at a time.
    """

    shared: ClassVar[bool] = False

    def can_judge(self, candidate: Candidate) -> bool:
        return True

    async def screen(self, candidates: Sequence[Candidate], evidence: Evidence) -> list[Screened]:
        """Narrow the field cheaply. The best comes first."""
        return [Screened(candidate) for candidate in candidates]

    @abstractmethod
    async def rule(self, candidates: Sequence[Candidate], evidence: Evidence) -> Judgement: ...


@dataclass(frozen=True, slots=True)
class Scores:
    """One bank's scores by seed, without failed episodes, and the steps that they took."""

    scores: dict[int, float]
    steps: int

    @classmethod
    def of(cls, results: "Sequence[Result]") -> "Scores":
        scores = {result.seed: result.score for result in results if result.score is not None}
        return cls(scores, sum(result.decisions for result in results))


Play: TypeAlias = Callable[[Sequence[Bank], Sequence[int]], Awaitable[list[Scores]]]
"""Plays every bank on every seed."""


class Result(Protocol):
    """What is kept of one of the follower's episodes: see `Outcome`."""

    @property
    def seed(self) -> int: ...
    @property
    def score(self) -> float | None: ...
    @property
    def decisions(self) -> int: ...
    @property
    def opening(self) -> Facts: ...
    @property
    def skills(self) -> Sequence[str]: ...
    @property
    def faults(self) -> Mapping[str, int]: ...


class Follower(Protocol):
    """Plays a bank with no model, at no cost but time. `step_cost` is the time of one step."""

    @property
    def step_cost(self) -> float: ...

    def cases(self, purpose: Purpose) -> int | None:
        """How many different cases there are for a purpose, if seeds do not make new ones."""
        return None

    async def play(self, plays: Sequence[tuple[Bank, int]]) -> Sequence[Result]:
        """Play each bank on its seed."""

    async def scores(self, banks: Sequence[Bank], seeds: Sequence[int]) -> list[Scores]:
        """Play every bank on every seed."""
        results = await self.play([(bank, seed) for seed in seeds for bank in banks])
        return [Scores.of(results[index :: len(banks)]) for index in range(len(banks))]

    def episode(self, bank: Bank, seed: int) -> Episode:
        """Play one episode to look at. It is not saved."""

    async def explore(self, batch: str, bank: Bank, share: float, seeds: Sequence[int]) -> int:
        """Play and save episodes with a `share` of random moves. Returns the number of steps."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """One case to play with one bank, and the batch that its episode is saved in."""

    batch: str
    bank: Bank
    case: int


def flat(batches: Batches) -> list[Episode]:
    return [episode for batch in batches.values() for episode in batch]

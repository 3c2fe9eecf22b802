"""The archive: every ruling of a run, and the candidates that still wait for one.

Each round's part is a `BankReport` in the run folder, beside the bank that the round left.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AliasChoices, BeforeValidator, Field

from ...traces.folder import RunFolder
from ...traces.records import Call
from ...traces.replay import Kept
from ...traces.statistics import Estimate, clearly_above
from ...traces.storage import load, save
from ...traces.text import interval, number
from ..edits import Candidate, Edit, Kind
from ..skill import Bank, Skill

Verdict: TypeAlias = Literal["accepted", "rejected", "undecided"]
JudgeKind: TypeAlias = Literal["paired", "shared", "logs"]

REMEMBERED_ROUNDS, REUSED_EXPLORATIONS = 25, 3
MOST_LOOKS, WORTH_ANOTHER_LOOK = 4, 0.8
_UNTRIED = {
    "accepted": "kept, though logs cannot try it",
    "undecided": "left out, since it applies in the conversations of only one task",
    "rejected": "left out, since successes broke its checks more often than failures did",
}


@dataclass(frozen=True, slots=True)
class Ruling:
    """A judge's verdict on a `change`, and the gain in score that it measured.

    `kind` and `skill` are those of the change's first edit. `margin` is the score that a cut may
    cost. The gain's interval is at `confidence`, or if that is None at the run's
    `mining.confidence`. With the `judge` "logs", the gain is only estimated.
    """

    change: str
    kind: Kind
    skill: Skill
    verdict: Verdict
    gain: Estimate
    margin: float
    judge: JudgeKind = "paired"
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Written:
    """What became of a skill that the writer wrote, in the words that the writer is told."""

    name: str
    status: Literal["tried", "waiting", "returned"]
    detail: str


def _from_format_1(stored: Any) -> Any:
    """Format 1 stored a candidate and its only edit as one record."""
    return {"edits": [stored], **stored} if isinstance(stored, dict) else stored


@dataclass(frozen=True, slots=True)
class Trial:
    """A ruling on a change to the bank whose policy is `old`, with what a later look needs."""

    candidate: Annotated[
        Candidate,
        BeforeValidator(_from_format_1),
        Field(validation_alias=AliasChoices("candidate", "edit")),
    ]
    old: str
    verdict: Verdict
    gain: Estimate
    margin: float
    differences: tuple[float, ...]
    judge: JudgeKind = "paired"
    confidence: float | None = None

    @property
    def new(self) -> str:
        return self.candidate.bank.policy_id()

    @property
    def ruling(self) -> Ruling:
        first, measured = self.candidate.edits[0], (self.gain, self.margin, self.judge)
        change = str(self.candidate)
        return Ruling(change, first.kind, first.skill, self.verdict, *measured, self.confidence)

    def __str__(self) -> str:
        gain, who = self.gain, {"paired": "the follower", "shared": "the agent"}.get(self.judge)
        if self.judge == "logs" and self.candidate.written:
            return _UNTRIED[self.verdict]
        bounds = gain.low, gain.high
        span = "" if None in bounds else f" ({interval(*bounds)})"
        played = f" played by {who}" if who else ""
        crashed = (self.verdict, self.judge) == ("rejected", "shared") and gain.mean >= 0
        why = ", since attempts failed more often with it" * crashed
        mean = number(gain.mean, *bounds, "+")
        return f"{self.verdict}: {mean}{span} in score, on {gain.n} cases{played}{why}"


@dataclass(frozen=True, slots=True)
class Pair:
    """Two attempts at one case in a shared trial. A failed attempt has no score.

    By candidate, `sides` has 1 if the first attempt had it, -1 if the second had it, and 0 if its
    trigger fired in neither.
    """

    case: int
    sides: dict[str, int]
    scores: tuple[float | None, float | None]


@dataclass(frozen=True, slots=True)
class Exploration:
    """A batch of exploring episodes, on consecutive seeds, around the bank with this policy."""

    policy_id: Annotated[str, Field(validation_alias=AliasChoices("policy_id", "conduct"))]
    batch: str
    first_seed: int
    count: int


@dataclass(frozen=True, slots=True)
class BankReport:
    """A round of the learning loop.

    `dropped` pairs the policy of a bank with that of a change to it that screening or a veto ruled
    out. `replay` and `waiting` are the replay buffer and the queue of candidates, as the round
    left them. `returned` has the written skills that went back to the writer untried.
    `parents` has the policy of each bank whose weights were tuned. `earlier_pairs` counts the
    pairs of all the rounds before.
    """

    trials: tuple[Trial, ...] = ()
    dropped: tuple[tuple[str, str], ...] = ()
    explored: tuple[Exploration, ...] = ()
    replay: tuple[Kept, ...] = ()
    calls: tuple[Call, ...] = ()
    pairs: tuple[Pair, ...] = ()
    waiting: tuple[Candidate, ...] = ()
    returned: tuple[Written, ...] = ()
    parents: tuple[str, ...] = ()
    earlier_pairs: int = 0

    def written(self) -> Iterator[Written]:
        """What became of each written skill that this round had in hand."""
        trials = {trial.candidate.id: trial for trial in self.trials if trial.candidate.written}
        waiting = {candidate.id: candidate for candidate in self.waiting if candidate.written}
        for id, trial in trials.items():
            if id not in waiting:
                yield from (Written(name, "tried", str(trial)) for name in trial.candidate.names)
        for id, candidate in waiting.items():
            detail = f"still on trial, so far {trials[id]}" if id in trials else "not measured yet"
            yield from (Written(name, "waiting", detail) for name in candidate.names)
        yield from self.returned

    def edits_of(self, ruling: Ruling) -> tuple[Edit, ...]:
        """All the edits of the change that was ruled on. A ruling names only the first."""
        changes = (trial.candidate for trial in self.trials)
        own = (c for c in changes if c.edits[0].skill == ruling.skill and str(c) == ruling.change)
        return next((change.edits for change in own), (Edit(ruling.kind, ruling.skill),))

    def rolled_back(self) -> Self:
        """With word for the writer that the changes which this round accepted were undone."""
        reason = "It was accepted, but the round was undone, as the agent validated worse after it."
        accepted = (t.candidate for t in self.trials if t.verdict == "accepted")
        told = (Written(n, "returned", reason) for c in accepted if c.written for n in c.names)
        return replace(self, returned=tuple(dict.fromkeys([*self.returned, *told])))


@dataclass(frozen=True, slots=True)
class Archive:
    """The reports of recent rounds, oldest first, and that of the round under way."""

    past: tuple[BankReport, ...] = ()
    now: BankReport = BankReport()

    @classmethod
    def before(cls, round: int, folder: RunFolder) -> Self:
        paths = (folder.report(n, "bank") for n in range(1, round)[-REMEMBERED_ROUNDS:])
        past = tuple(replace(load(path, BankReport), calls=()) for path in paths)
        last = past[-1] if past else BankReport()
        earlier = last.earlier_pairs + len(last.pairs)
        return cls(
            past, BankReport(replay=last.replay, waiting=last.waiting, earlier_pairs=earlier)
        )

    def save(self, bank: Bank, round: int, folder: RunFolder) -> None:
        save(folder.bank(round), bank.with_skills(bank.skills, round))
        save(folder.report(round, "bank"), self.now)

    def adding(self, **more: Sequence[Any]) -> Self:
        """With more entries in these fields of this round's report."""
        return self.setting(**{key: (*getattr(self.now, key), *more[key]) for key in more})

    def setting(self, **fields: Any) -> Self:
        return replace(self, now=replace(self.now, **fields))

    @property
    def reports(self) -> tuple[BankReport, ...]:
        return (*self.past, self.now)

    @property
    def trials(self) -> list[Trial]:
        return [trial for report in self.reports for trial in report.trials]

    @property
    def pairs_played(self) -> int:
        return self.reports[0].earlier_pairs + sum(len(report.pairs) for report in self.reports)

    def returning(self, candidate: Candidate, reason: str) -> Self:
        """Without this candidate in the queue. If a model wrote it, the model is told why."""
        told = [Written(name, "returned", reason) for name in candidate.names if candidate.written]
        others = tuple(other for other in self.now.waiting if other.edits != candidate.edits)
        return self.setting(waiting=others).adding(returned=told)

    def judged(
        self,
        candidates: Sequence[Candidate],
        trials: Sequence[Trial],
        pairs: Sequence[Pair],
        undecided: Sequence[Candidate],
    ) -> Self:
        """With a judge's rulings. Of its `candidates`, only the `undecided` stay in the queue."""
        archive, seen = self, {candidate.id for candidate in candidates}
        for candidate in candidates:
            if candidate not in undecided and all(t.candidate.id != candidate.id for t in trials):
                archive = archive.returning(candidate, "No episode with it finished.")
        others = (each for each in archive.now.waiting if each.id not in seen)
        return archive.setting(waiting=(*undecided, *others)).adding(trials=trials, pairs=pairs)

    def rebased(self, bank: Bank) -> Self:
        """With the waiting candidates made changes to this bank, or returned if they cannot be."""
        archive = self.setting(waiting=tuple(c.on(bank) or c for c in self.now.waiting))
        for candidate in self.now.waiting:
            if not candidate.on(bank):
                reason = "The bank changed under it. Write it again if it is needed."
                archive = archive.returning(candidate, reason)
        return archive

    def with_waiting(self, bank: Bank) -> Bank:
        """The bank with the waiting additions that have done no harm so far.

        The agent plays its training cases with this, so that the writer sees what goes wrong next.
        """
        gains = {trial.candidate.id: trial.gain.mean for trial in self.trials}
        for candidate in self.now.waiting:
            if not candidate.shrinks and gains.get(candidate.id, -1) >= 0:
                bank = changed.bank if (changed := candidate.on(bank)) else bank
        return bank

    def pairs_of(self, candidate: Candidate) -> list[Pair]:
        """Those that a candidate took part in since it last joined the queue."""
        id, pairs = candidate.id, self.now.pairs
        for report in reversed(self.past):
            if all(other.id != id for other in report.waiting):
                break
            pairs = report.pairs + pairs
        return [pair for pair in pairs if id in pair.sides]

    def explorations(self, bank: Bank) -> list[tuple[str, int]]:
        """The batches and seeds of the latest episodes that explored around this bank."""
        policy = bank.policy_id()
        every = [done for r in self.reports for done in r.explored if done.policy_id == policy]
        latest = every[-REUSED_EXPLORATIONS - 1 :]
        return [(done.batch, done.first_seed + n) for done in latest for n in range(done.count)]

    def ruled_out(self, bank: Bank) -> set[str]:
        """The policies not to propose: rejected, dropped, tried this round or tried too often."""
        policy, trials = bank.policy_id(), self._trials_of(bank)
        looks = Counter(trial.new for trial in trials)
        return {
            policy,
            *(new for report in self.reports for old, new in report.dropped if old == policy),
            *(trial.new for trial in self.now.trials if trial.old == policy),
            *(t.new for t in trials if t.verdict == "rejected" or looks[t.new] >= MOST_LOOKS),
        }

    def worth_another_look(self, bank: Bank) -> Trial | None:
        """The follower's undecided trial that most deserves more seeds, if any leans upward."""
        barred = self.ruled_out(bank)
        hopeful = [
            trial
            for trial in {trial.new: trial for trial in self._trials_of(bank)}.values()
            if (trial.verdict, trial.judge) == ("undecided", "paired")
            and trial.new not in barred
            and clearly_above(trial.differences, 0, WORTH_ANOTHER_LOOK)
        ]
        return max(hopeful, key=lambda trial: trial.gain.mean, default=None)

    @property
    def parents(self) -> list[str]:
        return [policy for report in self.reports for policy in report.parents]

    def runner_up(self) -> Bank | None:
        """The best recent bank with weights that the gate did not admit, and that is not tuned yet.

        A good sensor may have come with poor weights, and a tuning may need more than one go.
        """
        recent = [trial for report in self.reports[-2:] for trial in report.trials]
        outdone = [
            n for n, t in enumerate(recent) if t.verdict == "accepted" and t.candidate.written
        ]
        hopeful = [
            trial
            for trial in recent[max(outdone, default=0) :]
            if (trial.candidate.written and trial.verdict != "accepted")
            or (
                trial.candidate.tuned
                and trial.verdict == "undecided"
                and trial.gain.mean > trial.margin
            )
            if trial.judge == "paired" and trial.new not in self.parents
            if any(step.prefer for edit in trial.candidate.edits for step in edit.skill.plan)
        ]
        best = max(hopeful, key=lambda trial: trial.gain.mean, default=None)
        return best.candidate.bank if best else None

    def undecided_differences(self, bank: Bank, candidate: Candidate) -> tuple[float, ...]:
        """What the last paired trial of this change measured, if it reached no verdict."""
        new = candidate.bank.policy_id()
        last = [trial for trial in self._trials_of(bank) if trial.new == new][-1:]
        pooled = (t.differences for t in last if (t.verdict, t.judge) == ("undecided", "paired"))
        return next(pooled, ())

    def _trials_of(self, bank: Bank) -> list[Trial]:
        policy = bank.policy_id()
        return [trial for trial in self.trials if trial.old == policy]

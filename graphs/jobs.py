"""An episode as a job that can be sent to another process, and who sits in which seat.

A job that fails for a passing reason yields an episode with an error and no score.
"""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any, Literal

from langgraph.errors import GraphInterrupt

from ..agents.baselines import Baseline, baseline
from ..agents.match import Match, Policy
from ..agents.seat import Agent, Seat
from ..envs.table import MAX_TURNS, EndlessGameError, Table
from ..llm.ledger import Ledger
from ..skillbank.follower import Follower
from ..skillbank.skill import Bank
from ..traces.errors import InputError, RunStoppedError, described
from ..traces.records import Episode, Facts, GameSpec, Role, Segment, Step
from ..traces.seeds import derive
from ..traces.storage import load, save


@dataclass(frozen=True, slots=True)
class Player:
    """Who plays a seat. `opponent` is the model that the run gave that seat, with no bank.

    As the other seats' player, it gives way to those named in `seats`. With a `take` above 0, an
    episode samples anew and keeps its tokens, to be trained on. It adds to `memory` only while
    `practising`.
    """

    kind: Literal["cosplay", "teacher", "opponent", "follower"] | Baseline
    bank: Bank = field(default_factory=Bank)
    adapters: Mapping[Role, Path] = field(default_factory=dict)
    guard: bool = False
    temperature: float = 0.3
    explore: float = 0.0
    seats: Mapping[str, "Player"] = field(default_factory=dict)
    take: int = 0
    memory: dict[str, Any] = field(default_factory=dict)
    practising: bool = False

    @property
    def uses_model(self) -> bool:
        own = self.kind in ("cosplay", "teacher", "opponent")
        return own or any(player.uses_model for player in self.seats.values())

    def at(self, seat: str) -> "Player":
        return self.seats.get(seat) or replace(self, seats={})


@dataclass(frozen=True, slots=True)
class Job:
    """`player` takes the seat that the seed gives it. With a `path`, the episode is saved there."""

    game: GameSpec
    seed: int
    player: Player
    others: Player
    path: Path | None = None

    @property
    def uses_model(self) -> bool:
        return self.player.uses_model or self.others.uses_model


@dataclass(frozen=True, slots=True)
class Outcome:
    """The little of an episode that results need."""

    seed: int
    score: float | None
    error: str | None
    opening: Facts
    decisions: int
    model_decisions: int
    replies: int
    invalid_replies: int
    cut_off_replies: int
    empty_replies: int
    opponent_invalid_replies: int
    tokens: int
    seconds: float


def play_plain(jobs: Sequence[Job]) -> list[Outcome]:
    """Play jobs that need no model, in a plain loop."""
    return [_saved(job) or _record(job, _play_plain(job)) for job in jobs]


async def play_graph(job: Job, agent_of: Callable[[Player, str], Agent], ledger: Ledger) -> Outcome:
    """Play a job in which each seat that has an agent runs that agent's graph."""
    if outcome := _saved(job):
        return outcome
    async with ledger.admitting():
        return _record(job, await _play_graph(job, agent_of))


async def _play_graph(job: Job, agent_of: Callable[[Player, str], Agent]) -> Episode:
    try:
        seating = _Seating(job)
        seats = {
            name: Seat(name, agent_of(player, name), seating.match)
            for name, player in seating.players.items()
            if player.uses_model
        }
        try:
            async with asyncio.TaskGroup() as group:
                for seat in seats.values():
                    group.create_task(_sit(seat))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        own = seats.get(seating.seat)
        return seating.episode(own.segments if own else ())
    except Exception as error:  # noqa: BLE001
        return _failed(job, error)


def scores_of(outcomes: Sequence[Outcome]) -> dict[int, float]:
    """The scores of the episodes that finished, by seed."""
    return {outcome.seed: outcome.score for outcome in outcomes if outcome.score is not None}


async def _sit(seat: Seat) -> None:
    """Invoke the agent's graph on each turn that it has not played already."""
    state: Any = {}
    while await seat.turn():
        made = seat.step
        try:
            state = await seat.agent.graph.ainvoke(
                state or {}, {"recursion_limit": 20 * MAX_TURNS}, context=seat
            )
        except GraphInterrupt:
            state = {"__interrupt__": True}
        if isinstance(state, Mapping) and "__interrupt__" in state:
            raise InputError(
                "The agent called `interrupt`, but a game in progress cannot be saved. "
                "Await the answer in the node instead."
            )
        if seat.step == made:
            raise InputError("The agent's graph ended without a move. Have it call `seat.play`.")


class _Seating:
    def __init__(self, job: Job) -> None:
        self._started, table = time.monotonic(), Table(job.game, job.seed)
        self.seat = table.seats[job.seed % len(table.seats)]
        self.players = {seat: job.others.at(seat) for seat in table.seats} | {self.seat: job.player}
        self._policies: dict[str, Policy] = {}
        for seat, player in self.players.items():
            rng = Random(derive("policy", job.seed, seat))
            match player.kind:
                case "follower":
                    self._policies[seat] = Follower(player.bank, rng, player.explore)
                case "random" | "first" | "greedy":
                    self._policies[seat] = baseline(player.kind, table, rng)
        self.match = Match(table, self._policies, job.seed)

    def episode(self, segments: Sequence[Segment] = ()) -> Episode:
        match, seat, table = self.match, self.seat, self.match.table
        if isinstance(policy := self._policies.get(seat), Follower):
            segments = policy.finish(match.view_of(seat))
        rivals = [name for name, p in self.players.items() if name != seat and p.uses_model]
        bank, used = self.players[seat].bank, dict.fromkeys(s.skill for s in segments)
        return Episode(
            table.spec,
            table.seed,
            seat,
            table.score(seat),
            steps=tuple(match.steps(seat)),
            segments=tuple(segments),
            turns=tuple(table.turns),
            final_facts=match.view_of(seat).facts,
            opponent_invalid_replies=sum(_invalid_replies(match.steps(name)) for name in rivals),
            plans={name: tuple(map(str, bank[name].plan)) for name in used},
            seconds=time.monotonic() - self._started,
        )


def _play_plain(job: Job) -> Episode:
    try:
        seating = _Seating(job)
        seating.match.play_policies()
        return seating.episode()
    except Exception as error:  # noqa: BLE001
        return _failed(job, error)


def _failed(job: Job, error: Exception) -> Episode:
    """Wrong input would fail every episode, so it stops the run. Anything else fails this one.

    A follower that goes round in circles is the fault of its bank, which may be a mere candidate.
    """
    circling = isinstance(error, EndlessGameError) and job.player.kind == "follower"
    if isinstance(error, InputError | RunStoppedError) and not (
        circling and job.player.bank.skills
    ):
        raise error
    return Episode(job.game, job.seed, "", None, error=described(error))


def _saved(job: Job) -> Outcome | None:
    """A finished episode is never played twice. A failed one gets another try."""
    if job.path and job.path.exists() and not (episode := load(job.path, Episode)).error:
        return _outcome(episode)
    return None


def _record(job: Job, episode: Episode) -> Outcome:
    if job.path:
        save(job.path, episode)
    return _outcome(episode)


def _outcome(episode: Episode) -> Outcome:
    calls = [call for step in episode.steps for call in step.choice.calls]
    return Outcome(
        episode.seed,
        episode.score,
        episode.error,
        opening=episode.facts_at(0),
        decisions=len(episode.steps),
        model_decisions=sum(step.choice.by == "model" for step in episode.steps),
        replies=len(calls),
        invalid_replies=_invalid_replies(episode.steps),
        cut_off_replies=sum(call.cut_off for call in calls if not call.readable),
        empty_replies=sum(not call.reply and not call.cut_off for call in calls),
        opponent_invalid_replies=episode.opponent_invalid_replies,
        tokens=sum(call.prompt_tokens + call.reply_tokens for call in calls),
        seconds=episode.seconds,
    )


def _invalid_replies(steps: Sequence[Step]) -> int:
    return sum(not call.readable for step in steps for call in step.choice.calls)

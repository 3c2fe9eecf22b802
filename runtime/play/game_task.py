"""A game as a task. It offers a free follower, unless its episodes cost money."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...skillbank.search.interfaces import Attempt, Scores
from ...skillbank.skill import Bank
from ...traces.records import Episode
from .arena import Arena
from .episodes import play_graph
from .jobs import Job, Outcome, Player, scores_of
from .tasks import Runner, Task


class GameTask(Task):
    """`agent` plays against the run's real opponents."""

    def __init__(self, arena: Arena[Any], agent: Player) -> None:
        self._arena, self._agent, game = arena, agent, arena.game
        self.name, self.rules, self.episode_cost = game.name, game.rules, game.episode_cost
        self.follower = None if game.episode_cost else GameFollower(arena)

    async def run(self, bank: Bank, case: int) -> Episode:
        return await play_graph(self._job(Attempt("", bank, case)), self._arena.seat_for)

    async def play(self, runner: Runner, attempts: Sequence[Attempt]) -> None:
        """Play them as jobs, which are tried again if they fail and can run on a cluster."""
        await self._arena.play_jobs("the trials", [*map(self._job, attempts)], on_trial=True)

    def _job(self, attempt: Attempt) -> Job:
        return self._arena.job(attempt.batch, replace(self._agent, bank=attempt.bank), attempt.case)


@dataclass(frozen=True, slots=True)
class GameFollower:
    """Plays against bots, on every core."""

    arena: Arena[Any]

    @property
    def step_cost(self) -> float:
        return self.arena.game.step_cost

    async def explore(self, batch: str, bank: Bank, share: float, seeds: Sequence[int]) -> int:
        player, bots = Player("follower", bank, explore=share), Player(self.arena.bots)
        return _scores(await self.arena.play(batch, player, seeds, bots)).steps

    async def scores(self, banks: Sequence[Bank], seeds: Sequence[int]) -> list[Scores]:
        """Only the outcomes are kept, in the round's journal."""
        arena, journal = self.arena, self.arena.ledger.journal
        assert journal
        spec, bots = arena.settings.spec, Player(arena.bots)
        players = [(Player("follower", bank), bank.digest()) for bank in banks]
        jobs = [
            Job(spec, seed, player, bots, entry=journal.entry(seed, digest))
            for seed in seeds
            for player, digest in players
        ]
        known = [job.entry and journal.recall(job.entry, Outcome) for job in jobs]
        played = iter(await arena.run([j for j, had in zip(jobs, known, strict=True) if not had]))
        outcomes = [outcome or next(played) for outcome in known]
        return [_scores(outcomes[index :: len(banks)]) for index in range(len(banks))]


def _scores(outcomes: Sequence[Outcome]) -> Scores:
    return Scores(scores_of(outcomes), sum(outcome.decisions for outcome in outcomes))

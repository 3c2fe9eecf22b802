"""The skill-bank agent's context for one round: its budgets, its memory, and its means of play."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import TypeVar

from ..agents.bank_prompts import BankContext
from ..agents.curator import Curator
from ..agents.sampler import Samplers
from ..runtime.config.settings import EvolveConfig
from ..runtime.play.arena import Arena
from ..runtime.play.jobs import Job, Outcome, Player, scores_of
from ..runtime.reports import BankReport, Exploration
from ..skillbank.evidence.downsampling import EPISODE_BYTES, downsampled
from ..skillbank.search import precedents
from ..skillbank.search.gate import Scores, Trial
from ..skillbank.search.policy import Mining
from ..skillbank.skill import Bank
from ..traces.records import Call, Episode, Role
from ..traces.replay import Kept, refill
from ..traces.seeds import Purpose, derive, seeds_for
from ..training.data.bank_questions import ScoredQuestion

T = TypeVar("T")

FEWEST_SEEDS, MOST_SEEDS = 12, 1_000
REUSED_EXPLORATIONS = 3
# For a batch, and for a step at a cost of 1, which in no built-in game takes so much.
BATCH_BYTES, STEP_BYTES = 48_000_000, 24_000


@dataclass
class Workshop:
    """`agent` plays the trials. `past` has earlier rounds' reports; the lists gather this one's."""

    arena: Arena[EvolveConfig]
    round: int
    agent: Player
    samplers: Samplers
    past: Sequence[BankReport]
    trials: list[Trial] = field(default_factory=list)
    dropped: list[tuple[str, str]] = field(default_factory=list)
    explored: list[Exploration] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    scored_questions: list[ScoredQuestion] = field(default_factory=list)
    paid_trials: int = 0

    def __post_init__(self) -> None:
        self.replay: tuple[Kept, ...] = self.past[-1].replay if self.past else ()
        self._loaded: dict[tuple[str, int], list[Episode]] = {}

    @property
    def settings(self) -> Mining:
        return self.arena.settings.mining

    def report(self) -> BankReport:
        return BankReport(
            tuple(self.trials),
            tuple(self.dropped),
            tuple(self.explored),
            self.replay,
            tuple(self.calls),
        )

    def announce(self, doing: str, total: int | None = None) -> None:
        self.arena.progress.stage(f"Round {self.round}: {doing}", total)

    def brief(self, role: Role, bank: Bank) -> BankContext:
        settings = self.arena.settings
        return BankContext(
            settings.part(role).style or "full", self.arena.game, bank, settings.max_prompt_tokens
        )

    def curator(self, role: Role, bank: Bank, attempt: int | None) -> Curator:
        seed = derive(self.arena.settings.seed, self.round, role, attempt)
        sampler, warn = self.samplers.get(role), self.arena.progress.warn
        return Curator(sampler, self.brief(role, bank), seed, self.calls, warn)

    def scored(
        self,
        role: Role,
        bank: Bank,
        ask: Callable[[BankContext, T, Random], Iterable[ScoredQuestion]],
        about: T,
    ) -> None:
        """Keep some questions to train on, if this role is trained."""
        settings = self.arena.settings
        if role in settings.bases:
            rng = Random(derive(settings.seed, self.round, len(self.scored_questions)))
            self.scored_questions += ask(self.brief(role, bank), about, rng)

    def seeds(self, purpose: Purpose, attempt: int | None) -> range:
        return seeds_for(purpose, self.arena.settings.seed, self.round, attempt)

    def budget(self, steps: int) -> float:
        """A number of steps at a cost of 1, as steps of this game at this run's effort."""
        return steps * self.settings.effort / self.arena.game.step_cost

    def afford(self, steps: int, steps_per_seed: float) -> int:
        return min(max(int(self.budget(steps) / max(steps_per_seed, 1)), FEWEST_SEEDS), MOST_SEEDS)

    def load(self, episodes: Iterable[tuple[str, int]]) -> dict[str, list[Episode]]:
        """Saved episodes that finished, from their batches and seeds, by batch.

        A large one is thinned as it is read, so that only one is ever whole in memory.
        """
        wanted = dict.fromkeys(episodes)
        counts = Counter(batch for batch, _ in wanted)
        batches: dict[str, list[Episode]] = {}
        for batch, seed in wanted:
            if (batch, seed) not in self._loaded:
                self._loaded[batch, seed] = [
                    downsampled(episode, self._allowance(episode, counts[batch]))
                    for episode in self.arena.episodes(batch, [seed])
                ]
            if finished := self._loaded[batch, seed]:
                batches.setdefault(batch, []).extend(finished)
        return batches

    def forget_all_but(self, episodes: Iterable[tuple[str, int]]) -> None:
        self._loaded = {key: self._loaded[key] for key in episodes if key in self._loaded}

    def _allowance(self, episode: Episode, batch_size: int) -> float:
        """Its share of a batch, or what its steps were charged to the budget, if that is more."""
        charged = STEP_BYTES * self.arena.game.step_cost * len(episode.steps)
        return min(max(BATCH_BYTES / batch_size, charged), EPISODE_BYTES)

    def keep(self, batches: Mapping[str, Sequence[Episode]]) -> None:
        """Offer episodes to the replay buffer."""
        arrivals = [Kept(b, e.seed, e.score or 0.0) for b, batch in batches.items() for e in batch]
        self.replay = refill(self.replay, arrivals, self.settings.replay)

    def explorations(self, bank: Bank) -> list[tuple[str, int]]:
        """The latest episodes that explored around this bank. They pile up while it is stuck."""
        policy_id = bank.policy_id()
        every = [*(done for report in self.past for done in report.explored), *self.explored]
        latest = [done for done in every if done.policy_id == policy_id][-REUSED_EXPLORATIONS - 1 :]
        return [(done.batch, done.first_seed + n) for done in latest for n in range(done.count)]

    def trials_of(self, bank: Bank) -> list[Trial]:
        """Every trial of a change to this bank, oldest first."""
        policy_id = bank.policy_id()
        trials = [*(trial for report in self.past for trial in report.trials), *self.trials]
        return [trial for trial in trials if trial.old == policy_id]

    def ruled_out(self, bank: Bank) -> set[str]:
        """The conducts not to propose: rejected, dropped, tried this round or tried too often."""
        policy_id = bank.policy_id()
        dropped = [*(pair for report in self.past for pair in report.dropped), *self.dropped]
        return {
            policy_id,
            *(new for old, new in dropped if old == policy_id),
            *(trial.new for trial in self.trials if trial.old == policy_id),
            *precedents.exhausted(self.trials_of(bank)),
        }

    def pending(self, bank: Bank) -> Trial | None:
        return precedents.most_hopeful(self.trials_of(bank), self.ruled_out(bank))

    async def follow(self, banks: Sequence[Bank], seeds: Sequence[int]) -> list[Scores]:
        """The follower plays against bots, which costs nothing. Only the outcomes are kept."""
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
        return [scores_and_steps(outcomes[index :: len(banks)]) for index in range(len(banks))]

    async def play(self, banks: Sequence[Bank], seeds: Sequence[int]) -> list[Scores]:
        """The real agent plays against its real opponents."""
        arena, tallies = self.arena, []
        for bank in banks:
            batch = f"{self.round:03}-gate-{bank.policy_id()}"
            tallies.append(
                scores_and_steps(await arena.play(batch, replace(self.agent, bank=bank), seeds))
            )
        return tallies


def scores_and_steps(outcomes: Sequence[Outcome]) -> Scores:
    return Scores(scores_of(outcomes), sum(outcome.decisions for outcome in outcomes))

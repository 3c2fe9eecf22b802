"""Everything live that a run needs to play: the game, the models, the store and the executor."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from ..agents.baselines import Baseline
from ..agents.seat import Agent
from ..agents.voice import Voices
from ..envs.table import first_table
from ..llm.embedders import Embedder
from ..llm.ledger import Ledger
from ..llm.vllm import Vllm
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import DamagedError, RunStoppedError
from ..traces.folder import RunFolder
from ..traces.records import BANK_ROLES, Episode, Role
from ..traces.storage import load
from .agents import COSPLAY, PLAIN, graph_of
from .cast import Cast
from .config import Settings
from .executor import Executor
from .jobs import Job, Outcome, Player
from .playing import play_graph
from .progress import Progress
from .settling import BASELINES, OTHER_SEATS, seated

UNREADABLE_ALARM = 0.2

S = TypeVar("S", bound=Settings)


@dataclass
class Arena(Generic[S]):
    settings: S
    cast: Cast
    folder: RunFolder
    progress: Progress
    executor: Executor
    store: SkillStore | None
    embedder: Embedder | None = None

    def __post_init__(self) -> None:
        self.game = first_table(self.settings.spec).traits
        self._graph, self._usual_graph = graph_of(self.settings.agent), graph_of(COSPLAY)
        self._named = {seat: part.model for seat, part in seated(self.settings).items()}

    @property
    def ledger(self) -> Ledger:
        return self.cast.ledger

    @property
    def has_model(self) -> bool:
        return "action" in self.cast.agent

    @property
    def served(self) -> list[Vllm]:
        return list(dict.fromkeys(m for m in self.cast.models.values() if isinstance(m, Vllm)))

    @property
    def bots(self) -> Baseline:
        """Who fills the other seats when no model may: for screening and in copies of the game."""
        return self._baseline(OTHER_SEATS) or ("greedy" if self.game.has_greedy else "random")

    @property
    def rivals(self) -> Player:
        """Who the agent is measured against. Never itself: that would move the yardstick too."""

        def player(seat: str) -> Player:
            if seat in self.cast.opponents:
                return Player("opponent", temperature=self.settings.temperature)
            return Player(self._baseline(seat) or self.bots)

        seats = {seat: player(seat) for seat in self._named if seat != OTHER_SEATS}
        return replace(player(OTHER_SEATS), seats=seats)

    def player(self, bank: Bank, adapters: Mapping[Role, Path]) -> Player:
        """The real agent, which without a model is the follower."""
        if not self.has_model and self.settings.agent in (COSPLAY, *PLAIN):
            return Player("follower", bank)
        settings = self.settings
        return Player("cosplay", bank, adapters, settings.guard == "on", settings.temperature)

    def sparring_partners(self, player: Player) -> Player:
        """Who the agent plays with when it is not being measured against an earlier self."""
        return player if self._named.get(OTHER_SEATS) == "self" else self.rivals

    def voices(self, player: Player) -> Voices:
        """The agent's, each with its adapter."""
        own = self.cast.agent
        return {role: replace(own[role], adapter=player.adapters.get(role)) for role in own}

    async def serve(self, adapters: Mapping[Role, Path]) -> None:
        for model in self.served:
            await model.swap([adapters[r] for r in adapters if self.cast.models[r] is model])

    async def run(self, jobs: Sequence[Job]) -> list[Outcome]:
        return await self.executor.run(jobs, self, self.progress.advance)

    async def play_here(self, job: Job) -> Episode:
        return await play_graph(job, self._agent_of)

    async def play(
        self, batch: str, player: Player, seeds: Sequence[int], others: Player | None = None
    ) -> list[Outcome]:
        """Play and save a batch of episodes, picking up those already saved."""
        others = (others or self.rivals) if len(self.game.seats) > 1 else Player("random")
        spec = self.settings.spec
        jobs = [Job(spec, seed, player, others, self.folder.episode(batch, seed)) for seed in seeds]
        outcomes = await self.run(jobs)
        self._check(batch, outcomes)
        return outcomes

    def check_facts(self, bank: Bank, episodes: Sequence[Episode]) -> None:
        """Warn of a brought skill whose conditions cannot hold, as after a slip of the pen."""
        views = [step.view for episode in episodes for step in episode.steps]
        for skill in bank.skills:
            if strangers := skill.strangers(views):
                self.progress.warn(
                    f"{skill.name} uses the fact {strangers[0]!r}, which {self.game.name} has not "
                    "shown. See the facts with `cosplay play`, and correct the bank."
                )
            for condition in skill.mistyped(views):
                self.progress.warn(
                    f"In {skill.name}, `{condition}` mixes words with numbers, so it never holds. "
                    "See the facts with `cosplay play`, and correct the bank."
                )

    def episodes(self, batch: str, seeds: Sequence[int]) -> list[Episode]:
        """The saved episodes of a batch that finished.

        They are given this run's game, since a file that a saved episode names must not be run.
        """
        episodes = []
        for seed in seeds:
            try:
                episodes.append(load(path := self.folder.episode(batch, seed), Episode))
            except DamagedError:
                self.progress.warn(f"{path} is damaged, so the run learns without it.")
        return [replace(e, game=self.settings.spec) for e in episodes if not e.error]

    def _baseline(self, seat: str) -> Baseline | None:
        return next((name for name in BASELINES if name == self._named.get(seat)), None)

    def _agent_of(self, player: Player, seat: str) -> Agent:
        opponents, voices = self.cast.opponents, self.voices(player)
        if player.kind == "opponent":
            voices = opponents.get(seat) or opponents[OTHER_SEATS]
        elif player.kind == "teacher":
            voices = self.cast.teacher
        sampling = {
            role: replace(voice, temperature=player.temperature, keeps_tokens=player.take > 0)
            for role, voice in voices.items()
            if role not in BANK_ROLES
        }
        return Agent(
            self._usual_graph if player.kind == "opponent" else self._graph,
            sampling,
            player.bank,
            self.store,
            player.guard,
            player.take,
            self.embedder,
            player.memory if player.practising else deepcopy(player.memory),
            player.practising,
        )

    def _check(self, batch: str, outcomes: Sequence[Outcome]) -> None:
        errors = [outcome.error for outcome in outcomes if outcome.error]
        if len(errors) == len(outcomes):
            raise RunStoppedError(f"No episode of {batch} finished. {errors[0]}")
        if len(errors) > self.settings.max_failures * len(outcomes):
            raise RunStoppedError(
                f"{len(errors)} of {len(outcomes)} episodes of {batch} failed. "
                f"{errors[0].rstrip('.')}. Put that right, or raise `max_failures`."
            )
        if errors:
            self.progress.warn(f"{len(errors)} of {len(outcomes)} episodes failed: {errors[0]}")
        invalid = sum(outcome.invalid_replies for outcome in outcomes)
        replies = sum(outcome.replies for outcome in outcomes)
        if invalid > UNREADABLE_ALARM * replies:
            self.progress.warn(
                f"{invalid} of {replies} replies in {batch} were unreadable, so many moves were "
                f"random. {_likely_cause(outcomes)}"
            )
        if invalid := sum(outcome.opponent_invalid_replies for outcome in outcomes):
            self.progress.warn(f"{invalid} of the opponents' replies in {batch} were unreadable.")


def _likely_cause(outcomes: Sequence[Outcome]) -> str:
    cut_off = sum(outcome.cut_off_replies for outcome in outcomes)
    empty = sum(outcome.empty_replies for outcome in outcomes)
    other = sum(outcome.invalid_replies for outcome in outcomes) - cut_off - empty
    if cut_off >= max(empty, other):
        return (
            f"{cut_off} were cut off. Raise max_tokens or set `thinking = false`, in a new folder."
        )
    if empty >= other:
        return f"{empty} were empty, as when a server hides a refusal. Try `cosplay check`."
    return f"{other} named no legal answer. Try --style brief, or a stronger model."

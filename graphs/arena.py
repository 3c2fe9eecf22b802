"""Everything live that a run needs to play: the game, the models, the store and the executor."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar, get_args

from ..agents.baselines import Baseline
from ..agents.decision import Agent
from ..agents.voice import Voice
from ..agents.wording import Style
from ..envs.table import first_table
from ..llm.loading import NO_MODEL, load_model
from ..llm.model import Model
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import CosplayError, InputError, unknown
from ..traces.folder import RunFolder
from ..traces.records import Episode, Role
from ..traces.storage import load
from .config import Preset, Settings
from .executor import Executor
from .jobs import Job, Outcome, Player
from .progress import Progress

SMALL_MODEL = 1_000_000_000
UNREADABLE_ALARM = 0.2
_PLAIN_OPPONENTS = (*get_args(Baseline), "self")

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, slots=True)
class Cast:
    """The loaded models of the agent and of the other seats. Either may be absent."""

    agent: Model | None
    opponent: Model | None


@dataclass
class Arena(Generic[S]):
    settings: S
    cast: Cast
    folder: RunFolder
    progress: Progress
    store: SkillStore | None

    def __post_init__(self) -> None:
        self.game = first_table(self.settings.spec).traits
        self.executor = Executor(self.settings.concurrency, self._agent_of)

    @property
    def has_model(self) -> bool:
        return self.cast.agent is not None

    @property
    def bots(self) -> Baseline:
        """Who fills the other seats when no model may: for screening and in copies of the game."""
        match self.settings.opponent:
            case "random" | "first" | "greedy" as name:
                return name
        return "greedy" if self.game.has_greedy else "random"

    @property
    def rivals(self) -> Player:
        """Who the agent is measured against. Never itself: that would move the yardstick too."""
        if self.cast.opponent:
            return Player("opponent", temperature=self.settings.temperature)
        return Player(self.bots)

    def player(self, bank: Bank, adapters: Mapping[Role, Path]) -> Player:
        """The real agent, which without a model is the follower."""
        if not self.has_model:
            return Player("follower", bank)
        settings = self.settings
        return Player("cosplay", bank, adapters, settings.guard == "on", settings.temperature)

    def sparring_partners(self, player: Player) -> Player:
        """Who the agent plays with when it is not being measured against an earlier self."""
        return player if self.settings.opponent == "self" else self.rivals

    def voice(self, adapters: Mapping[Role, Path]) -> Voice | None:
        model, settings = self.cast.agent, self.settings
        if model is None:
            return None
        return Voice(
            model,
            settings.style,
            settings.temperature,
            settings.max_tokens,
            settings.prompt_tokens,
            adapters,
        )

    async def play(
        self, batch: str, player: Player, seeds: Sequence[int], others: Player | None = None
    ) -> list[Outcome]:
        """Play and save a batch of episodes, picking up those already saved."""
        others = (others or self.rivals) if len(self.game.seats) > 1 else Player("random")
        spec = self.settings.spec
        jobs = [Job(spec, seed, player, others, self.folder.episode(batch, seed)) for seed in seeds]
        outcomes = await self.executor.run(jobs, self.progress.advance)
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
        """The saved episodes of a batch that finished."""
        episodes = (load(self.folder.episode(batch, seed), Episode) for seed in seeds)
        return [episode for episode in episodes if not episode.error]

    def close(self) -> None:
        self.executor.close()

    def _agent_of(self, player: Player) -> Agent:
        if player.kind == "opponent":
            assert self.cast.opponent
            style: Style = "brief" if _preset_for(self.cast.opponent) == "small" else "full"
            voice = Voice(
                self.cast.opponent,
                style,
                player.temperature,
                self.settings.max_tokens,
                self.settings.prompt_tokens,
            )
            return Agent(voice)
        own = self.voice(player.adapters)
        assert own
        voice = replace(own, temperature=player.temperature)
        return Agent(voice, player.bank, self.store, player.guard)

    def _check(self, batch: str, outcomes: Sequence[Outcome]) -> None:
        errors = [outcome.error for outcome in outcomes if outcome.error]
        if len(errors) == len(outcomes):
            raise CosplayError(
                f"No episode of {batch} finished. {errors[0].rstrip('.')}. "
                f"Once that is put right, resume with --out {self.folder.path}"
            )
        if errors:
            self.progress.warn(f"{len(errors)} of {len(outcomes)} episodes failed: {errors[0]}")
        invalid = sum(outcome.invalid_replies for outcome in outcomes)
        if invalid > UNREADABLE_ALARM * sum(outcome.replies for outcome in outcomes):
            self.progress.warn(
                f"{invalid} replies in {batch} were unreadable, so many moves were random. "
                "Try --style brief, a larger max_tokens or a stronger model."
            )
        if invalid := sum(outcome.opponent_invalid_replies for outcome in outcomes):
            self.progress.warn(f"{invalid} of the opponents' replies in {batch} were unreadable.")


@asynccontextmanager
async def casting(configs: Sequence[S], progress: Progress) -> AsyncIterator[list[tuple[S, Cast]]]:
    """Load each model once, and settle each config's preset, which depends on its model."""
    for config in configs:
        _check_opponent(config)
    async with AsyncExitStack() as stack:

        @cache
        def hire(name: str, base_url: str | None) -> Model:
            progress.stage(f"Loading {name}")
            model = load_model(name, base_url)
            if close := getattr(model, "aclose", None):
                stack.push_async_callback(close)
            return model

        def cast(config: S) -> tuple[S, Cast]:
            agent = None if config.model == NO_MODEL else hire(config.model, config.base_url)
            opponent = None
            if config.opponent and config.opponent not in _PLAIN_OPPONENTS:
                opponent = hire(config.opponent, config.opponent_base_url)
            return config.with_preset(_preset_for(agent)), Cast(agent, opponent)

        yield [cast(config) for config in configs]


def _check_opponent(settings: Settings) -> None:
    if (name := settings.opponent) is None:
        return
    game = first_table(settings.spec).traits
    if len(game.seats) == 1:
        raise InputError(f"{game.name} has one seat. Leave out --opponent.")
    if name == "greedy" and not game.has_greedy:
        raise InputError(f"{game.name} has no greedy rule. Use --opponent random.")
    if name not in _PLAIN_OPPONENTS and ":" not in name and not settings.opponent_base_url:
        raise unknown(
            "opponent",
            name,
            [*_PLAIN_OPPONENTS, "PROVIDER:MODEL", "hf:MODEL", "a name at --opponent-base-url"],
        )


def _preset_for(model: Model | None) -> Preset:
    if model is None:
        return "model-free"
    return "small" if getattr(model, "parameters", SMALL_MODEL) < SMALL_MODEL else "standard"

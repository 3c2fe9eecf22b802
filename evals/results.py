"""Results. A failed episode is counted and never scored, and no figure goes without its n."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, Self

from ..agents import prompts
from ..envs.registry import edition
from ..graphs.agents import COSPLAY, edition_of
from ..graphs.arena import Arena
from ..graphs.config import Settings
from ..graphs.jobs import Outcome, Player, scores_of
from ..graphs.presets import departures
from ..graphs.reports import Run
from ..graphs.settling import OTHER_SEATS, seated
from ..llm.adapters import digest
from ..traces.records import BANK_ROLES, Facts, Role
from ..traces.seeds import derive
from ..traces.statistics import Estimate, estimate_score, paired_gap
from .paper import Quoted, quoted


@dataclass(frozen=True, slots=True)
class Versions:
    """Of all that a score depends on. A user's code, a bank and adapters go by a digest."""

    game: str
    agent: str | None
    prompts: int | None
    bank: str | None
    adapters: str | None
    cosplay: str


@dataclass(frozen=True, slots=True)
class Result:
    """One agent on one game's test seeds.

    `model_share` is the share of decisions that a model made, as opposed to the guard or chance.
    `breakdown` splits the score by such facts as role. A game with few starts is `in_sample`.
    Under the `paper` preset, `departures` lists what differs from the paper's setting.
    `tokens` are the agent's own, and `seconds` is the sum over episodes, which may have overlapped.
    `arm` says what the agent learned without. `batch` is the folder that holds its episodes.
    """

    game: str
    agent: str
    episodes: int
    failed: int
    mean: float
    ci95: tuple[float | None, float | None]
    scores: tuple[float, ...]
    seeds: tuple[int, ...]
    invalid_replies: int
    model_share: float
    model: str | None
    guard: bool | None
    style: str | None
    facts: str
    opponent: str | None
    opponent_invalid_replies: int
    bank_version: int | None
    adapters: tuple[str, ...]
    in_sample: bool
    options: Facts
    versions: Versions
    tokens: int
    seconds: float = field(compare=False)
    arm: tuple[str, ...] = ()
    quoted: tuple[Quoted, ...] = ()
    breakdown: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    other_models: dict[Role, str] = field(default_factory=dict)
    departures: tuple[str, ...] = ()
    baselines: tuple["Result", ...] = ()
    batch: str = field(default="", compare=False)

    @classmethod
    def of(
        cls,
        arena: Arena[Any],
        agent: str,
        player: Player,
        others: Player,
        outcomes: Sequence[Outcome],
    ) -> Self:
        settings, game, scores = arena.settings, arena.game, scores_of(outcomes)
        score = estimate_score(list(scores.values()))
        decisions = sum(outcome.decisions for outcome in outcomes)
        named = {seat: part.name for seat, part in seated(settings).items()}
        usual = named.pop(OTHER_SEATS, others.kind)
        if usual == "self" and others is not player:
            usual = others.kind
        opponent = ", ".join([usual, *(f"{seat}: {name}" for seat, name in named.items())])
        models = {
            role: settings.part(role).name for role in settings.cast_roles if role not in BANK_ROLES
        }
        as_json = settings.model_dump(mode="json")
        return cls(
            game=game.name,
            agent=agent,
            episodes=len(scores),
            failed=len(outcomes) - len(scores),
            mean=score.mean,
            ci95=(score.low, score.high),
            scores=tuple(scores.values()),
            seeds=tuple(scores),
            invalid_replies=sum(outcome.invalid_replies for outcome in outcomes),
            model_share=sum(outcome.model_decisions for outcome in outcomes) / max(decisions, 1),
            model=models["action"] if player.uses_model else None,
            guard=player.guard if player.uses_model else None,
            style=settings.part("action").style if player.uses_model else None,
            facts=settings.facts,
            opponent=opponent if len(game.seats) > 1 else None,
            opponent_invalid_replies=sum(outcome.opponent_invalid_replies for outcome in outcomes),
            bank_version=player.bank.version if player.kind in ("cosplay", "follower") else None,
            adapters=tuple(path.name for path in player.adapters.values()),
            in_sample=game.starts is not None,
            options=settings.options,
            versions=versions(arena, player),
            tokens=sum(outcome.tokens for outcome in outcomes),
            seconds=sum(outcome.seconds for outcome in outcomes),
            arm=tuple(_arm(settings)) if player.kind in ("cosplay", "follower") else (),
            quoted=quoted(settings, len(game.seats)),
            breakdown={fact: _split(outcomes, fact) for fact in game.breakdown},
            other_models={
                r: m for r, m in models.items() if player.uses_model and m != models["action"]
            },
            departures=tuple(
                departures(as_json, len(game.seats)) if settings.preset == "paper" else ()
            ),
        )

    def by_seed(self) -> dict[int, float]:
        return dict(zip(self.seeds, self.scores, strict=True))

    def conditions(self) -> list[str]:
        """What a reader needs beside the figures, in sentences."""
        notes = [
            f"Facts: {self.facts}" + (", beyond the paper's." if self.facts == "full" else ".")
        ]
        if self.model:
            notes.append(f"Model: {self.model}, {self.style} prompts.")
            notes += [f"For {role}: {model}." for role, model in self.other_models.items()]
        elif self.agent == COSPLAY:
            notes.append("There is no model, so the follower played for cosplay.")
        if self.opponent:
            notes.append(f"Other seats: {self.opponent}.")
        if self.in_sample:
            notes.append("This game has few starts, so scores are in-sample.")
        if self.arm:
            notes.append(f"Training arm: {', '.join(self.arm)}.")
        if self.departures:
            notes.append(f"Unlike in the paper: {'; '.join(self.departures)}.")
        return notes


def versions(arena: Arena[Any], player: Player) -> Versions:
    adapters = sorted((role, digest(path)) for role, path in player.adapters.items())
    return Versions(
        edition(arena.settings.game) or arena.game.version,
        edition_of(arena.settings.agent) if player.kind == "cosplay" else None,
        prompts.VERSION if player.uses_model else None,
        player.bank.conduct() if player.bank.skills else None,
        f"{derive(adapters):08x}" if adapters else None,
        version("cosplay-agents"),
    )


def _arm(settings: Settings) -> Sequence[str]:
    if run := getattr(settings, "from_run", None):
        return tuple(Run(run).settings["arm"])
    return tuple(getattr(settings, "arm", ()))


@dataclass(frozen=True, slots=True)
class Difference:
    """`second` minus `first`, paired by seed."""

    first: str
    second: str
    difference: float
    ci95: tuple[float | None, float | None]
    pairs: int


def difference(first: Result, second: Result) -> Difference | None:
    """None if the two finished no seed in common."""
    if (gap := paired_gap(first.by_seed(), second.by_seed())) is None:
        return None
    return Difference(first.agent, second.agent, gap.mean, (gap.low, gap.high), gap.n)


def _split(outcomes: Sequence[Outcome], fact: str) -> dict[str, Estimate]:
    scores: dict[str, list[float]] = {}
    for outcome in outcomes:
        if outcome.score is not None and fact in outcome.opening:
            scores.setdefault(str(outcome.opening[fact]), []).append(outcome.score)
    return {value: estimate_score(scores[value]) for value in sorted(scores)}

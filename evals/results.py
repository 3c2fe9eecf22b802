"""Results. A failed episode is counted and never scored, and no figure goes without its n."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from ..graphs.arena import Arena
from ..graphs.cast import OTHER_SEATS, seated
from ..graphs.jobs import Outcome, Player, scores_of
from ..graphs.presets import departures
from ..traces.records import DECISION_ROLES, Role
from ..traces.statistics import Estimate, estimate, estimate_score, paired


@dataclass(frozen=True, slots=True)
class Result:
    """One agent on one game's test seeds.

    `model_share` is the share of decisions that a model made, as opposed to the guard or chance.
    `breakdown` splits the score by such facts as role. A game with few starts is `in_sample`.
    Under the `paper` preset, `departures` lists what differs from the paper's setting.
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
    breakdown: dict[str, dict[str, Estimate]] = field(default_factory=dict)
    other_models: dict[Role, str] = field(default_factory=dict)
    departures: tuple[str, ...] = ()
    baselines: tuple["Result", ...] = ()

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
        models = {role: settings.part(role).name for role in DECISION_ROLES}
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
            breakdown={fact: _split(outcomes, fact) for fact in game.breakdown},
            other_models={
                r: m for r, m in models.items() if player.uses_model and m != models["action"]
            },
            departures=tuple(
                departures(as_json, len(game.seats)) if settings.preset == "paper" else ()
            ),
        )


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
    gaps = paired(*(dict(zip(r.seeds, r.scores, strict=True)) for r in (first, second)))
    if not gaps:
        return None
    gap = estimate(gaps)
    return Difference(first.agent, second.agent, gap.mean, (gap.low, gap.high), gap.n)


def _split(outcomes: Sequence[Outcome], fact: str) -> dict[str, Estimate]:
    scores: dict[str, list[float]] = {}
    for outcome in outcomes:
        if outcome.score is not None and fact in outcome.opening:
            scores.setdefault(str(outcome.opening[fact]), []).append(outcome.score)
    return {value: estimate_score(scores[value]) for value in sorted(scores)}

"""Estimates a job's tokens and cost by stage, with no model called and nothing written.

A stand-in plays a few episodes through the real prompts, which gives the cost of a decision. How
many decisions a game takes depends on how well it is played, so every figure is a range.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from ..agents.curator import DOUBTS_ASKED
from ..agents.writer import MOST_CALLS
from ..graphs.training_data import SELECTION_SHARE
from ..llm.choices import answer_line
from ..llm.embedders import LEXICAL, load_embedder
from ..llm.ledger import Ledger
from ..llm.loading import Source
from ..llm.metered import FEWEST_CHARACTERS, USUAL_CHARACTERS
from ..llm.model import Model, Reply, Request
from ..runtime.budget import ledger_for, stated
from ..runtime.config.resolving import resolved
from ..runtime.config.settings import EvolveConfig, Settings
from ..runtime.opening import resumed
from ..runtime.plan import PAIRS
from ..runtime.play.arena import Arena
from ..runtime.play.executor import Executor
from ..runtime.play.jobs import Player
from ..runtime.play.models import models_of
from ..runtime.progress import Progress
from ..runtime.sync import run_sync
from ..skillbank.files import read_bank
from ..skillbank.search.shared_trials import WAVE
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.records import BANK_ROLES, Usage
from ..traces.seeds import seeds_for
from .config import EvalConfig, completed
from .measuring import controls, paid_episodes
from .suites import Suite

REPLY_TOKENS = 200
REHEARSALS, SAMPLED_LENGTHS = 2, 8


@dataclass(frozen=True, slots=True)
class Expense:
    """The least and the most that a stage is likely to ask of one model."""

    game: str
    stage: str
    model: str
    calls: tuple[int, int]
    prompt_tokens: tuple[int, int]
    reply_tokens: tuple[int, int]
    cost: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class Forecast:
    expenses: tuple[Expense, ...]
    assumptions: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Item:
    """From `low` to `high` times this usage."""

    stage: str
    usage: Usage
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class _Rehearsal:
    """What `decisions` of the agent's cost, and how many there are in a short and a long game."""

    usage: Sequence[Usage]
    decisions: int
    short: float
    long: float

    def play(
        self, stage: str, episodes: tuple[int, int], seat: str | None = "agent"
    ) -> Iterator[_Item]:
        """With the agent in its seat, a teacher by this name, or no model."""
        low, high = episodes[0] * self.short, episodes[1] * self.long
        for usage in self.usage:
            if not usage.role.startswith("opponent"):
                if seat is None:
                    continue
                usage = usage if seat == "agent" else replace(usage, model=seat)
            yield _Item(stage, usage, low / self.decisions, high / self.decisions)

    def call(self, model: str) -> Usage:
        """A typical question."""
        calls = sum(usage.calls for usage in self.usage) or 1
        prompt = sum(usage.prompt_tokens for usage in self.usage) // calls
        reply = sum(usage.reply_tokens for usage in self.usage) // calls
        return Usage("", model, 1, prompt or 1000, reply or REPLY_TOKENS)


class _StandIn:
    async def complete(self, request: Request) -> list[Reply]:
        rng = Random(request.seed)
        if request.choices:
            return [Reply(rng.choice(request.choices))]
        text = answer_line(rng.randint(1, request.numbered)) if request.numbered else "words " * 8
        return [Reply(text, reply_tokens=min(REPLY_TOKENS, request.max_tokens))]


def forecast(
    *configs: EvolveConfig | EvalConfig | Suite, out: str | os.PathLike[str] | None = None
) -> Forecast:
    """What `evolve` or `evaluate` would spend from the start. A run in `out` lends its settings."""
    suites = [each for each in configs if isinstance(each, Suite)]
    single = [each for each in configs if not isinstance(each, Suite)]
    listed = [*single, *(config for suite in suites for config in suite.configs)]
    found = run_sync(_forecast(listed, RunFolder(Path(out)) if out else None))
    skipped = [f"{game} is left out. {why}" for s in suites for game, why in s.skipped.items()]
    return replace(found, assumptions=(*found.assumptions, *skipped))


async def _forecast(
    configs: Sequence[EvolveConfig | EvalConfig], out: RunFolder | None
) -> Forecast:
    async def stand_in(source: Source) -> Model:
        return _StandIn()

    expenses, assumptions, budget = list[Expense](), [], None
    for config in configs:
        if isinstance(config, EvolveConfig):
            settings: Settings = resolved(
                resumed(config, out, Progress()) if out and out.manifest.exists() else config
            )
            bank = read_bank(config.bank) if config.bank else Bank()
        else:
            [settings], bank = completed([config]), config.skills()
        models = await models_of(settings, stand_in)
        with (
            TemporaryDirectory() as scratch,
            closing(SkillStore(embedder := load_embedder(LEXICAL))) as store,
            closing(Executor(settings.concurrency)) as executor,
        ):
            folder = RunFolder(Path(scratch))
            arena = Arena(
                settings, models, Ledger({}), folder, Progress(), executor, store, embedder
            )
            seen = await _rehearse(arena, bank)
            stages = _evolving if isinstance(config, EvolveConfig) else _evaluating
            items = list(stages(arena, seen))
        expenses += _summed(arena.game.name, items, ledger := ledger_for(settings))
        budget = stated(settings, ledger.budget) or budget
        assumptions.append(
            f"A game of {arena.game.name} takes {seen.short:.0f} to {seen.long:.0f} decisions, as "
            "with simple rules. Better play may take more."
        )
    assumptions.append(
        f"A token is {USUAL_CHARACTERS} characters, and a reasoned reply {REPLY_TOKENS} tokens. "
        "Digits and a chat template add to that, and a thinking model may use up to max_tokens."
    )
    return Forecast(tuple(expenses), (*assumptions, *filter(None, [budget])))


async def _rehearse(arena: Arena[Any], bank: Bank) -> _Rehearsal:
    if arena.game.episode_cost:
        raise InputError(
            f"An estimate plays some episodes, and those of {arena.game.name} cost money. "
            "Set --budget-cost instead: the run sizes itself to fit."
        )
    seeds = seeds_for("train", arena.settings.seed)[:SAMPLED_LENGTHS]
    player = arena.player(bank, {})
    played = await arena.play("own", player, seeds[:REHEARSALS], arena.sparring_partners(player))
    lengths = [
        [outcome.decisions for outcome in await arena.play(name, rule, seeds, Player(arena.bots))]
        for name, rule in (controls(arena) | {"follower": Player("follower", bank)}).items()
        if arena.game.suggests
    ] or [[outcome.decisions for outcome in played]]
    decisions = sum(outcome.decisions for outcome in played) or 1
    short, long = min(map(fmean, lengths)), max(map(max, lengths))
    return _Rehearsal(arena.ledger.usage, decisions, short, long)


def _evaluating(arena: Arena[Any], seen: _Rehearsal) -> Iterator[_Item]:
    episodes, rows = arena.settings.episodes or paid_episodes(arena), len(controls(arena))
    yield from seen.play("test", (episodes, episodes))
    yield from seen.play("practice", (arena.settings.practice,) * 2)
    if arena.rivals.uses_model:
        yield from seen.play("test", (rows * episodes, (rows + 1) * episodes), seat=None)


def _evolving(arena: Arena[Any], seen: _Rehearsal) -> Iterator[_Item]:
    settings: EvolveConfig = arena.settings
    own, mining = settings.rounds - bool(settings.teacher), settings.mining
    trial = 2 * (mining.gate_episodes or PAIRS) * bool(mining.agent_trials and arena.has_model)
    gate = (min(trial, 2 * WAVE) * (settings.guard == "off"), trial)
    if settings.teacher:
        teacher = settings.teacher.name if "teacher" in arena.models else None
        played = settings.episodes + settings.teacher_episodes
        yield from seen.play("teacher", (played + gate[0], played + gate[1]), teacher)
        if teacher:
            yield _Item("teacher", seen.call(teacher), 2, 2 * _questions(settings))
    yield from seen.play("play", (own * settings.episodes,) * 2)
    for role in (role for role in BANK_ROLES if role in arena.models):
        name, passes = settings.part(role).name, mining.changes + 1
        yield _Item(
            "mining", seen.call(name), own * (role != "segment"), own * passes * DOUBTS_ASKED
        )
        if role == "contract" and settings.part(role).style == "full":
            room = settings.part(role).max_prompt_tokens or settings.max_prompt_tokens
            whole = room * FEWEST_CHARACTERS // USUAL_CHARACTERS
            longest = settings.part(role).max_tokens or settings.max_tokens  # Sensors are long.
            yield _Item("mining", Usage(role, name, 1, whole, longest), 0, MOST_CALLS * own)
    yield from seen.play("gate", (min(own, 1) * gate[0], own * gate[1]))
    if settings.bases:
        groups, samples = settings.training.groups, own * settings.training.group_size
        most = groups * (1 + SELECTION_SHARE) + _questions(settings)
        yield _Item(
            "groups", seen.call(settings.part("action").name), samples * groups, samples * most
        )
    each = settings.validation_episodes  # A round that changes nothing is not validated again.
    yield from seen.play("validation", (each, (settings.rounds + 1) * each))
    # Before and after. Training adds two rows, and a third if the guard must be taken off.
    rows = 2 + bool(settings.bases) * (2 + (settings.guard == "on"))
    tests = settings.test_episodes
    yield from seen.play("test", (tests, rows * tests))
    yield from seen.play("test", ((len(controls(arena)) + 1) * tests,) * 2, seat=None)


def _questions(settings: EvolveConfig) -> int:
    """About as many training questions as a round can set."""
    return (settings.mining.changes + 1) * 3 * settings.training.questions


def _summed(game: str, items: Sequence[_Item], ledger: Ledger) -> Iterator[Expense]:
    for stage, model in dict.fromkeys((i.stage, i.usage.model) for i in items if i.high):
        own = [item for item in items if (item.stage, item.usage.model) == (stage, model)]
        low, high = (
            ledger.priced(_total(model, [(item.usage, getattr(item, end)) for item in own]))
            for end in ("low", "high")
        )
        yield Expense(
            game,
            stage,
            model,
            (low.calls, high.calls),
            (low.prompt_tokens, high.prompt_tokens),
            (low.reply_tokens, high.reply_tokens),
            None if low.cost is None or high.cost is None else (low.cost, high.cost),
        )


def _total(model: str, multiples: Sequence[tuple[Usage, float]]) -> Usage:
    counts = [(n * u.calls, n * u.prompt_tokens, n * u.reply_tokens) for u, n in multiples]
    calls, prompt_tokens, reply_tokens = (
        round(sum(column)) for column in zip(*counts, strict=True)
    )
    return Usage("", model, calls, prompt_tokens, reply_tokens)

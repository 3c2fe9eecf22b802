"""What the nodes of the co-evolution graph share: its state, and how to read that."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from langgraph.graph import StateGraph
from langgraph.runtime import Runtime
from typing_extensions import TypedDict  # Before Python 3.12, pydantic reads no other.

from ..agents.draft_checks import Checks
from ..agents.writer import Writer
from ..runtime.config.settings import EvolveConfig
from ..runtime.plan import PAIRS, Plan, covers_a_round, plan_for
from ..runtime.play.arena import Arena
from ..runtime.play.game_task import GameTask
from ..runtime.play.jobs import Player
from ..runtime.play.tasks import Runner
from ..skillbank.edits import Candidate
from ..skillbank.propose.proposers import EarlyEndings, Imitation, Pruning, Statistics, Vae
from ..skillbank.propose.tuning import Tuning
from ..skillbank.search.gate import PairedGate
from ..skillbank.search.interfaces import Judge, Proposer
from ..skillbank.search.shared_trials import SharedTrials
from ..skillbank.skill import Bank
from ..traces.errors import BudgetSpentError
from ..traces.records import Role
from ..traces.storage import load
from .search import Search

Context: TypeAlias = Runtime[Arena[EvolveConfig]]


class RoundState(TypedDict, total=False):
    round: int
    bank: int
    adapters: dict[Role, int]
    episodes: dict[str, list[int]]
    """The seeds, by batch, of the episodes whose states this round's groups are sampled at."""
    reward_scale: float | None
    played: int
    """How many episodes the round has played so far."""


RoundsGraph: TypeAlias = StateGraph[RoundState, Arena[EvolveConfig]]


def bank_of(state: RoundState, arena: Arena[EvolveConfig]) -> Bank:
    return load(arena.folder.bank(state["bank"]), Bank)


def agent_of(state: RoundState, arena: Arena[EvolveConfig]) -> Player:
    return arena.player(bank_of(state, arena), arena.folder.adapters(state["adapters"]))


def is_taught(round: int, arena: Arena[EvolveConfig]) -> bool:
    """A teacher takes the agent's place for the first round."""
    return round == 1 and arena.settings.teacher is not None


def leader_of(state: RoundState, round: int, arena: Arena[EvolveConfig]) -> Player:
    """Who plays this round's episodes, and its trials at the gate."""
    if not is_taught(round, arena):
        return agent_of(state, arena)
    bank, temperature = bank_of(state, arena), arena.settings.temperature
    return Player(
        "teacher" if "teacher" in arena.models else "follower", bank, temperature=temperature
    )


def plan_of(round: int, player: Player, arena: Arena[EvolveConfig]) -> Plan:
    """The settings' sizes for a round, or what the budget covers if the player costs money."""
    settings, mining = arena.settings, arena.settings.mining
    pairs = (mining.gate_episodes or PAIRS) * bool(mining.agent_trials)
    wanted = Plan(settings.episodes, settings.validation_episodes, pairs, round == settings.rounds)
    if not arena.is_paid(player):
        return wanted
    return plan_for(round, settings.rounds, wanted, arena.folder, arena.ledger, arena.progress)


def search_of(round: int, agent: Player, arena: Arena[EvolveConfig]) -> Search:
    """The round's task, proposers and judges, with `agent` as the player whose score counts."""
    settings, task, progress = arena.settings, GameTask(arena, agent), arena.progress
    runner = Runner(task, arena.folder, arena.ledger, progress, settings.seed)
    samplers = {} if is_taught(round, arena) and not agent.uses_model else arena.samplers(agent)
    plan, per, training = plan_of(round, agent, arena), settings.bank_per, settings.training

    miner = Vae(per) if settings.discovery == "vae" else Statistics(per)
    proposers: list[Proposer] = [miner, EarlyEndings(per), Pruning(per)]
    if "action" in agent.adapters:
        proposers.insert(0, Imitation(per))
    if task.follower:
        # A model cannot add weights up, so it gets a bank of them only if a program does that.
        is_added = not agent.uses_model or (
            agent.guard and settings.part("action").style == "brief"
        )
        sides = per or next(iter(arena.game.breakdown), None)
        announce = partial(progress.stage, f"Round {round}: tuning weights")
        proposers.append(Tuning(task.follower, settings.mining, is_added, sides, announce))
    can_try = plan.pairs or (task.follower and not agent.uses_model)
    if (sampler := samplers.get("contract")) and sampler.style == "full" and can_try:
        by, is_text = arena.game.breakdown, arena.game.text_world
        checks = Checks(task.follower, settings.mining, by, sensors=True, text_world=is_text)
        run = settings.rounds, arena.ledger, progress.warn
        writer = Writer(sampler, task.name, task.rules, *run, agent.uses_model, checks)
        if "contract" in settings.bases and not is_taught(round, arena):
            writer = replace(writer, groups=training.drafts, group_size=training.group_size)
        if agent.uses_model and not arena.game.has_move_facts:
            # Habits that are mined from the text would take paid trials from what is written.
            proposers = [Pruning(per)]
        proposers.append(writer)
        if not agent.uses_model and "contract" not in settings.bases:
            # A contract does not change the follower's score, so it is not worth a writer's call.
            samplers = {role: own for role, own in samplers.items() if role != "contract"}
    elif round == 1 and not arena.game.has_move_facts:
        progress.note("Statistics have little but the text to go on. A --writer can learn more.")

    def follower_vouches_for(candidate: Candidate) -> bool:
        """Whether the follower's score can stand for the agent's.

        It can if the follower is the agent, if the guard enforces the change, if the skill never
        applies, or if no paid trial is affordable.
        """
        enforced = candidate.mined and settings.guard == "on"
        unaffordable = candidate.mined and settings.mining.agent_trials > 0 and not plan.pairs
        return not agent.uses_model or candidate.dormant or enforced or unaffordable

    cases, covers = runner.cases("confirm", "trials"), partial(covers_a_round, arena.ledger)
    judges: list[Judge] = [SharedTrials(runner.within_budget, cases, plan.pairs, plan.last, covers)]
    if task.follower:
        judges.insert(0, PairedGate(task.follower, settings.mining, follower_vouches_for))
    trained = [*settings.bases], training.questions
    return Search(runner, proposers, judges, settings.mining, round, samplers, *trained)


async def play_within_budget(
    arena: Arena[EvolveConfig], batch: str, player: Player, seeds: Sequence[int]
) -> list[int]:
    """The seeds that were played before play's share of the budget ran out, if there are any."""
    if not seeds:
        return []
    try:
        with arena.ledger.reserving(arena.settings.mining.budget_reserve):
            await arena.play(batch, player, seeds, arena.sparring_partners(player))
    except BudgetSpentError:
        if not (played := [seed for seed in seeds if arena.folder.episode(batch, seed).exists()]):
            raise
        arena.progress.warn(
            f"Play has used its share of the budget after {len(played)} of {len(seeds)} episodes. "
            "The rest goes to mining and the gate."
        )
        return played
    return list(seeds)

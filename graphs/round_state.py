"""What the nodes of the co-evolution graph share: its state, and how to read that."""

from collections.abc import Sequence
from typing import TypeAlias, TypedDict

from langgraph.graph import StateGraph
from langgraph.runtime import Runtime

from ..runtime.config.settings import EvolveConfig
from ..runtime.play.arena import Arena
from ..runtime.play.jobs import Player
from ..skillbank.skill import Bank
from ..traces.errors import BudgetSpentError
from ..traces.records import Role
from ..traces.storage import load

Context: TypeAlias = Runtime[Arena[EvolveConfig]]


class RoundState(TypedDict, total=False):
    round: int
    bank: int
    adapters: dict[Role, int]
    episodes: dict[str, list[int]]
    """The seeds, by batch, of the episodes whose states this round's groups are sampled at."""
    reward_scale: float | None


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


async def play_within_budget(
    arena: Arena[EvolveConfig], batch: str, player: Player, seeds: Sequence[int]
) -> list[int]:
    """The seeds that were played before play's share of the budget ran out, if there are any."""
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

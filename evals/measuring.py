"""Plays the test seeds, which nothing that learns ever sees."""

from typing import Any

from ..envs.registry import edition
from ..graphs.arena import Arena
from ..graphs.jobs import Player
from ..llm.adapters import digest
from ..traces.seeds import derive, seeds_for
from .results import Result

FREE_EPISODES = 200
MODEL_EPISODES = 16
_SLOW_STEP_COST = 10


async def measure(
    arena: Arena[Any], agent: str, player: Player, episodes: int, others: Player | None = None
) -> Result:
    others = others or arena.rivals
    # The batch is named for everything that plays, so saved episodes serve only the same agent.
    adapters = [digest(path) for path in player.adapters.values()]
    game = arena.settings.game
    identity = derive(game, edition(game), player.bank.model_dump_json(), adapters, player.guard)
    batch = f"test-{player.kind}-{identity:08x}"
    arena.progress.stage(f"Testing on {arena.game.name}: {agent}", episodes)
    seeds = seeds_for("test", arena.settings.seed)[:episodes]
    outcomes = await arena.play(batch, player, seeds, others)
    if arena.settings.bank and agent == getattr(arena.settings, "agent", None):
        arena.check_facts(player.bank, arena.episodes(batch, seeds[:MODEL_EPISODES]))
    return Result.of(arena, agent, player, others, outcomes)


def controls(arena: Arena[Any]) -> dict[str, Player]:
    """The simple policies that every result stands beside."""
    greedy = {"greedy": Player("greedy")} if arena.game.has_greedy else {}
    return {"random": Player("random"), **greedy}


def free_episodes(arena: Arena[Any]) -> int:
    """How many episodes an agent without a model plays: many, unless they are slow or paid for."""
    game = arena.game
    if arena.rivals.uses_model:
        return MODEL_EPISODES
    if game.step_cost > _SLOW_STEP_COST:
        return 2 * game.starts if game.starts else 6 * len(game.seats) + MODEL_EPISODES
    return FREE_EPISODES

"""A whole job: co-evolve, then test what was learned against what was there before."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..graphs.arena import Arena
from ..graphs.config import EvolveConfig
from ..graphs.jobs import Player
from ..graphs.progress import Progress
from ..graphs.reports import RoundReport, Run
from ..graphs.round_state import RoundsGraph
from ..graphs.run_loop import open_run, play_rounds
from ..graphs.sync import run_sync
from ..skillbank.skill import Bank
from ..traces.records import Usage
from ..traces.storage import load, save
from .measuring import controls, free_episodes, measure
from .results import Difference, Result, difference
from .sheets import write_sheets

BEFORE, AFTER = "agent before", "agent after"
UNTRAINED, TRAINED = "untrained, guard off", "trained, guard off"
BANKLESS = "trained, no bank"

_CONTRASTS = (
    ("random", "follower"),
    ("greedy", "follower"),
    (BEFORE, AFTER),
    (BEFORE, TRAINED),
    (UNTRAINED, TRAINED),
    (BANKLESS, TRAINED),
)


@dataclass(frozen=True, slots=True)
class Evolution:
    """What a run learned, round by round, and how that scores on the test seeds."""

    run: Path
    bank: Bank
    rounds: tuple[RoundReport, ...]
    results: tuple[Result, ...]
    differences: tuple[Difference, ...]
    usage: tuple[Usage, ...]


def evolve(
    config: EvolveConfig,
    out: str | os.PathLike[str] | None = None,
    *,
    graph: RoundsGraph | None = None,
    on_interrupt: Callable[[Any], Any] | None = None,
    progress: Progress | None = None,
) -> Evolution:
    """Co-evolve in the folder `out`, or in a new one under `runs/`. The same `out` resumes.

    `graph` is a changed `coevolution_graph()`, whose interrupts `on_interrupt` answers.
    """
    return run_sync(aevolve(config, out, graph=graph, on_interrupt=on_interrupt, progress=progress))


async def aevolve(
    config: EvolveConfig,
    out: str | os.PathLike[str] | None = None,
    *,
    graph: RoundsGraph | None = None,
    on_interrupt: Callable[[Any], Any] | None = None,
    progress: Progress | None = None,
) -> Evolution:
    """`evolve`, for asynchronous callers."""
    async with open_run(config, out, progress=progress) as arena:
        await play_rounds(arena, graph, on_interrupt)
        run, results = Run(arena.folder.path), {}
        for agent, player in _line_up(arena, run).items():
            paid = player.uses_model or arena.rivals.uses_model
            episodes = arena.settings.test_episodes if paid else free_episodes(arena)
            results[agent] = await measure(arena, agent, player, episodes)
        gaps = (difference(results[a], results[b]) for a, b in _CONTRASTS if {a, b} <= set(results))
        evolution = Evolution(
            run.path,
            run.bank,
            tuple(run.rounds),
            tuple(results.values()),
            tuple(filter(None, gaps)),
            arena.ledger.usage,
        )
        save(arena.folder.results, evolution)
        named = {f"{gap.second} minus {gap.first}": gap for gap in evolution.differences}
        write_sheets(arena.folder, evolution.results, named)
        return evolution


def _line_up(arena: Arena[EvolveConfig], run: Run) -> dict[str, Player]:
    """The rows that tell apart what the bank, the guard and training each added."""
    players = controls(arena) | {"follower": Player("follower", run.bank)}
    if (after := arena.player(run.bank, run.adapters)).uses_model:
        players |= {BEFORE: arena.player(load(arena.folder.bank(0), Bank), {}), AFTER: after}
        if after.adapters:
            players[UNTRAINED] = replace(after, adapters={}, guard=False)
            players[TRAINED] = replace(after, guard=False)
            if after.bank.skills:
                players[BANKLESS] = replace(after, bank=Bank(), guard=False)
    return players

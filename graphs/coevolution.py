"""The co-evolution graph: play, update the bank, train, validate, and repeat.

The state holds version numbers and nothing else of size. Each node writes its work to the run
folder and can be run again after a crash without playing any saved episode twice.
"""

import sys
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.pregel import Pregel

from ..runtime.config.settings import EvolveConfig
from ..runtime.play.arena import Arena
from ..runtime.play.bank_check import check_bank
from ..runtime.play.jobs import scores_of
from ..runtime.reports import BankReport, RoundReport, latest_first
from ..skillbank.skill import Bank
from ..traces.folder import validation_batch
from ..traces.seeds import seeds_for
from ..traces.statistics import cautious_gaps, clearly_below, estimate, estimate_score, paired
from ..traces.storage import load, save, write_whole
from ..training.plan import AdapterReport
from .round_state import (
    Context,
    RoundsGraph,
    RoundState,
    agent_of,
    is_taught,
    leader_of,
    play_within_budget,
)
from .skill_bank import MiningState, skill_bank_graph
from .training import train
from .training_data import demonstrate, log_bank_groups, log_bank_lessons, sample_groups
from .workshop import Workshop

# Lenient next to the gate's: undoing a harmless round costs less than keeping a harmful one.
ROLLBACK_CONFIDENCE = 0.9
REMEMBERED_ROUNDS = 25


def coevolution_graph(
    skill_bank: StateGraph[MiningState, Workshop] | None = None,
) -> RoundsGraph:
    """`skill_bank` is a changed `skill_bank_graph()`, to run inside `skill_bank_agent`."""
    miner = (skill_bank or skill_bank_graph()).compile(checkpointer=False)
    graph = StateGraph(RoundState, context_schema=Arena)
    graph.add_node(resume)
    graph.add_node(decision_agent)
    graph.add_node("skill_bank_agent", partial(skill_bank_agent, miner=miner))
    graph.add_node(demonstrate)
    graph.add_sequence([sample_groups, train, swap_adapters, validate])

    graph.add_edge(START, "resume")
    graph.add_conditional_edges(
        "resume", _what_is_due, {"round 0": "validate", "a round": "decision_agent", "none": END}
    )
    graph.add_edge("decision_agent", "skill_bank_agent")
    graph.add_conditional_edges(
        "skill_bank_agent",
        _what_trains,
        {"SFT": "demonstrate", "GRPO": "sample_groups", "nothing": "validate"},
    )
    graph.add_edge("demonstrate", "train")
    graph.add_conditional_edges("validate", _rounds_remain, {True: "decision_agent", False: END})
    return graph


async def resume(state: RoundState, runtime: Context) -> RoundState:
    """Take up the run where its last finished round left it."""
    for last in latest_first(runtime.context.folder):
        return RoundState(
            round=last.round, bank=last.bank, adapters=last.adapters, reward_scale=last.reward_scale
        )
    return {"round": 0, "bank": 0, "adapters": {}}


async def decision_agent(state: RoundState, runtime: Context) -> RoundState:
    """Begin a round: play its episodes in parallel, with the current bank and adapters."""
    arena, round, settings = runtime.context, state["round"] + 1, runtime.context.settings
    player = replace(leader_of(state, round, arena), temperature=settings.rollout_temperature)
    batch, seeds = f"{round:03}-play", seeds_for("train", settings.seed, round)[: settings.episodes]
    arena.progress.stage(f"Round {round}: playing", len(seeds))
    return {
        "round": round,
        "episodes": {batch: await play_within_budget(arena, batch, player, seeds)},
    }


async def skill_bank_agent(
    state: RoundState, runtime: Context, miner: Pregel[Any, Any, Any, Any]
) -> RoundState:
    """Mine the episodes, gate the changes, and save the bank under this round's number."""
    arena, round, folder = runtime.context, state["round"], runtime.context.folder
    recent = range(1, round)[-REMEMBERED_ROUNDS:]
    past = [replace(load(folder.report(n, "bank"), BankReport), calls=()) for n in recent]
    leader, taught = leader_of(state, round, arena), is_taught(round, arena)
    samplers = {} if taught and not leader.uses_model else arena.samplers(leader)
    workshop = Workshop(arena, round, leader, samplers, past)
    played = workshop.load((b, seed) for b, seeds in state["episodes"].items() for seed in seeds)
    mined: dict[str, Any] = {"bank": leader.bank, "evidence": played}
    arm = arena.settings.arm
    with arena.ledger.journaling(folder.journal(round)):
        if "no-bank" not in arm and not ("frozen-bank" in arm and leader.bank.skills):
            # Its own budgets end it, and the limit that it would inherit is meant for rounds.
            limit = RunnableConfig(recursion_limit=sys.maxsize)
            start = {"bank": leader.bank, "played": played}
            mined = await miner.ainvoke(start, limit, context=workshop)
        if taught:
            await log_bank_lessons(arena, round, workshop.scored_questions, workshop.calls)
        elif "sft-only" not in arm:
            await log_bank_groups(arena, round, workshop.scored_questions, samplers)
    save(folder.bank(round), Bank(version=round, skills=mined["bank"].skills))
    save(folder.report(round, "bank"), workshop.report())
    folder.report(round, "training").unlink(missing_ok=True)  # It would be of other logs.
    seeds = {batch: [e.seed for e in episodes] for batch, episodes in mined["evidence"].items()}
    return {"bank": round, "episodes": seeds}


async def swap_adapters(state: RoundState, runtime: Context) -> RoundState:
    """Have the servers load the new adapters, and let go of the old."""
    await runtime.context.serve(runtime.context.folder.adapters(state["adapters"]))
    return {}


async def validate(state: RoundState, runtime: Context) -> RoundState:
    """Play the validation seeds, and roll the round back if it made the agent worse."""
    arena, round, folder = runtime.context, state["round"], runtime.context.folder
    settings, bank, adapters = arena.settings, state["bank"], state["adapters"]
    seeds = seeds_for("validate", settings.seed)[: settings.validation_episodes]
    arena.progress.stage(f"Round {round}: validating", len(seeds))
    player, batch = agent_of(state, arena), validation_batch(round)
    earlier = next((report for report in latest_first(folder, round) if report.kept), None)
    if earlier and _is_unchanged(state, earlier, arena):
        for seed in seeds:  # Saved episodes are not played, or paid for, again.
            if (played := folder.episode(validation_batch(earlier.round), seed)).exists():
                write_whole(folder.episode(batch, seed), played.read_bytes(), synced=False)
    if round == 0:
        check_bank(player.bank, arena)
    with arena.ledger.reserving(0 if round else settings.mining.budget_reserve):
        # Later failures are the round's own doing, and roll it back rather than stop the run.
        scores = scores_of(await arena.play(batch, player, seeds, reported=not earlier))
    change, kept, failed = None, True, len(seeds) - len(scores)
    if earlier:
        gaps = cautious_gaps(earlier.scores, scores)
        change = estimate(both) if (both := paired(earlier.scores, scores)) else None
        crashes = len(scores) < len(earlier.scores) and failed / len(seeds) > settings.max_failures
        if crashes or clearly_below(gaps, 0, ROLLBACK_CONFIDENCE):
            kept, bank, adapters = False, earlier.bank, earlier.adapters
    score = estimate_score(list(scores.values()), arena.game.win_or_lose)
    report = RoundReport(round, score, scores, change, kept, bank, adapters)
    report = replace(report, reward_scale=state.get("reward_scale"), failed=failed)
    if round:
        trials = load(folder.report(round, "bank"), BankReport).trials
        report = replace(report, trials=tuple(trial.ruling for trial in trials))
    if round and await _what_trains(state, runtime) != "nothing":
        training = load(folder.report(round, "training"), list[AdapterReport])
        report = replace(report, training=tuple(training))
    save(folder.report(round, "round"), report)
    folder.journal(round).unlink(missing_ok=True)
    if arena.store:
        await arena.store.publish(load(folder.bank(bank), Bank))
    arena.progress.round_finished(report)
    return {"bank": bank, "adapters": adapters, "episodes": {}}


def _is_unchanged(state: RoundState, earlier: RoundReport, arena: Arena[EvolveConfig]) -> bool:
    """Whether the agent has the adapters and the skills that it had then, evidence apart."""
    then, now = (
        load(arena.folder.bank(version), Bank).model_dump(
            include={
                "skills": {"__all__": {"name", "summary", "requires", "plan", "ensures", "abort"}}
            }
        )
        for version in (earlier.bank, state["bank"])
    )
    return then == now and earlier.adapters == state["adapters"]


async def _what_is_due(
    state: RoundState, runtime: Context
) -> Literal["round 0", "a round", "none"]:
    if not runtime.context.folder.report(0, "round").exists():
        return "round 0"
    return "a round" if await _rounds_remain(state, runtime) else "none"


async def _what_trains(state: RoundState, runtime: Context) -> Literal["SFT", "GRPO", "nothing"]:
    settings = runtime.context.settings
    if is_taught(state["round"], runtime.context):
        return "SFT"
    return "GRPO" if settings.bases and "sft-only" not in settings.arm else "nothing"


async def _rounds_remain(state: RoundState, runtime: Context) -> bool:
    return state["round"] < runtime.context.settings.rounds

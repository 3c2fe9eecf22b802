"""The co-evolution graph: play, update the bank, train, validate, and repeat.

The state holds version numbers and nothing else of size. Each node writes its work to the run
folder and can be run again after a crash without playing any saved episode twice.
"""

import sys
from dataclasses import replace
from typing import Literal

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph

from ..llm.ledger import BudgetSpentError
from ..skillbank.skill import Bank
from ..traces.seeds import seeds_for
from ..traces.statistics import estimate, estimate_score, paired
from ..traces.storage import load, save
from ..training.plan import AdapterReport
from .arena import Arena
from .config import EvolveConfig
from .jobs import scores_of
from .logs import demonstrate, log_bank_groups, log_bank_lessons, sample_groups
from .reports import BankReport, RoundReport, Run
from .rounds import Context, RoundState, agent_of, is_taught, leader_of
from .schooling import train
from .skill_bank import skill_bank_graph
from .workshop import Workshop

# Lenient next to the gate's: undoing a harmless round costs less than keeping a harmful one.
ROLLBACK_CONFIDENCE = 0.9


def coevolution_graph() -> StateGraph[RoundState, Arena[EvolveConfig]]:
    graph = StateGraph(RoundState, context_schema=Arena)
    graph.add_sequence([decision_agent, skill_bank_agent])
    graph.add_sequence([sample_groups, train, swap_adapters, validate])
    graph.add_node(demonstrate)
    graph.add_conditional_edges(START, _is_new, {True: "validate", False: "decision_agent"})
    graph.add_conditional_edges(
        "skill_bank_agent",
        _what_trains,
        {"SFT": "demonstrate", "GRPO": "sample_groups", "nothing": "validate"},
    )
    graph.add_edge("demonstrate", "train")
    graph.add_conditional_edges("validate", _rounds_remain, {True: "decision_agent", False: END})
    return graph


async def decision_agent(state: RoundState, runtime: Context) -> RoundState:
    """Begin a round: play its episodes in parallel, with the current bank and adapters."""
    arena, round, ledger = runtime.context, state["round"] + 1, runtime.context.cast.ledger
    settings, batch, spent = arena.settings, f"{round:03}-play", ledger.usage
    player = replace(leader_of(state, round, arena), temperature=settings.rollout_temperature)
    seeds = list(seeds_for("train", settings.seed, round)[: settings.episodes])
    arena.progress.stage(f"Round {round}: playing", len(seeds))
    try:
        with ledger.reserving(settings.mining.reserve):
            await arena.play(batch, player, seeds, arena.sparring_partners(player))
    except BudgetSpentError:
        if ledger.usage == spent:
            raise
        seeds = [seed for seed in seeds if arena.folder.episode(batch, seed).exists()]
        arena.progress.warn(
            f"Play has used its share of the budget after {len(seeds)} of this round's episodes. "
            "The rest goes to mining and the gate."
        )
    return {"round": round, "states": {batch: seeds}}


async def skill_bank_agent(state: RoundState, runtime: Context) -> RoundState:
    """Mine the episodes, gate the changes, and save the bank under this round's number."""
    arena, round, folder = runtime.context, state["round"], runtime.context.folder
    past = [load(folder.report(earlier, "bank"), BankReport) for earlier in range(1, round)]
    leader, taught = leader_of(state, round, arena), is_taught(round, arena)
    voices = arena.cast.teacher if taught else arena.voices(leader)
    workshop = Workshop(arena, round, leader, voices, past)
    played = {batch: arena.episodes(batch, seeds) for batch, seeds in state["states"].items()}
    graph = skill_bank_graph().compile(checkpointer=False)
    # Its own budgets end it, and the limit that it would inherit is meant for rounds.
    limit = RunnableConfig(recursion_limit=sys.maxsize)
    mined = await graph.ainvoke({"bank": leader.bank, "played": played}, limit, context=workshop)
    if taught:
        await log_bank_lessons(arena, round, workshop.quizzes, workshop.calls)
    else:
        await log_bank_groups(arena, round, workshop.quizzes, voices)
    save(folder.bank(round), Bank(version=round, skills=mined["bank"].skills))
    save(folder.report(round, "bank"), workshop.report())
    folder.report(round, "training").unlink(missing_ok=True)  # It would be of other logs.
    states = {batch: [e.seed for e in episodes] for batch, episodes in mined["evidence"].items()}
    return {"bank": round, "states": states}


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
    player = agent_of(state, arena)
    with arena.cast.ledger.reserving(0 if round else settings.mining.reserve):
        scores = scores_of(await arena.play(f"{round:03}-validate", player, seeds))

    if round == 0:
        arena.check_facts(player.bank, arena.episodes("000-validate", seeds))

    change, kept = None, True
    if earlier := [report for report in Run(folder.path).rounds[:round] if report.kept]:
        gaps = paired(earlier[-1].scores, scores)
        change = estimate(gaps) if gaps else None
        if gaps and estimate(gaps, ROLLBACK_CONFIDENCE).below(0):
            kept, bank, adapters = False, earlier[-1].bank, earlier[-1].adapters

    report = RoundReport(
        round, estimate_score(list(scores.values())), scores, change, kept, bank, adapters
    )
    if round:
        report = replace(report, trials=load(folder.report(round, "bank"), BankReport).trials)
    if round and settings.bases:
        training = load(folder.report(round, "training"), list[AdapterReport])
        report = replace(report, training=tuple(training))
    save(folder.report(round, "round"), report)
    if arena.store:
        await arena.store.publish(load(folder.bank(bank), Bank))
    arena.progress.round_finished(report)
    return {"bank": bank, "adapters": adapters, "states": {}}


async def _is_new(state: RoundState, runtime: Context) -> bool:
    return not runtime.context.folder.report(0, "round").exists()


async def _what_trains(state: RoundState, runtime: Context) -> Literal["SFT", "GRPO", "nothing"]:
    if not runtime.context.settings.bases:
        return "nothing"
    return "SFT" if is_taught(state["round"], runtime.context) else "GRPO"


async def _rounds_remain(state: RoundState, runtime: Context) -> bool:
    return state["round"] < runtime.context.settings.rounds

"""The co-evolution graph: play, update the bank, train, validate, and repeat.

The state holds version numbers and nothing else of size. Each node writes its work to the run
folder and can be run again after a crash without playing any saved episode twice.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from ..agents import practice
from ..llm.loading import embedded_name
from ..skillbank.skill import Bank
from ..traces.records import Episode, Group, Role
from ..traces.seeds import derive, seeds_for
from ..traces.statistics import estimate, estimate_score, paired
from ..traces.storage import load, save
from ..training.plan import AdapterReport
from .arena import Arena
from .config import EvolveConfig
from .jobs import scores_of
from .reports import BankReport, RoundReport, Run
from .skill_bank import skill_bank_graph
from .sync import run_stoppably
from .workshop import Workshop

TRAINED_ROLES: tuple[Role, ...] = ("action", "curator")
# Lenient next to the gate's: undoing a harmless round costs less than keeping a harmful one.
ROLLBACK_CONFIDENCE = 0.9

Context: TypeAlias = Runtime[Arena[EvolveConfig]]


class RoundState(TypedDict, total=False):
    round: int
    bank: int
    adapters: dict[Role, int]
    states: dict[str, list[int]]
    """The seeds, by batch, of the episodes whose states this round's groups are sampled at."""
    reward_scale: float


def coevolution_graph() -> StateGraph[RoundState, Arena[EvolveConfig]]:
    graph = StateGraph(RoundState, context_schema=Arena)
    graph.add_sequence([decision_agent, skill_bank_agent])
    graph.add_sequence([sample_groups, train, validate])
    graph.add_conditional_edges(START, _is_new, {True: "validate", False: "decision_agent"})
    graph.add_conditional_edges(
        "skill_bank_agent", _trains, {True: "sample_groups", False: "validate"}
    )
    graph.add_conditional_edges("validate", _rounds_remain, {True: "decision_agent", False: END})
    return graph


async def decision_agent(state: RoundState, runtime: Context) -> RoundState:
    """Begin a round: play its episodes in parallel, with the current bank and adapters."""
    arena, round = runtime.context, state["round"] + 1
    settings, batch = arena.settings, f"{round:03}-play"
    player = arena.player(_bank(state, arena), arena.folder.adapters(state["adapters"]))
    player = replace(player, temperature=settings.rollout_temperature)
    seeds = seeds_for("train", settings.seed, round)[: settings.episodes]
    arena.progress.stage(f"Round {round}: playing", len(seeds))
    await arena.play(batch, player, seeds, arena.sparring_partners(player))
    return {"round": round, "states": {batch: list(seeds)}}


async def skill_bank_agent(state: RoundState, runtime: Context) -> RoundState:
    """Mine the episodes, gate the changes, and save the bank under this round's number."""
    arena, round, folder = runtime.context, state["round"], runtime.context.folder
    past = [load(folder.report(earlier, "bank"), BankReport) for earlier in range(1, round)]
    workshop = Workshop(arena, round, folder.adapters(state["adapters"]), past, _can_train(arena))
    played = {batch: arena.episodes(batch, seeds) for batch, seeds in state["states"].items()}
    graph = skill_bank_graph().compile(checkpointer=False)
    # Its own budgets end it, and the limit that it would inherit is meant for rounds.
    limit = RunnableConfig(recursion_limit=sys.maxsize)
    mined = await graph.ainvoke(
        {"bank": _bank(state, arena), "played": played}, limit, context=workshop
    )
    save(folder.bank(round), Bank(version=round, skills=mined["bank"].skills))
    save(folder.report(round, "bank"), workshop.report())
    if workshop.trains:
        save(folder.groups("curator", round), workshop.groups, list[Group])
    states = {batch: [e.seed for e in episodes] for batch, episodes in mined["evidence"].items()}
    return {"bank": round, "states": states}


async def sample_groups(state: RoundState, runtime: Context) -> RoundState:
    """Log scored groups of answers, under the new bank, at fresh and replayed states."""
    arena, round = runtime.context, state["round"]
    training, seed = arena.settings.training, derive("groups", arena.settings.seed, round)
    voice = arena.voice(arena.folder.adapters(state["adapters"]))
    assert voice
    episodes: Sequence[Episode] = [
        episode
        for batch, seeds in state["states"].items()
        for episode in arena.episodes(batch, seeds)
    ]
    scale = state.get("reward_scale") or practice.reward_scale(episodes)
    scoring = practice.Scoring(
        _bank(state, arena),
        arena.bots,
        scale,
        training.following,
        training.horizon,
        training.futures,
    )
    moments = practice.moments(episodes, training.groups, seed)
    arena.progress.stage(f"Round {round}: sampling groups", len(moments))

    async def sample(number: int) -> Group:
        size, own_seed = training.group_size, derive(seed, number)
        group = await practice.action_group(voice, moments[number], scoring, size, own_seed)
        arena.progress.advance()
        return group

    groups = await arena.executor.each(sample, range(len(moments)))
    save(arena.folder.groups("action", round), groups, list[Group])
    return {"reward_scale": scale}


async def train(state: RoundState, runtime: Context) -> RoundState:
    """Run GRPO on each adapter's logged groups, and publish those that changed."""
    from ..training.grpo import train_adapter

    arena, round, folder = runtime.context, state["round"], runtime.context.folder
    base = embedded_name(arena.settings.model)
    assert base
    reports = []
    for role in TRAINED_ROLES:
        groups = load(folder.groups(role, round), list[Group])
        arena.progress.stage(f"Round {round}: training the {role} adapter", len(groups))
        work = partial(
            train_adapter,
            base,
            role,
            groups,
            arena.settings.training,
            start=folder.adapters(state["adapters"]).get(role),
            out=folder.adapter(role, round),
            seed=derive("training", arena.settings.seed, round, role),
        )
        reports.append(await run_stoppably(work, arena.progress.advance))
    save(folder.report(round, "training"), reports, list[AdapterReport])
    published = {report.role: round for report in reports if report.published}
    return {"adapters": state["adapters"] | published}


async def validate(state: RoundState, runtime: Context) -> RoundState:
    """Play the validation seeds, and roll the round back if it made the agent worse."""
    arena, round, folder = runtime.context, state["round"], runtime.context.folder
    settings, bank, adapters = arena.settings, state["bank"], state["adapters"]
    seeds = seeds_for("validate", settings.seed)[: settings.validation_episodes]
    arena.progress.stage(f"Round {round}: validating", len(seeds))
    player = arena.player(_bank(state, arena), folder.adapters(adapters))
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
    if round and _can_train(arena):
        training = load(folder.report(round, "training"), list[AdapterReport])
        report = replace(report, training=tuple(training))
    save(folder.report(round, "round"), report)
    if arena.store:
        arena.store.publish(load(folder.bank(bank), Bank))
    arena.progress.round_finished(report)
    return {"bank": bank, "adapters": adapters, "states": {}}


def _bank(state: RoundState, arena: Arena[EvolveConfig]) -> Bank:
    return load(arena.folder.bank(state["bank"]), Bank)


def _can_train(arena: Arena[EvolveConfig]) -> bool:
    return arena.settings.train and embedded_name(arena.settings.model) is not None


async def _is_new(state: RoundState, runtime: Context) -> bool:
    return not runtime.context.folder.report(0, "round").exists()


async def _trains(state: RoundState, runtime: Context) -> bool:
    return _can_train(runtime.context)


async def _rounds_remain(state: RoundState, runtime: Context) -> bool:
    return state["round"] < runtime.context.settings.rounds

"""The learning loop, which is the skill-bank agent. It knows no game.

It gathers evidence from a task, asks proposers for candidates, and has judges rule on them, in the
order that `skillbank/search/policy.py` sets. `evolve`, `learn_skills` and `mine` all run it.

The state holds whole episodes, so this graph is never checkpointed. Everything in it is seeded,
and every episode and reply that cost money is saved, so a rerun is cheap and ends the same.
"""

import sys
from collections.abc import Callable, Iterable, Sized
from random import Random
from typing import Any, TypeAlias, TypeVar, cast

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime

from ..agents.bank_prompts import BankContext
from ..skillbank.evidence.boundaries import boundaries
from ..skillbank.evidence.contracts import Instances
from ..skillbank.evidence.segments import Batches, decode
from ..skillbank.memory import steady_facts
from ..skillbank.propose.pruning import without_unused_sensors
from ..skillbank.search import policy
from ..skillbank.search.archive import Archive, Exploration
from ..skillbank.search.interfaces import Screened, flat
from ..skillbank.sensing import with_facts_of
from ..skillbank.skill import Bank
from ..traces.records import Role
from ..traces.replay import Kept, refill
from ..traces.seeds import derive, seeds_for
from ..training.data import bank_questions
from ..training.data.bank_questions import ScoredQuestion
from .search import Search, SearchState

T = TypeVar("T")
Context: TypeAlias = Runtime[Search]
SearchGraph: TypeAlias = StateGraph[SearchState, Search]


def skill_bank_graph() -> SearchGraph:
    graph = StateGraph(SearchState, context_schema=Search)
    graph.add_sequence([explore, find_boundaries, segment, learn_contracts, write_skills, propose])
    graph.add_sequence([screen, curate, confirm])
    graph.add_edge(START, "explore")
    graph.add_conditional_edges("propose", _is_done, {False: "screen", True: END})
    graph.add_conditional_edges("confirm", _explores_again, {True: "explore", False: "propose"})
    return graph


async def search_round(
    loop: Pregel[Any, Any, Any, Any], search: Search, bank: Bank, played: Batches
) -> SearchState:
    """Run the loop once from this bank, and save the bank and the report that it ends with."""
    folder = search.runner.folder
    archive = Archive.before(search.round, folder).rebased(bank)
    start = SearchState(bank=bank, archive=archive, played=played, phase="written", attempt=0)
    # Its own budgets end it, and the limit that it would inherit is meant for rounds.
    limit = RunnableConfig(recursion_limit=sys.maxsize)
    end = cast(SearchState, await loop.ainvoke(start, limit, context=search))
    if end["bank"].sensors:
        views = [step.view for episode in flat(end["every"]) for step in episode.steps]
        waiting = (edit.skill for each in end["archive"].now.waiting for edit in each.edits)
        end["bank"] = without_unused_sensors(end["bank"], views, also=list(waiting))
    end["archive"].save(end["bank"], search.round, folder)
    return end


async def explore(state: SearchState, runtime: Context) -> SearchState:
    """Gather episodes. A free follower plays with some random moves, to give mining contrast."""
    search, bank, archive = runtime.context, state["bank"], state["archive"]
    runner, settings, attempt = search.runner, search.settings, state["attempt"]
    known, update = [state.get("every", {}), state.get("current", {})], SearchState()
    fresh = current = state["played"]
    follower, explores = runner.task.follower, search.can_mine_in_play(bank, fresh)
    if follower and not explores:
        update["steps_per_episode"] = policy.length_of(fresh)
    elif follower:
        search.announce("exploring")
        step_cost = follower.step_cost + bank.sensing_cost
        batch, few = f"{search.round:03}-explore-{attempt}", policy.FEWEST_SEEDS
        seeds = seeds_for("train", runner.seed, search.round, attempt)
        length = await follower.explore(batch, bank, settings.explore, seeds[:few]) / few
        count = settings.seeds(policy.EXPLORING_STEPS, max(length, 1) * step_cost)
        first = runner.load((batch, seed) for seed in seeds[:few])
        if not policy.is_worth_exploring(bank, flat({**first, **fresh}), search.proposers):
            count = few
        if count > few:
            await follower.explore(batch, bank, settings.explore, seeds[few:count])
        archive = archive.adding(explored=[Exploration(bank.policy_id(), batch, seeds[0], count)])
        explored = runner.load(((batch, seed) for seed in seeds[:count]), [first])
        around = runner.load(archive.explorations(bank), [*known, explored])
        fresh, current = {**explored, **fresh}, around if attempt else {**around, **current}
        update["steps_per_episode"] = length

    search.announce("mining")
    arrivals = [Kept(name, e.seed, e.score or 0.0) for name in fresh for e in fresh[name]]
    kept = ((each.batch, each.seed) for each in (*archive.now.replay, *arrivals))
    every = runner.load([*kept, *runner.task.logged], [*known, fresh])
    archive = archive.setting(replay=refill(archive.now.replay, arrivals, settings.replay))
    # Sensing old episodes again takes as long as playing new ones, where those are free.
    every = with_facts_of(bank, every, sensing=not explores)
    current = with_facts_of(bank, current, sensing=not explores) if follower else every
    return update | {"archive": archive, "every": every, "current": current}


async def find_boundaries(state: SearchState, runtime: Context) -> SearchState:
    batches = state["every"]
    steady = steady_facts(flat(batches))
    found = {(name, e.seed): boundaries(e, steady) for name in batches for e in batches[name]}
    return {"boundaries": found}


async def segment(state: SearchState, runtime: Context) -> SearchState:
    """Decode, let the model settle the close calls, and decode again with its preferences."""
    inputs = state["bank"], state["every"], state["boundaries"]
    segments, curator = decode(*inputs), runtime.context.curator("segment", state)
    asked = _to_train_on(state, runtime.context, "segment", bank_questions.labelling, [segments])
    if preferred := await curator.label(segments):
        segments = decode(*inputs, preferred)
    return asked | {"segments": segments, "archive": state["archive"].adding(calls=curator.calls)}


async def learn_contracts(state: SearchState, runtime: Context) -> SearchState:
    bank, curator = state["bank"], runtime.context.curator("contract", state)
    seen = [Instances.of(bank, skill, state["segments"]) for skill in bank.skills]
    asked = _to_train_on(state, runtime.context, "contract", bank_questions.contract, seen)
    bank = bank.with_skills([await curator.contract(instances) for instances in seen])
    return asked | {"bank": bank, "archive": state["archive"].adding(calls=curator.calls)}


async def write_skills(state: SearchState, runtime: Context) -> SearchState:
    """Once a round, a model reads the agent's episodes. What it writes joins the queue."""
    search, archive = runtime.context, state["archive"].rebased(state["bank"])
    drafts = list(state.get("drafts", ()))
    for writer in search.proposers:
        if writer.phase == "written" and not state["attempt"]:
            search.announce("writing skills")
            proposal = await writer.propose(search.evidence(state))
            archive = archive.adding(calls=proposal.calls, returned=proposal.returned)
            archive = policy.queued(archive, proposal.candidates)
            drafts += proposal.drafts
    return {"archive": archive, "drafts": drafts}


async def propose(state: SearchState, runtime: Context) -> SearchState:
    """Find the candidates of this phase, or else of the first later phase that has any."""
    search, phase, archive = runtime.context, state["phase"], state["archive"]
    while phase != "done":
        evidence = search.evidence(state | {"phase": phase, "archive": archive})
        due = await policy.due(evidence, search.proposers, search.judges, search.settings)
        archive, candidates = archive.adding(parents=due.parents), list(due.candidates)
        if candidates:
            attempt = state["attempt"] + 1
            return {
                "phase": phase,
                "archive": archive,
                "candidates": candidates,
                "attempt": attempt,
            }
        phase = policy.phase_after(phase, tried=False)
    return {"phase": phase, "archive": archive, "candidates": []}


async def screen(state: SearchState, runtime: Context) -> SearchState:
    """Have the cheapest judge narrow a field of proposals to its finalists."""
    search, candidates, old = runtime.context, state["candidates"], state["bank"].policy_id()
    if state["phase"] not in policy.SCREENED or not candidates or search.judges[0].shared:
        return {}
    # A follower reads no words, so it would find that they gain nothing.
    in_words = [c for c in candidates if not (c.has_conditions or c.shrinks or c.mined)]
    archive = policy.queued(state["archive"], in_words)
    if not (candidates := [c for c in candidates if not any(c is other for other in in_words)]):
        return {"candidates": [], "archive": archive}
    search.announce(f"screening {_changes(candidates)}")
    screened = await search.judges[0].screen(candidates, search.evidence(state))
    beaten = [(old, each.candidate.bank.policy_id()) for each in screened if each.beaten]
    update = _to_train_on(state, search, "curator", bank_questions.curation, [screened])
    if screened and screened[0].steps_per_episode:
        update["steps_per_episode"] = screened[0].steps_per_episode
    finalists = [each.candidate for each in screened if each.finalist]
    return update | {"candidates": finalists, "archive": archive.adding(dropped=beaten)}


async def curate(state: SearchState, runtime: Context) -> SearchState:
    """Have the model approve one finalist, defer them all, or veto them."""
    search, finalists, old = runtime.context, state["candidates"], state["bank"].policy_id()
    if state["phase"] not in policy.SCREENED or not finalists or search.judges[0].shared:
        return {}
    verdict = await (curator := search.curator("curator", state)).judge(finalists)
    vetoed = [(old, each.bank.policy_id()) for each in finalists if verdict == "veto"]
    archive = state["archive"].adding(calls=curator.calls, dropped=vetoed)
    return {"candidates": [] if isinstance(verdict, str) else [verdict], "archive": archive}


async def confirm(state: SearchState, runtime: Context) -> SearchState:
    """Have a judge rule. A candidate that costs money to judge waits for the round's trial."""
    search, bank, archive = runtime.context, state["bank"], state["archive"]
    candidates, phase, accepted = state["candidates"], state["phase"], False
    update = SearchState()
    judge = policy.judge_for(candidates[0], search.judges) if candidates else None
    if judge and judge.shared and phase != "trial":
        archive = policy.queued(archive, candidates)
    elif judge:
        search.announce(f"trying {_changes(candidates)}" if judge.shared else "at the gate")
        judgement = await judge.rule(candidates, search.evidence(state))
        bank, accepted = judgement.bank, any(t.verdict == "accepted" for t in judgement.trials)
        archive = archive.judged(candidates, judgement.trials, judgement.pairs, judgement.waiting)
        if len(measured := [Screened(t.candidate, t.gain.mean) for t in judgement.trials]) > 1:
            update = _to_train_on(state, search, "curator", bank_questions.curation, [measured])
    after = policy.phase_after(phase, tried=bool(candidates), accepted=accepted)
    again = policy.explores_again(phase, accepted)
    archive = archive.rebased(bank)
    return update | {"bank": bank, "archive": archive, "phase": after, "explore_again": again}


def _to_train_on(
    state: SearchState,
    search: Search,
    role: Role,
    ask: Callable[[BankContext, T, Random, int], Iterable[ScoredQuestion]],
    subjects: Iterable[T],
) -> SearchState:
    """The state's questions with some about each subject, if this role is trained."""
    questions = list(state.get("questions", ()))
    for subject in subjects if role in search.trained else ():
        rng = Random(derive(search.runner.seed, search.round, len(questions)))
        questions += ask(search.curator(role, state).context, subject, rng, search.questions)
    return {"questions": questions}


def _changes(candidates: Sized) -> str:
    return f"{len(candidates)} change{'s' * (len(candidates) != 1)}"


async def _is_done(state: SearchState) -> bool:
    return state["phase"] == "done"


async def _explores_again(state: SearchState) -> bool:
    return state["explore_again"]

"""The skill-bank agent: statistics propose, the model decides, and evidence verifies.

A round gives an undecided change another look, grows the bank until a try fails or its changes
are spent, and then cuts until a try fails.

The state holds whole episodes, so this graph is never checkpointed. Everything in it is seeded,
and every episode that cost a model call is saved, so running it again is cheap and ends the same.
"""

from statistics import fmean
from typing import Literal, TypeAlias, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from ..agents import writer
from ..llm.model import ModelError
from ..runtime.play.jobs import Player
from ..runtime.reports import Exploration
from ..skillbank.edits import Edit
from ..skillbank.evidence import segments
from ..skillbank.evidence.boundaries import boundaries
from ..skillbank.evidence.contracts import Instances
from ..skillbank.evidence.segments import Batches, Boundaries, Stretch
from ..skillbank.evidence.vocabulary import move_conditions
from ..skillbank.memory import steady_facts
from ..skillbank.propose import pruning, statistics
from ..skillbank.search import gate
from ..skillbank.skill import MAX_SKILLS, Bank, Skill
from ..traces.records import Episode
from ..training.data import bank_questions
from .workshop import FEWEST_SEEDS, Workshop, scores_and_steps

# Game steps, at a step cost of 1, that each stage may spend at an effort of 1.
EXPLORING_STEPS, SCREENING_STEPS, CONFIRMING_STEPS = 2_500, 20_000, 14_000
FEWEST_CANDIDATES, EPISODES_PER_CANDIDATE = 6, 24
AGENT_GATE_EPISODES = 16

Aim: TypeAlias = Literal["reconsider", "grow", "cut", "rest"]
Context: TypeAlias = Runtime[Workshop]


class MiningState(TypedDict, total=False):
    bank: Bank
    played: Batches
    """The agent's own episodes of this round."""
    current: Batches
    """Episodes played with the bank as it stands."""
    evidence: Batches
    """The agent's episodes, the newest exploring ones, and the replay buffer."""
    boundaries: Boundaries
    stretches: list[Stretch]
    written: list[Skill]
    aim: Aim
    attempt: int
    candidates: list[Edit]
    finalists: list[Edit]
    chosen: Edit | None
    steps_per_episode: float
    changed: bool


def skill_bank_graph() -> StateGraph[MiningState, Workshop]:
    graph = StateGraph(MiningState, context_schema=Workshop)
    graph.add_sequence([explore, find_boundaries, segment, learn_contracts, write_skills, propose])
    graph.add_sequence([screen, curate, confirm])
    graph.add_edge(START, "explore")
    graph.add_conditional_edges("propose", _any_candidates, {True: "screen", False: END})
    graph.add_conditional_edges(
        "confirm", _what_next, {"changed": "explore", "runner-up": "curate", "spent": "propose"}
    )
    return graph


async def explore(state: MiningState, runtime: Context) -> MiningState:
    """Have the follower play with some random moves, which give mining its contrast."""
    shop, arena, bank = runtime.context, runtime.context.arena, state["bank"]
    attempt = state.get("attempt", 0)
    player, bots = Player("follower", bank, explore=shop.settings.explore), Player(arena.bots)
    batch, seeds = f"{shop.round:03}-explore-{attempt}", shop.seeds("train", attempt)
    shop.announce("exploring")
    pilot = await arena.play(batch, player, seeds[:FEWEST_SEEDS], bots)
    length = scores_and_steps(pilot).steps / len(pilot)
    count = shop.afford(EXPLORING_STEPS, length)
    if count > FEWEST_SEEDS:
        await arena.play(batch, player, seeds[FEWEST_SEEDS:count], bots)
    shop.explored.append(Exploration(bank.policy_id(), batch, seeds[0], count))

    shop.announce("mining")
    replayed = [(kept.batch, kept.seed) for kept in shop.replay]
    shop.forget_all_but([*replayed, *shop.explorations(bank)])
    fresh = {**shop.load((batch, seed) for seed in seeds[:count]), **state["played"]}
    replay = shop.load(replayed)
    shop.keep(fresh)
    current = shop.load(shop.explorations(bank))
    return {
        "current": current if attempt else {**current, **state["played"]},
        "evidence": {**replay, **fresh},
        "steps_per_episode": length,
        "attempt": attempt,
    }


async def find_boundaries(state: MiningState, runtime: Context) -> MiningState:
    batches = state["evidence"]
    steady = steady_facts(_flat(batches))
    found = {(name, e.seed): boundaries(e, steady) for name in batches for e in batches[name]}
    return {"boundaries": found}


async def segment(state: MiningState, runtime: Context) -> MiningState:
    """Decode, let the model settle the close calls, and decode again with its preferences."""
    inputs = state["bank"], state["evidence"], state["boundaries"]
    stretches = segments.segment(*inputs)
    runtime.context.scored("segment", state["bank"], bank_questions.segment, stretches)
    curator = runtime.context.curator("segment", state["bank"], state["attempt"])
    if preferred := await curator.label(stretches):
        stretches = segments.segment(*inputs, preferred)
    return {"stretches": stretches}


async def learn_contracts(state: MiningState, runtime: Context) -> MiningState:
    shop, bank, skills = runtime.context, state["bank"], []
    curator = shop.curator("contract", bank, state["attempt"])
    for skill in bank.skills:
        instances = Instances.of(bank, skill, state["stretches"])
        shop.scored("contract", bank, bank_questions.contract, instances)
        skills.append(await curator.contract(instances))
    return {"bank": Bank(skills=tuple(skills))}


async def write_skills(state: MiningState, runtime: Context) -> MiningState:
    """Once a round, a model that sees full prompts reads episodes and writes skills of its own."""
    shop, bank, episodes = runtime.context, state["bank"], _flat(state["evidence"])
    if state["attempt"]:
        return {}
    curator = shop.curator("contract", bank, None)
    sampler = curator.sampler if curator.brief.style == "full" else None
    moves = (move.facts for e in episodes for step in e.steps for move in step.view.moves)
    if shop.round == 1 and not move_conditions(moves):
        shop.arena.progress.warn(
            "The moves' facts are too thin to mine, so only a model can write skills. "
            + (
                "Give moves facts to let statistics help."
                if sampler
                else "Use one with --style full."
            )
        )
    if sampler is None:
        return {"written": []}
    failed = [str(trial.edit) for trial in shop.trials_of(bank) if trial.gain.mean <= 0]
    try:
        written, calls = await writer.write_skills(
            sampler, curator.brief, episodes, failed, curator.seed
        )
    except ModelError as error:
        shop.arena.progress.warn(f"The call to write skills failed, so none is written. {error}")
        return {"written": []}
    shop.calls += calls
    return {"written": written}


async def propose(state: MiningState, runtime: Context) -> MiningState:
    shop, bank, aim = runtime.context, state["bank"], state.get("aim", "reconsider")
    update = MiningState(attempt=state["attempt"] + 1, candidates=[])
    if aim == "reconsider" and (trial := shop.pending(bank)):
        return update | {"aim": aim, "candidates": [trial.edit]}
    accepted = sum(t.verdict == "accepted" and not t.edit.shrinks for t in shop.trials)
    growing = aim in ("reconsider", "grow") and accepted < shop.settings.changes
    if growing and (candidates := _additions(state, shop)):
        return update | {"aim": "grow", "candidates": candidates}
    if aim != "rest":
        steps = [step for episode in _flat(state["evidence"]) for step in episode.steps]
        candidates = pruning.propose(
            bank, steps, shop.ruled_out(bank), shop.arena.settings.bank_per
        )
        return update | {"aim": "cut", "candidates": candidates[:FEWEST_CANDIDATES]}
    return update


async def screen(state: MiningState, runtime: Context) -> MiningState:
    """Race the candidates with the follower. It cannot read prose, so written ones always pass."""
    shop, bank, candidates = runtime.context, state["bank"], state["candidates"]
    written = [edit for edit in candidates if edit.written]
    racers = [edit for edit in candidates if not edit.written]
    if state["aim"] == "reconsider" or not racers:
        return {"finalists": candidates}
    shop.announce(f"screening {len(racers)} changes")
    seeds = shop.seeds("screen", state["attempt"])
    budget, cutting = shop.budget(SCREENING_STEPS), state["aim"] == "cut"
    screened = await gate.screen(bank, racers, shop.follow, seeds, budget, cutting=cutting)
    shop.scored("curator", bank, bank_questions.curation, screened)
    losers = (entry.edit.bank for entry in screened if entry.beaten)
    shop.dropped += [(bank.policy_id(), loser.policy_id()) for loser in losers]
    finalists = [entry.edit for entry in screened if entry.finalist]
    return {"finalists": finalists + written, "steps_per_episode": screened[0].steps_per_episode}


async def curate(state: MiningState, runtime: Context) -> MiningState:
    """Have the model approve one finalist for the gate, defer them all, or veto them for good."""
    shop, bank, finalists = runtime.context, state["bank"], state["finalists"]
    if shop.paid_trials >= shop.settings.agent_trials:
        finalists = [edit for edit in finalists if not _needs_agent(edit, shop)]
    if not finalists or state["aim"] == "reconsider":
        return {"chosen": finalists[0] if finalists else None}
    verdict = await shop.curator("curator", bank, state["attempt"]).judge(finalists)
    if verdict == "veto":
        shop.dropped += [(bank.policy_id(), edit.bank.policy_id()) for edit in finalists]
    return {"chosen": verdict if isinstance(verdict, Edit) else None}


async def confirm(state: MiningState, runtime: Context) -> MiningState:
    """Put the approved change to the gate."""
    shop, edit, aim = runtime.context, state["chosen"], state["aim"]
    after_failure: dict[Aim, Aim] = {"reconsider": "grow", "grow": "cut", "cut": "rest"}
    spent = MiningState(changed=False, finalists=[], aim=after_failure[aim])
    if edit is None:
        return spent
    trial = await _try(edit, state, shop)
    written = [skill for skill in state["written"] if skill.name != edit.skill.name]
    if trial and trial.verdict == "accepted":
        bank = edit.credited(trial.gain)
        if aim == "cut":  # It plays as before, so there is nothing new to explore.
            return spent | {"aim": "cut", "bank": bank}
        return {"changed": True, "aim": "grow", "bank": bank, "written": written}
    # A model's own idea that fails must not cost the round the changes that statistics found.
    runners_up = [other for other in state["finalists"] if other != edit] if edit.written else []
    if any(not other.written for other in runners_up):
        runners_up = [other for other in runners_up if not other.written]
    return (spent | {"finalists": runners_up, "aim": aim}) if runners_up else spent


def _additions(state: MiningState, shop: Workshop) -> list[Edit]:
    settings, bank = shop.arena.settings, state["bank"]
    if len(bank.skills) >= MAX_SKILLS:
        return []
    episodes = _flat(state["current"])
    length = max(fmean(len(episode.steps) for episode in episodes), 1)
    room = int(shop.budget(SCREENING_STEPS) / (EPISODES_PER_CANDIDATE * length))
    limit = min(max(room, FEWEST_CANDIDATES), settings.mining.candidates)
    every = _flat({**state["evidence"], **state["current"]})
    return statistics.additions(
        bank,
        statistics.Material(episodes, every, state["stretches"], state["written"]),
        limit,
        tried=shop.ruled_out(bank),
        per=settings.bank_per,
        discovery=settings.discovery,
        seed=shop.seeds("train", state["attempt"])[0],
    )


def _needs_agent(edit: Edit, shop: Workshop) -> bool:
    """The follower can vouch only for conditions that the guard will enforce, or that never hold.

    A model's own randomness would hide the fact that a dormant skill changes nothing.
    """
    advice = edit.skill.origin in ("model", "person") or shop.arena.settings.guard == "off"
    return shop.agent.uses_model and advice and not edit.dormant


async def _try(edit: Edit, state: MiningState, shop: Workshop) -> gate.Trial | None:
    bank, settings = state["bank"], shop.settings
    if _needs_agent(edit, shop):
        # One set of seeds a round, so that the old bank's episodes are paid for once.
        play, seeds, count = shop.play, shop.seeds("confirm", None), AGENT_GATE_EPISODES
        shop.paid_trials += 1
    else:
        play, seeds = shop.follow, shop.seeds("confirm", state["attempt"])
        count = shop.afford(CONFIRMING_STEPS, 2 * state["steps_per_episode"])
    seeds = seeds[: settings.gate_episodes or count]
    shop.announce("at the gate", 2 * len(seeds))
    earlier = [trial for trial in shop.trials_of(bank) if trial.new == edit.bank.policy_id()]
    undecided = earlier[-1].differences if earlier and earlier[-1].verdict == "undecided" else ()
    trial = await gate.confirm(
        bank,
        edit,
        play,
        seeds,
        confidence=settings.confidence,
        margin=settings.margin,
        earlier=undecided,
        seen=[episode.score or 0 for episode in _flat(state["evidence"])],
    )
    shop.trials += [trial] if trial else []
    return trial


def _flat(batches: Batches) -> list[Episode]:
    return [episode for batch in batches.values() for episode in batch]


async def _any_candidates(state: MiningState) -> bool:
    return bool(state["candidates"])


async def _what_next(state: MiningState) -> Literal["changed", "runner-up", "spent"]:
    if state["changed"]:
        return "changed"
    return "runner-up" if state["finalists"] else "spent"

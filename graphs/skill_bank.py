"""The skill-bank agent: statistics propose, the model decides, and the gate verifies.

Its state holds whole episodes, so this graph is never checkpointed. Everything in it is seeded,
and every episode that cost a model call is saved, so running it again is cheap and ends the same.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Literal, TypeAlias, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from ..agents import curator
from ..skillbank import gate, mining, segments
from ..skillbank.contracts import with_contract
from ..skillbank.edits import Edit
from ..skillbank.gate import Screened, Tally, Trial
from ..skillbank.segments import Stretch
from ..skillbank.skill import Bank
from ..traces.records import Episode, Group, Role
from ..traces.seeds import Purpose, derive, seeds_for
from .arena import Arena
from .config import EvolveConfig
from .jobs import Job, Outcome, Player, scores_of
from .reports import BankReport

# Game steps, at a step cost of 1, that each stage may spend at an effort of 1.
EXPLORING_STEPS, SCREENING_STEPS, CONFIRMING_STEPS = 2_500, 20_000, 14_000
FEWEST_SEEDS, MOST_SEEDS = 12, 1_000
FEWEST_CANDIDATES, EPISODES_PER_CANDIDATE = 6, 24

Aim: TypeAlias = Literal["grow", "cut", "rest"]


def skill_bank_graph() -> StateGraph["MiningState", "Workshop"]:
    graph = StateGraph(MiningState, context_schema=Workshop)
    graph.add_sequence([explore, segment, learn_contracts, propose])
    graph.add_node(screen)
    graph.add_sequence([curate, confirm])
    graph.add_edge(START, "explore")
    graph.add_conditional_edges("propose", _any_candidates, {True: "screen", False: END})
    graph.add_conditional_edges("screen", _any_finalists, {True: "curate", False: "propose"})
    graph.add_conditional_edges("confirm", _bank_changed, {True: "explore", False: "propose"})
    return graph


class MiningState(TypedDict, total=False):
    bank: Bank
    episodes: dict[str, list[Episode]]
    """By batch. They were all played with the current bank."""
    stretches: list[Stretch]
    aim: Aim
    attempt: int
    candidates: list[Edit]
    finalists: list[Screened]
    chosen: Screened
    changed: bool
    report: BankReport
    groups: list[Group]


@dataclass(frozen=True, slots=True)
class Workshop:
    """One round's context. `past` holds the reports of earlier rounds."""

    arena: Arena[EvolveConfig]
    round: int
    adapters: Mapping[Role, Path]
    past: Sequence[BankReport]
    trains: bool

    def seeds(self, purpose: Purpose, state: MiningState) -> range:
        return seeds_for(purpose, self.arena.settings.seed, self.round, state["attempt"])

    def budget(self, steps: int) -> float:
        return steps * self.arena.settings.mining.effort / self.arena.game.step_cost

    def afford(self, steps: int, steps_per_seed: float) -> int:
        return min(max(int(self.budget(steps) / max(steps_per_seed, 1)), FEWEST_SEEDS), MOST_SEEDS)

    def trials(self, state: MiningState) -> dict[str, Trial]:
        """The latest ruling on each change to the current bank, by the conduct that it leads to."""
        old, reports = state["bank"].conduct(), [*self.past, state["report"]]
        return {t.new: t for report in reports for t in report.trials if t.old == old}

    def ruled_out(self, state: MiningState) -> set[str]:
        old, reports = state["bank"].conduct(), [*self.past, state["report"]]
        dropped = {new for report in reports for base, new in report.dropped if base == old}
        return dropped | {new for new, t in self.trials(state).items() if t.verdict == "rejected"}

    async def follow(self, banks: Sequence[Bank], seeds: Sequence[int]) -> list[Tally]:
        """The follower plays against bots, which costs nothing and is not saved."""
        arena = self.arena
        spec, bots = arena.settings.spec, Player(arena.bots)
        jobs = [Job(spec, seed, Player("follower", bank), bots) for seed in seeds for bank in banks]
        outcomes = await arena.executor.run(jobs, arena.progress.advance)
        return [_tally(outcomes[index :: len(banks)]) for index in range(len(banks))]

    async def play(self, banks: Sequence[Bank], seeds: Sequence[int]) -> list[Tally]:
        """The real agent plays against its real opponents."""
        arena, tallies = self.arena, []
        for bank in banks:
            batch = f"{self.round:03}-gate-{bank.conduct()}"
            tallies.append(
                _tally(await arena.play(batch, arena.player(bank, self.adapters), seeds))
            )
        return tallies


async def explore(state: MiningState, runtime: Runtime[Workshop]) -> MiningState:
    """Have the follower play with some random moves, which give mining its contrast."""
    shop, arena = runtime.context, runtime.context.arena
    player = Player("follower", state["bank"], explore=arena.settings.mining.explore)
    batch = f"{shop.round:03}-explore-{state['attempt']}"
    arena.progress.stage(f"Round {shop.round}: exploring")
    seeds = shop.seeds("train", state)
    pilot = await arena.play(batch, player, seeds[:FEWEST_SEEDS], Player(arena.bots))
    count = shop.afford(EXPLORING_STEPS, _tally(pilot).steps / len(pilot))
    if count > FEWEST_SEEDS:
        await arena.play(batch, player, seeds[FEWEST_SEEDS:count], Player(arena.bots))
    return {"episodes": {**state["episodes"], batch: arena.episodes(batch, seeds[:count])}}


async def segment(state: MiningState, runtime: Runtime[Workshop]) -> MiningState:
    return {"stretches": segments.segment(state["bank"], state["episodes"])}


async def learn_contracts(state: MiningState, runtime: Runtime[Workshop]) -> MiningState:
    skills = (with_contract(skill, state["stretches"]) for skill in state["bank"].skills)
    return {"bank": Bank(skills=tuple(skills))}


async def propose(state: MiningState, runtime: Runtime[Workshop]) -> MiningState:
    """Grow the bank until a try fails or the round's changes are spent, then try one cut."""
    shop, settings, bank = runtime.context, runtime.context.arena.settings, state["bank"]
    episodes = [episode for batch in state["episodes"].values() for episode in batch]
    tried, aim, attempt = shop.ruled_out(state), state["aim"], state["attempt"] + 1
    length = fmean(len(episode.steps) for episode in episodes)
    room = int(shop.budget(SCREENING_STEPS) / (EPISODES_PER_CANDIDATE * max(length, 1)))
    limit = min(max(room, FEWEST_CANDIDATES), settings.mining.candidates)
    if aim == "grow" and attempt <= settings.mining.changes:
        candidates = mining.propose(bank, episodes, limit, tried=tried, per=settings.bank_per)
        if candidates:
            return {"candidates": candidates, "attempt": attempt}
    cuts = [] if aim == "rest" else mining.propose_cuts(bank, episodes, tried)
    return {"candidates": cuts[:limit], "attempt": attempt, "aim": "cut"}


async def screen(state: MiningState, runtime: Runtime[Workshop]) -> MiningState:
    """Race the candidates with the follower. Their gains also reward the curator's groups."""
    shop, arena, bank = runtime.context, runtime.context.arena, state["bank"]
    arena.progress.stage(f"Round {shop.round}: screening {len(state['candidates'])} changes")
    seeds = shop.seeds("screen", state)
    budget = shop.budget(SCREENING_STEPS)
    screened = await gate.screen(bank, state["candidates"], shop.follow, seeds, budget)

    groups = state["groups"]
    if shop.trains and (voice := arena.voice(shop.adapters)):
        size = arena.settings.training.group_size
        fresh = await curator.curator_groups(voice, arena.game, bank, screened, size, seeds[0])
        groups = [*groups, *fresh]
    losers = (entry.edit.bank for entry in screened if not entry.finalist and entry.gain <= 0)
    dropped = (*state["report"].dropped, *((bank.conduct(), new.conduct()) for new in losers))
    finalists = [entry for entry in screened if entry.finalist]
    return {
        "finalists": finalists,
        "groups": groups,
        "report": replace(state["report"], dropped=dropped),
        "aim": state["aim"] if finalists else _next_aim(state),
    }


async def curate(state: MiningState, runtime: Runtime[Workshop]) -> MiningState:
    shop, arena = runtime.context, runtime.context.arena
    edits = [entry.edit for entry in state["finalists"]]
    seed = derive("curator", arena.settings.seed, shop.round, state["attempt"])
    voice = arena.voice(shop.adapters)
    edit, calls = await curator.curate(voice, arena.game, state["bank"], edits, seed)
    return {
        "chosen": state["finalists"][edits.index(edit)],
        "report": replace(state["report"], calls=(*state["report"].calls, *calls)),
    }


async def confirm(state: MiningState, runtime: Runtime[Workshop]) -> MiningState:
    """Put the chosen change to the gate. The follower vouches only for what the guard enforces."""
    shop, arena = runtime.context, runtime.context.arena
    settings, edit = arena.settings.mining, state["chosen"].edit
    if arena.has_model and arena.settings.guard == "off":
        play, count = shop.play, settings.agent_episodes
    else:
        play, count = (
            shop.follow,
            shop.afford(CONFIRMING_STEPS, 2 * state["chosen"].steps_per_episode),
        )
    arena.progress.stage(f"Round {shop.round}: at the gate", 2 * count)
    earlier = shop.trials(state).get(edit.bank.conduct())
    trial = await gate.confirm(
        state["bank"],
        edit,
        play,
        shop.seeds("confirm", state)[:count],
        confidence=settings.confidence,
        margin=settings.margin,
        earlier=earlier.differences if earlier and earlier.verdict == "undecided" else (),
    )
    report = state["report"]
    report = replace(report, trials=(*report.trials, trial)) if trial else report
    if not trial or trial.verdict != "accepted":
        return {"report": report, "changed": False, "aim": _next_aim(state)}
    aim: Aim = "grow" if state["aim"] == "grow" else "rest"
    bank = edit.credited(trial.gain)
    return {"report": report, "changed": True, "aim": aim, "bank": bank, "episodes": {}}


def _next_aim(state: MiningState) -> Aim:
    return "cut" if state["aim"] == "grow" else "rest"


def _tally(outcomes: Sequence[Outcome]) -> Tally:
    return Tally(scores_of(outcomes), sum(outcome.decisions for outcome in outcomes))


async def _any_candidates(state: MiningState) -> bool:
    return bool(state["candidates"])


async def _any_finalists(state: MiningState) -> bool:
    return bool(state["finalists"])


async def _bank_changed(state: MiningState) -> bool:
    return state["changed"]

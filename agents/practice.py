"""Training groups for the action adapter: several answers to one prompt, each tried in a copy.

The copies only ever score answers. No move of a real episode is picked with them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from statistics import fmean

from ..envs.table import Table
from ..skillbank.credit import DISCOUNT
from ..skillbank.follower import Follower
from ..skillbank.guard import following
from ..skillbank.skill import Bank
from ..traces.records import Episode, Group, Turn, View
from ..traces.seeds import derive
from . import prompts
from .baselines import Baseline, baseline
from .match import Match
from .notes import noted
from .prompts import Situation
from .voice import Voice, read_option

HELD_OUT_EVERY = 5
LONGEST_CONTINUATION = 200


@dataclass(frozen=True, slots=True)
class Moment:
    episode: Episode
    step: int
    held_out: bool


@dataclass(frozen=True, slots=True)
class Scoring:
    """A move earns its discounted return over `scale`, plus `following` times its fit."""

    bank: Bank
    bots: Baseline
    scale: float
    following: float
    horizon: int
    futures: int


def reward_scale(episodes: Sequence[Episode]) -> float:
    """The root mean square of a step's reward, which makes games' rewards comparable."""
    squares = [step.reward**2 for episode in episodes for step in episode.steps]
    return float(fmean(squares or [0]) ** 0.5) or 1.0


def moments(episodes: Sequence[Episode], count: int, seed: int) -> list[Moment]:
    """Steps that offered a choice. Whole episodes are held out, and give a fixed share of them."""
    rng = Random(seed)
    pools: dict[bool, list[Moment]] = {True: [], False: []}
    for number, episode in enumerate(episodes, start=1):
        held_out = number % HELD_OUT_EVERY == 0
        choices = [index for index, step in enumerate(episode.steps) if len(step.view.moves) > 1]
        pools[held_out] += [Moment(episode, index, held_out) for index in choices]
    tests = rng.sample(pools[True], min(count // HELD_OUT_EVERY, len(pools[True])))
    return rng.sample(pools[False], min(count - len(tests), len(pools[False]))) + tests


async def action_group(
    voice: Voice, moment: Moment, scoring: Scoring, size: int, seed: int
) -> Group:
    """Ask the guard-off question at a moment of an episode, and score the answers."""
    episode, step = moment.episode, moment.episode.steps[moment.step]
    table = Table(episode.game, episode.seed, episode.turns[: step.turn])
    skill = scoring.bank.in_charge(step.view)
    plan_step = skill.step_at(0) if skill else None
    past = episode.steps[: moment.step]
    notes: list[str] = []
    for number, (before, after) in enumerate(pairwise([*past, step])):
        notes = noted(notes, number, before.view.text, after.view.text)
    recent, intention = past[-prompts.RECENT_STEPS :], step.choice.intention
    situation = Situation(
        table.traits, step.view, voice.prompt_tokens, recent, notes, skill, plan_step, intention
    )

    moves = step.view.moves
    question = prompts.action(voice.style, situation, moves)
    replies = await voice.sample(question, size, seed)
    fit = following(plan_step.move, step.view) if plan_step else [0.0] * len(moves)
    futures = [derive(seed, "future", number) for number in range(scoring.futures)]
    rewards = {
        option: scoring.following * fit[option]
        + fmean(_return(table, step.view, option, scoring, f) for f in futures) / scoring.scale
        for option in {read_option(question, reply) for reply in replies}
        if option is not None
    }
    return voice.group(question, replies, rewards, moment.held_out)


def _return(table: Table, view: View, move: int, scoring: Scoring, future: int) -> float:
    """The move's reward, and what the follower earns after it, at least until the next reward."""
    twin, seat = table.fork(future), table.seat
    start = twin.earned[seat]
    twin.play(Turn(view.moves[move].action))
    if scoring.horizon == 0:
        return twin.earned[seat] - start
    policies = {s: baseline(scoring.bots, twin, Random(derive(future, s))) for s in twin.seats}
    match = Match(
        twin, policies | {seat: Follower(scoring.bank, Random(future))}, future, {seat: view}
    )
    match.play_policies(until=lambda: twin.seat == seat)
    first = twin.earned[seat]

    def far_enough() -> bool:
        made = match.moves_made(seat)
        paid = made >= scoring.horizon and twin.earned[seat] != start
        return twin.seat == seat and (paid or made >= LONGEST_CONTINUATION)

    match.play_policies(until=far_enough)
    later = [step.reward for step in match.steps(seat)]
    return first - start + sum(DISCOUNT**n * reward for n, reward in enumerate(later, start=1))

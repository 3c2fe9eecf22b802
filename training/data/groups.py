"""Training groups for the decision agent: several answers to one prompt, each tried in a copy.

The copies only ever score answers. No move of a real episode is picked with them.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean, pstdev, stdev
from typing import Any

from ...agents import prompts
from ...agents.advice import other_advice
from ...agents.baselines.rules import Baseline, baseline
from ...agents.match import Match
from ...agents.sampler import Sampler
from ...agents.wording import Question
from ...envs.table import Table
from ...skillbank.evidence.credit import DISCOUNT
from ...skillbank.follower import Follower
from ...skillbank.guard import following
from ...skillbank.sensing import Senses
from ...skillbank.skill import Bank, Skill
from ...skillbank.store import SkillStore
from ...traces.records import Action, Answer, Episode, Group, Role, Turn, View
from ...traces.seeds import derive
from .decision_points import DecisionPoint

LONGEST_CONTINUATION = 200
SUCCESS, ABORT = 0.2, -0.2
DOUBT = 1.5
"""An answer's lead over its group counts only beyond so many standard errors across futures."""


@dataclass(frozen=True, slots=True)
class Scoring:
    """Game rewards are divided by `scale`. A move also earns `following` times its fit."""

    bank: Bank
    bots: Baseline
    scale: float
    following: float
    horizon: int
    futures: int
    store: SkillStore | None = None


def reward_scale(episodes: Sequence[Episode]) -> float:
    """The root mean square of a step's reward, which makes games' rewards comparable."""
    squares = [step.reward**2 for episode in episodes for step in episode.steps]
    return float(fmean(squares or [0]) ** 0.5) or 1.0


def score_scale(episodes: Sequence[Episode]) -> float:
    """The spread of whole episodes' scores."""
    return pstdev([episode.score or 0.0 for episode in episodes] or [0.0]) or 1.0


async def action_group(
    sampler: Sampler, point: DecisionPoint, scoring: Scoring, size: int, seed: int
) -> Group:
    """Ask the guard-off question at a decision point, and score the answers."""
    table, view = point.table(), point.view
    senses = point.senses(scoring.bank) if scoring.horizon else Senses(())  # They replay all moves.
    skill = scoring.bank.in_charge(view)
    made = point.place_in(skill) if skill else 0
    plan_step = skill.step_at(made) if skill else None
    unfinished = skill.name if skill and len(skill.plan) > 1 else None
    advice = await other_advice(scoring.bank, skill, view, sampler, scoring.store)
    situation = point.situation(table.traits, sampler, skill, plan_step, advice)
    fit = following(plan_step.rules, view) if plan_step else [0.0] * len(view.moves)
    # By rank alone, the second of many moves would earn nearly as much as the plan's own.
    fits = {m.action: (each + (each == 1)) / 2 for m, each in zip(view.moves, fit, strict=True)}

    def action(answer: Action) -> Action:
        return answer if isinstance(answer, str) else view.moves[answer].action

    def follows(answer: Action) -> float:
        return fits.get(action(answer), 0.0)

    def earned(answer: Action, future: int) -> float:
        follower = Follower(scoring.bank, Random(future), opening=unfinished, made=made + 1)
        points = _return(table, view, senses, action(answer), follower, scoring, future)
        return points / scoring.scale

    question = prompts.action(sampler.style, situation, view.moves)
    return await _group(sampler, question, follows, earned, point, scoring, size, seed)


def rivals(bank: Bank, view: View) -> list[Skill]:
    """The applicable skills that the follower can try out, or that a trial has measured."""
    return [s for s in bank.applicable(view.known) if _has_rules(s) or s.evidence.gain]


def _has_rules(skill: Skill) -> bool:
    return any(step.rules for step in skill.plan)


async def selection_group(
    sampler: Sampler, point: DecisionPoint, scoring: Scoring, size: int, seed: int
) -> Group:
    """Ask which skill to follow at a decision point, and score each by a rollout."""
    table, view, senses = point.table(), point.view, point.senses(scoring.bank)
    first, *others = rivals(scoring.bank, view)
    offered = [first, *Random(seed).sample(others, min(len(others), prompts.OFFERED - 1))]
    offered.sort(key=scoring.bank.skills.index)
    situation = point.situation(table.traits, sampler)

    def priority(option: int) -> float:
        """The gate measured the bank's order on whole games, which a few moves cannot match."""
        return 1 - option / (len(offered) - 1)

    def earned(option: int, future: int) -> float:
        if all(map(_has_rules, offered)):
            return _skill_return(table, view, senses, offered[option], scoring, future)
        gains = [skill.evidence.own_gain for skill in offered]  # No follower can carry out prose.
        return gains[option] / (max(map(abs, gains)) or 1)

    question = prompts.selection(sampler.style, situation, offered)
    return await _group(sampler, question, priority, earned, point, scoring, size, seed)


def episode_groups(
    role: Role, takes: Sequence[Episode], count: int, scale: float, held_out: bool, seed: int
) -> Iterator[Group]:
    """For a game that cannot be copied: one call from each of several episodes on one seed.

    Each is rewarded with its episode's score, so the group's mean is that of the episodes.
    """
    rng, columns = Random(seed), []
    for take in takes:
        first_tries = (
            next((call for call in step.choice.calls if call.role == role), None)
            for step in take.steps
        )
        calls = [(call, call.tokens) for call in first_tries if call and call.tokens]
        if calls and take.score is not None:
            picked = rng.sample(calls, min(count, len(calls)))
            columns.append(
                [(c, Answer(c.reply, tokens, take.score / scale)) for c, tokens in picked]
            )
    for row in zip(*columns, strict=False):
        call, answers = row[0][0], tuple(answer for _, answer in row)
        yield Group(role, call.prompt, answers, call.adapter, held_out, distinct=False)


async def _group(
    sampler: Sampler,
    question: Question,
    fit: Callable[[Any], float],
    earned: Callable[[Any, int], float],
    point: DecisionPoint,
    scoring: Scoring,
    size: int,
    seed: int,
) -> Group:
    replies = await sampler.sample(question, size, seed)
    futures = [derive(seed, "future", number) for number in range(scoring.futures)]
    options = [
        o for o in dict.fromkeys(sampler.read(question, r) for r in replies) if o is not None
    ]
    returns = _shrunk({option: [earned(option, each) for each in futures] for option in options})
    rewards = {option: scoring.following * fit(option) + returns[option] for option in options}
    return sampler.group(question, replies, rewards, point.held_out)


def _shrunk(returns: Mapping[Action, Sequence[float]]) -> dict[Action, float]:
    """Each answer's mean return, drawn towards the group's by as much as chance could explain."""
    usual = [fmean(each) for each in zip(*returns.values(), strict=True)]
    shrunk = {}
    for option, own in returns.items():
        leads = [one - other for one, other in zip(own, usual, strict=True)]
        doubt = DOUBT * stdev(leads) / math.sqrt(len(leads)) if len(leads) > 1 else 0
        lead = fmean(leads)
        shrunk[option] = fmean(own) - math.copysign(min(abs(lead), doubt), lead)
    return shrunk


def _return(
    table: Table,
    view: View,
    senses: Senses,
    action: Action,
    follower: Follower,
    scoring: Scoring,
    future: int,
) -> float:
    """The move's reward, and what the follower earns after it."""
    copy, seat = table.fork(future), table.seat
    start = copy.earned[seat]
    copy.play(Turn(action))
    if scoring.horizon == 0:
        return copy.earned[seat] - start
    senses = senses.copy()
    senses.read(view.unsensed())
    match = _match(copy, seat, view, senses, follower, scoring, future)
    match.play_policies(until=lambda: copy.seat == seat)
    first = copy.earned[seat]
    later = _play_on(match, seat, scoring.horizon, start)
    return first - start + sum(DISCOUNT**n * reward for n, reward in enumerate(later, start=1))


def _skill_return(
    table: Table, view: View, senses: Senses, skill: Skill, scoring: Scoring, future: int
) -> float:
    """Reward per step under the skill, plus SUCCESS if its contract holds, or ABORT."""
    copy, seat = table.fork(future), table.seat
    follower = Follower(scoring.bank, Random(future), opening=skill.name)
    match = _match(copy, seat, view, senses.copy(), follower, scoring, future)
    rewards = _play_on(match, seat, min(skill.length, LONGEST_CONTINUATION), copy.earned[seat])
    ended = follower.finish(match.view_of(seat))[:1]
    verdict = sum(SUCCESS * bool(s.passed) + ABORT * (s.ending == "aborted") for s in ended)
    return fmean(rewards) / scoring.scale + verdict


def _match(
    copy: Table,
    seat: str,
    view: View,
    senses: Senses,
    follower: Follower,
    scoring: Scoring,
    future: int,
) -> Match:
    bots = {name: baseline(scoring.bots, copy, Random(derive(future, name))) for name in copy.seats}
    return Match(copy, bots | {seat: follower}, future, {seat: view}, {seat: senses})


def _play_on(match: Match, seat: str, moves: int, start: float) -> list[float]:
    """The rewards of so many moves, and of more until the seat's total has left `start`."""
    table = match.table

    def far_enough() -> bool:
        made = match.moves_made(seat)
        paid = made >= moves and table.earned[seat] != start
        return table.seat == seat and (paid or made >= LONGEST_CONTINUATION)

    match.play_policies(until=far_enough)
    return [step.reward for step in match.steps(seat)]

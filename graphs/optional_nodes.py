"""Nodes that can be added to the co-evolution graph."""

import math
from collections.abc import Awaitable, Callable
from dataclasses import replace

from langgraph.types import interrupt

from ..runtime.reports import Run
from ..skillbank.search.archive import BankReport
from ..traces.errors import InputError
from ..traces.records import Answer, Group
from ..traces.storage import load, save
from .round_state import Context, RoundState


async def approve_changes(state: RoundState, runtime: Context) -> RoundState:
    """After `skill_bank_agent`: interrupt with the accepted changes, and resume with True or False.

    Any other answer is asked for again. Refused changes are not proposed for that bank again.
    """
    folder, round = runtime.context.folder, state["round"]
    report = load(folder.report(round, "bank"), BankReport)
    accepted = [trial for trial in report.trials if trial.verdict == "accepted"]
    changes = [{"change": str(trial.candidate), "gain": trial.gain.mean} for trial in accepted]
    verdict: object = None if changes else True
    while not isinstance(verdict, bool):
        verdict = interrupt({"round": round, "changes": changes})
    if not verdict:
        save(folder.bank(round), (last := Run(folder.path).bank).with_skills(last.skills, round))
        trials = (replace(t, verdict="rejected") if t in accepted else t for t in report.trials)
        save(folder.report(round, "bank"), replace(report, trials=tuple(trials)))
    return {}


def rewarding(
    reward: Callable[[Group, Answer], float],
) -> Callable[[RoundState, Context], Awaitable[RoundState]]:
    """A node for after `sample_groups`, which gives every answer of the round a new reward."""

    async def custom_reward(state: RoundState, runtime: Context) -> RoundState:
        for role in runtime.context.settings.bases:
            path = runtime.context.folder.groups(role, state["round"])
            save(path, [_rescored(group, reward) for group in load(path, list[Group])], list[Group])
        return {}

    return custom_reward


def _rescored(group: Group, reward: Callable[[Group, Answer], float]) -> Group:
    if group.rescored:  # The node is being run again after a crash.
        return group
    answers = tuple(
        replace(answer, reward=float(reward(group, answer))) for answer in group.answers
    )
    if not all(math.isfinite(answer.reward) for answer in answers):
        raise InputError(f"The custom reward for a {group.role} answer is not finite. Correct it.")
    return replace(group, answers=answers, rescored=True)

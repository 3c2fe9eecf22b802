"""Judges changes on logged conversations, which cannot be run again. It proves no skill.

Tasks differ in difficulty, so a call that successes have in common may only mark the easy ones.
Attempts are therefore compared only within their task.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ...traces.records import Episode
from ...traces.statistics import Estimate, clearly_above, estimate, share_by_group
from ..edits import Candidate
from ..propose.habits import subject
from ..sensing import sensed_anew
from ..skill import Bank, Citation, InLogs, Skill
from .archive import Trial, Verdict
from .interfaces import Evidence, Judge, Judgement, Screened

GROUP, MOST_CITATIONS = 4, 5
CONVINCING, CONFIRMING = 0.002, 0.025
"""The one-sided risks for a mined change: on the tasks that proposed it, and on those held out."""


@dataclass(frozen=True, slots=True)
class HeldOutTasks(Judge):
    """Nothing that proposes has seen the `held_out` conversations.

    A written change is ruled on without them, so that no word of them reaches its writer. If a
    trial is to follow, there are none, and a mined change needs only to have been proposed.
    """

    held_out: list[Episode]

    async def screen(self, candidates: Sequence[Candidate], evidence: Evidence) -> list[Screened]:
        groups = by_task(evidence.episodes)
        fit = (c for c in candidates if not self.held_out or _holds(_gaps(c, groups), CONVINCING))
        return [Screened(candidate) for candidate in fit][:1]

    async def rule(self, candidates: Sequence[Candidate], evidence: Evidence) -> Judgement:
        [candidate], bank, gain = candidates, evidence.bank, Estimate(0, None, None, 0)
        verdict: Verdict = "accepted"
        if candidate.written:
            verdict = _review(candidate, _sensed(evidence.episodes, candidate.bank))
        elif self.held_out:
            gaps = _gaps(candidate, by_task(_sensed(self.held_out, bank)))
            verdict, gain = "accepted" if _holds(gaps, CONFIRMING) else "rejected", estimate(gaps)
        trial = Trial(candidate, bank.policy_id(), verdict, gain, 0, (), "logs", 0.95)
        if verdict != "accepted":
            return Judgement(bank, [trial])
        bank = candidate.bank
        unseen = self.held_out[:] = _sensed(self.held_out, bank)  # So that no sensor runs twice.
        skills = (
            _checked(_cited(skill, evidence), unseen)
            if skill.name in candidate.names or skill.evidence.logs
            else skill
            for skill in bank.skills
        )
        return Judgement(bank.with_skills(skills), [trial])


def by_task(episodes: Iterable[Episode]) -> list[list[Episode]]:
    """The attempts that can be compared: those at one task, or lone ones in the same words.

    Openings that are merely alike may still differ in difficulty, so other lone ones are left out.
    """
    tasks, alike = _by_name(episodes), dict[tuple[str, ...], list[Episode]]()
    for [episode] in (task for task in tasks if len(task) == 1):
        said = str(episode.steps[-1].view.known.get("said", ""))
        alike.setdefault(tuple(re.findall(r"[^\W\d_]+", said.casefold())), []).append(episode)
    groups = (own[n : n + GROUP] for own in alike.values() for n in range(0, len(own), GROUP))
    return [group for group in (*tasks, *groups) if len(group) > 1]


def breaks(skill: Skill, episode: Episode) -> bool:
    return any(skill.broken_by(step.view, step.view.moves[0].facts) for step in episode.steps)


def applies(skill: Skill, episode: Episode) -> bool:
    return any(skill.applies(step.view.known) for step in episode.steps)


def in_logs(skill: Skill, episodes: Sequence[Episode]) -> InLogs:
    """A conversation has failed if it scored below the mean."""
    tasks, mean = _by_name(episodes), fmean([episode.score or 0 for episode in episodes] or [0])

    def share(of: Callable[[Skill, Episode], bool], failed: bool | None = None) -> Estimate | None:
        counted = ([e for e in task if failed in (None, (e.score or 0) < mean)] for task in tasks)
        return share_by_group([[of(skill, episode) for episode in task] for task in counted])

    return InLogs(
        tasks=len(tasks),
        applied=share(applies),
        broken_in_failures=share(breaks, True) if skill.checks else None,
        broken_in_successes=share(breaks, False) if skill.checks else None,
    )


def _by_name(episodes: Iterable[Episode]) -> list[list[Episode]]:
    tasks: dict[str, list[Episode]] = {}
    for episode in episodes:
        tasks.setdefault(episode.task, []).append(episode)
    return list(tasks.values())


def _sensed(episodes: Sequence[Episode], bank: Bank) -> list[Episode]:
    return [sensed_anew(episode, bank.sensors) for episode in episodes]


def _review(candidate: Candidate, episodes: Sequence[Episode]) -> Verdict:
    """A written change stays unless it fits one task alone, or its checks would stop successes."""
    skills = [edit.skill for edit in candidate.edits if edit.kind != "retire"]
    for found in (in_logs(skill, episodes) for skill in skills):
        failures, successes = found.broken_in_failures, found.broken_in_successes
        if failures and successes and successes.above(failures.mean):
            return "rejected"
    tasks = {e.task for e in episodes if any(applies(skill, e) for skill in skills)}
    return "undecided" if skills and len(tasks) < 2 else "accepted"


def _gaps(candidate: Candidate, groups: Sequence[Sequence[Episode]]) -> list[float]:
    """By task, the score of the attempts that chose as the change would, less that of all.

    Where none chose so, nothing speaks for the change, and it is given the worst score.
    """
    skills = [edit.skill for edit in candidate.edits if edit.kind != "retire"]
    worst, gaps = min((e.score or 0 for group in groups for e in group), default=0), []
    for group in groups:
        met = [(e.score or 0, did) for e in group if (did := _followed(skills, e)) is not None]
        if met:
            theirs = fmean([score for score, did in met if did] or [worst])
            gaps.append(theirs - fmean(score for score, _ in met))
    return gaps or [0.0]


def _followed(skills: Sequence[Skill], episode: Episode) -> bool | None:
    """Whether the first call that one of the skills bears on was as it says."""
    for view in (step.view for step in episode.steps):
        state, call = view.known, view.moves[0].facts
        for skill in skills:
            if subject(skill) <= call.keys() and skill.applies(state):
                return not any(condition.cost(call, state) for condition in skill.plan[0].move)
    return None


def _holds(gaps: Sequence[float], risk: float) -> bool:
    """Student's t is too sure of a few values, so enough tasks must also have differed."""
    return 0.5 ** sum(map(bool, gaps)) <= risk and clearly_above(gaps, 0, 1 - 2 * risk)


def _cited(skill: Skill, evidence: Evidence) -> Skill:
    """If it cites nothing yet, the worst conversations that broke it, or in which it applied."""
    if cited := skill.evidence.segments:
        return _with(skill, segments=cited[:MOST_CITATIONS])
    found = [(name, e) for name in evidence.every for e in evidence.every[name]]
    found.sort(key=lambda each: (not breaks(skill, each[1]), each[1].score))
    citations = tuple(
        Citation(batch=name, seed=episode.seed, start=0, stop=len(episode.steps))
        for name, episode in found
        if applies(skill, episode)
    )
    return _with(skill, segments=citations[:MOST_CITATIONS])


def _checked(skill: Skill, unseen: Sequence[Episode]) -> Skill:
    return _with(skill, logs=in_logs(skill, unseen) if unseen else None)


def _with(skill: Skill, **evidence: object) -> Skill:
    return skill.model_copy(update={"evidence": skill.evidence.model_copy(update=evidence)})

"""Cuts unlabeled episodes into stretches and finds which skill, if any, each one shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..traces.records import Episode, Facts, Step
from .guard import fitting
from .skill import Bank, Citation, Skill

SPAN = 4
"""The moves that a mined plan covers, and so the stretch over which its contract is checked."""


@dataclass(frozen=True, slots=True)
class Stretch:
    """A run of steps where `skill` was the one to use. `followed` if every move fit its plan."""

    citation: Citation
    before: Facts
    after: Facts
    skill: str | None
    followed: bool


def segment(bank: Bank, batches: Mapping[str, Sequence[Episode]]) -> list[Stretch]:
    """Uses only facts, moves and rewards: what the player said it was doing is ignored."""
    stretches = []
    for batch, episodes in batches.items():
        for episode in episodes:
            skills = [next(bank.applicable(step.view.facts), None) for step in episode.steps]
            for start, stop in pairwise(_boundaries(episode, skills)):
                skill = skills[start]
                stretches.append(
                    Stretch(
                        Citation(batch=batch, seed=episode.seed, start=start, stop=stop),
                        episode.facts_at(start),
                        episode.facts_at(stop),
                        skill.name if skill else None,
                        skill is not None and _followed(skill, episode.steps[start:stop]),
                    )
                )
    return stretches


def _boundaries(episode: Episode, skills: Sequence[Skill | None]) -> list[int]:
    """Cut where another skill takes over, where a plan runs out, and after an unusual reward."""
    if not episode.steps:
        return []
    rewards = np.array([step.reward for step in episode.steps])
    unusual = rewards > rewards.mean() + 2 * rewards.std()
    cuts = [0]
    for step in range(1, len(skills)):
        skill = skills[cuts[-1]]
        ran_out = step - cuts[-1] >= (skill.length if skill else SPAN)
        if ran_out or skills[step] is not skill or unusual[step - 1]:
            cuts.append(step)
    return [*cuts, len(skills)]


def _followed(skill: Skill, steps: Sequence[Step]) -> bool:
    return all(
        step.choice.move in fitting(skill.step_at(made).move, step.view.moves)
        for made, step in enumerate(steps)
    )

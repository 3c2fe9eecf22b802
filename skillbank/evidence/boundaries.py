"""Proposes where one skill may end and another begin. It aims for recall: decoding decides."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from ...traces.records import Choice, Episode


def boundaries(episode: Episode, steady: Collection[str]) -> set[int]:
    """The steps at which a steady fact or the player's aim changed, or after an unusual reward."""
    if not episode.steps:
        return set()
    rewards = np.array([step.reward for step in episode.steps])
    unusual = rewards.mean() + 2 * rewards.std()
    return {
        index
        for index, (before, after) in enumerate(pairwise(episode.steps), start=1)
        if before.reward > unusual
        or _aim(before.choice) != _aim(after.choice)
        or any(before.view.facts.get(fact) != after.view.facts.get(fact) for fact in steady)
    }


def _aim(choice: Choice) -> tuple[str | None, str | None]:
    return choice.skill, choice.intention and choice.intention.partition(":")[0].lower()

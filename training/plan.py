"""What a training step is asked to do and what it reports. Needs no torch."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel, ConfigDict, Field

from ..traces.records import Group, Role


class Training(BaseModel):
    """How groups are sampled and scored, and how GRPO learns from them."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    groups: int = Field(64, ge=1, description="Action groups sampled in a round.")
    group_size: int = Field(4, ge=2, description="Answers in a group.")
    groups_per_step: int = Field(1, ge=1, description="Groups in an optimizer step.")
    learning_rate: float = Field(5e-5, gt=0)
    rank: int = Field(16, ge=1, description="LoRA rank. Alpha is twice this.")
    following: float = Field(0.1, ge=0, description="Reward for fitting the active plan step.")
    horizon: int = Field(8, ge=0, description="Follower moves after an answer; 0 for none.")
    futures: int = Field(2, ge=1, description="Reseeded futures that the answers share.")


@dataclass(frozen=True, slots=True)
class AdapterReport:
    """One adapter's round. `before` and `after` are its expected reward on held-out groups."""

    role: Role
    seen: int
    used: int
    skipped: dict[str, int]
    before: float | None = None
    after: float | None = None
    published: bool = False


def triage(
    groups: Sequence[Group], per_step: int
) -> tuple[list[Group], list[Group], dict[str, int]]:
    """The groups to train on, those to measure with, and how many are not trained on, by reason."""
    reasons = [_unfit(group) for group in groups]
    usable = [group for group, reason in zip(groups, reasons, strict=True) if reason is None]
    held_out = [g for g, reason in zip(groups, reasons, strict=True) if reason == "held out"]
    skipped = Counter(filter(None, reasons))
    # TRL drops a last partial batch without a word, so drop it here, where it is counted.
    if len(usable) > per_step and (spare := len(usable) % per_step):
        usable = usable[:-spare]
        skipped["partial batch"] = spare
    return usable, held_out, dict(skipped)


def _unfit(group: Group) -> str | None:
    rewards = [answer.reward for answer in group.answers]
    if not rewards:
        return "no reply"
    if not all(map(math.isfinite, rewards)):
        return "not finite"
    if max(rewards) - min(rewards) < 1e-9:
        return "tied"
    return "held out" if group.held_out else None

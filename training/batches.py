"""Which examples make each optimizer step. The steps are the same for any number of processes.

Left to itself, accelerate evens out the processes' shares by repeating examples. Here every epoch
has each example exactly once, and padding of zero weight fills the slots that are left.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import torch


@dataclass(frozen=True, slots=True)
class BatchSchedule:
    """In a step, each of the `processes` makes so many `passes`, over `per_pass` slots each."""

    steps: list[list[int]]
    processes: int
    passes: int
    per_pass: int

    @classmethod
    def of(cls, count: int, batch: int, fit: int, epochs: int, processes: int, seed: int) -> Self:
        """For `count` examples, `batch` to a step, of which `fit` have room in one pass."""
        generator = torch.Generator().manual_seed(seed)
        orders = [torch.randperm(count, generator=generator).tolist() for _ in range(epochs)]
        steps = [order[n : n + batch] for order in orders for n in range(0, count, batch)]
        share = ceil(min(batch, count) / processes)
        per_pass = max(n for n in range(1, share + 1) if share % n == 0 and n <= max(fit, 1))
        return cls(steps, processes, share // per_pass, per_pass)

    @property
    def rows(self) -> list[int | None]:
        """The examples of all epochs, to be read in order and once. None is padding."""
        slots = self.processes * self.passes * self.per_pass
        return [row for step in self.steps for row in (*step, *[None] * (slots - len(step)))]

    def arguments(self, rows_each: int = 1) -> dict[str, Any]:
        """What a trainer is told, if it makes so many rows of each example."""
        return {
            "num_train_epochs": 1,
            "per_device_train_batch_size": self.per_pass * rows_each,
            "gradient_accumulation_steps": self.passes,
        }

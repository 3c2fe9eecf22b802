"""The frame of a chart by round: its scales, its grid and its ticks."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from ..envs.shapes import Label, Line, Point, Shape

_ROOM_FOR_A_ROUND, _ROOM_FOR_A_LEVEL, _INSET = 30, 48, 16


@dataclass(frozen=True, slots=True)
class Axes:
    left: float
    top: float
    right: float
    bottom: float
    rounds: range
    levels: tuple[float, ...]

    @classmethod
    def around(
        cls,
        edges: tuple[float, float, float, float],
        rounds: range,
        values: Iterable[float],
        finest: float = 0,
    ) -> Self:
        """Round levels that enclose the values, at least `finest` apart."""
        finite = [value for value in values if math.isfinite(value)] or [0]
        low, high = min(finite), max(finite)
        rough = (high - low or abs(high) or 1) / max((edges[3] - edges[1]) // _ROOM_FOR_A_LEVEL, 2)
        power = 10 ** math.floor(math.log10(rough))
        step = max(next(m * power for m in (1, 2, 5, 10) if m * power >= 0.8 * rough), finest)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls(*edges, rounds, tuple(n * step for n in range(first, last + 1)))

    def x(self, number: int) -> float:
        span = len(self.rounds) - 1
        share = (number - self.rounds.start) / span if span else 0.5
        return round(self.left + _INSET + share * (self.right - self.left - 2 * _INSET), 1)

    def y(self, value: float) -> float:
        """A value beyond the levels is drawn at the edge."""
        share = (value - self.levels[0]) / (self.levels[-1] - self.levels[0])
        return round(self.bottom - min(1, max(0, share)) * (self.bottom - self.top), 1)

    def at(self, number: int, value: float) -> Point:
        return self.x(number), self.y(value)

    def shapes(self) -> Iterator[Shape]:
        for level in self.levels:
            yield Line(((self.left, self.y(level)), (self.right, self.y(level))), "grid")
            yield Label(self.left - 8, self.y(level), f"{level + 0:,.7g}", 11, "muted", "end")
        stride = math.ceil(len(self.rounds) * _ROOM_FOR_A_ROUND / (self.right - self.left))
        for number in self.rounds[::stride]:
            yield Label(self.x(number), self.bottom + 15, str(number), 11, "muted")

"""The bank with no model: the first applicable skill, then a uniform pick among what fits."""

from random import Random

from ..traces.records import Choice, Segment, View
from .guard import fitting
from .pursuit import Pursuit, begin, current_step, review
from .skill import Bank


class Follower:
    """Plays one seat for one episode. A share `explore` of its moves ignore the bank.

    With `opening`, it takes up that skill first, whatever its priority.
    """

    def __init__(
        self, bank: Bank, rng: Random, explore: float = 0.0, opening: str | None = None
    ) -> None:
        self._bank, self._rng, self._explore, self._opening = bank, rng, explore, opening
        self._pursuit: Pursuit | None = None
        self._segments: list[Segment] = []
        self._step = 0

    def __call__(self, view: View) -> Choice:
        self._review(view)
        if self._opening and self._step == 0:
            self._pursuit = begin(self._bank, self._opening, 0, view)
        elif not self._pursuit and (skill := self._bank.in_charge(view)):
            self._pursuit = begin(self._bank, skill.name, self._step, view)
        choice = self._choose(view)
        self._step += 1
        return choice

    def finish(self, view: View) -> list[Segment]:
        """Close the active skill at the end of the game, and return every segment."""
        self._review(view)
        return self._segments

    def _choose(self, view: View) -> Choice:
        name = self._pursuit["skill"] if self._pursuit else None
        if not self._pursuit or self._rng.random() < self._explore:
            return Choice(self._rng.randrange(len(view.moves)), "random", skill=name)
        step = current_step(self._bank, self._pursuit, self._step)
        return Choice(self._rng.choice(fitting(step.move, view)), "guard", skill=name)

    def _review(self, view: View) -> None:
        if self._pursuit and (segment := review(self._bank, self._pursuit, self._step, view)):
            self._segments.append(segment)
            self._pursuit = None

"""The bank with no model: the first applicable skill, then a uniform pick among what fits."""

from random import Random

from ..traces.records import Choice, Segment, View
from .activation import Activation, begin, review
from .guard import fitting
from .skill import Bank


class Follower:
    """Plays one seat for one episode. A share `explore` of its moves ignore the bank.

    With `opening`, it takes up that skill first, whatever its priority, as if it had `made` so many
    of its moves already.
    """

    def __init__(
        self,
        bank: Bank,
        rng: Random,
        explore: float = 0.0,
        opening: str | None = None,
        made: int = 0,
    ) -> None:
        self._bank, self._rng, self._explore, self._opening = bank, rng, explore, opening
        self._active: Activation | None = None
        self._segments: list[Segment] = []
        self._step, self._made = 0, made

    def __call__(self, view: View) -> Choice:
        if self._opening and self._step == 0:
            self._active = begin(self._bank, self._opening, -self._made, view)
        if self._step or self._made:
            self._review(view)
        if not self._active and (skill := self._bank.in_charge(view)):
            self._active = begin(self._bank, skill.name, self._step, view)
        choice = self._choose(view)
        self._step += 1
        return choice

    def finish(self, view: View) -> list[Segment]:
        """Close the active skill at the end of the game, and return every segment."""
        self._review(view)
        return self._segments

    def _choose(self, view: View) -> Choice:
        # The draws do not depend on the bank, so two banks on one seed play alike until one of
        # them forbids a move. What the gate then sees is their difference, and less luck.
        explores = self._rng.random() < self._explore
        lots = [self._rng.random() for _ in view.moves]
        anything = lots.index(min(lots))
        if not self._active:
            return Choice(anything, "random")
        skill = self._bank[self._active["skill"]]
        place = skill.place_at(self._step - self._active["start"])
        if explores:
            return Choice(anything, "random", skill=skill.name, plan_step=place)
        allowed = tuple(fitting(skill.plan[place].rules, view))
        move = min(allowed, key=lots.__getitem__)
        return Choice(move, "guard", skill=skill.name, plan_step=place, allowed=allowed)

    def _review(self, view: View) -> None:
        if self._active and (segment := review(self._bank, self._active, self._step, view)):
            self._segments.append(segment)
            self._active = None

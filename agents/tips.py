"""Chooses the skills that an agent with tools is given at one point, and puts them into words."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from random import Random

from ..skillbank.conditions import Comparison, tests_in
from ..skillbank.library.shelf import Offer, Shelf
from ..skillbank.library.traffic import Use
from ..skillbank.naming import advice, instruction
from ..skillbank.propose.habits import subject
from ..skillbank.skill import PlanStep, Skill
from ..traces.records import Facts

MOST_CHARACTERS, MOST_TIPS = 2_400, 64


@dataclass(frozen=True, slots=True)
class Draw:
    """Which version of each skill a task gets: the live one, unless the task explores.

    A task that explores has a `seed`, and gets one of the versions or none, all equally likely.
    """

    shelf: Shelf
    seed: str | None = None

    def version(self, name: str) -> Offer | None:
        versions = self.shelf.versions[name]
        if self.seed is None:
            return next((offer for offer in versions if not offer.on_trial), None)
        return Random(f"{self.seed} {name}").choice([*versions, None])

    def uses(self, name: str) -> Iterator[Use]:
        """A version on trial is compared with the live one, and a live one with none."""
        versions, given = self.shelf.versions[name], self.version(name)
        for offer, control in zip(versions, [*versions[1:], None], strict=True):
            if given is offer or (self.seed is not None and given is control):
                yield Use(offer.number, given is offer, self.seed is not None)


def shortlist(
    draw: Draw, state: Facts, nearest: Callable[[], Iterable[str]] | None
) -> dict[str, list[Offer]]:
    """By name, the versions that apply and fit. It does not depend on how any coin fell.

    If they do not all fit, skills with a trigger come first, and then those `nearest` in meaning.
    """
    shelf = draw.shelf

    def usable(offers: Iterable[Offer]) -> Iterator[Offer]:
        return (offer for offer in offers if draw.seed is not None or not offer.on_trial)

    triggered = list(usable(shelf.triggered(state)))
    general = list(islice(usable(shelf.general.values()), MOST_TIPS + 1))
    offers = sorted([*triggered, *general], key=lambda offer: shelf.places[offer.number])
    if len(kept := _fitting(offers)) < len(offers):
        near = [offer for name in (nearest() if nearest else ()) for offer in shelf.versions[name]]
        fired = {offer.number for offer in triggered}
        near_general = usable(offer for offer in near if offer.number in shelf.general)
        order = chain((o for o in near if o.number in fired), triggered, near_general, general)
        kept = _fitting({offer.number: offer for offer in order}.values())
    by_name: dict[str, list[Offer]] = {}
    for offer in sorted(kept, key=lambda offer: shelf.places[offer.number]):
        by_name.setdefault(offer.skill.name, []).append(offer)
    return by_name


def due(skills: Sequence[Skill], done: Sequence[Facts]) -> list[Skill]:
    """Tips add up, but of the mined skills on one subject only the first speaks.

    `done` has the calls that have succeeded in this turn, which need no more advice.
    """
    firsts = {subject(skill): skill for skill in reversed(skills) if skill.mined}
    speaking = (s for s in skills if not s.mined or firsts[subject(s)] is s)
    return [skill for skill in speaking if not _is_done(skill, done)]


def tip(skill: Skill) -> str:
    return " Then: ".join(_in_words(step, skill.summary) for step in skill.plan)


def _fitting(offers: Iterable[Offer]) -> list[Offer]:
    kept, size = list[Offer](), 0
    for offer in islice(offers, MOST_TIPS):
        if size >= MOST_CHARACTERS:
            break
        kept.append(offer)
        size += len(tip(offer.skill))
    return kept


def _is_done(skill: Skill, done: Sequence[Facts]) -> bool:
    """Whether it names a call that has succeeded already, and does not ask for that again."""
    if any(test.fact in ("calls", "last_tool") for test in tests_in(skill.requires)):
        return False
    wanted = skill.plan[-1].move
    named = [test for test in wanted if isinstance(test, Comparison) and test.operator == "=="]
    return bool(named) and any(all(test.holds(call) for test in named) for call in done)


def _in_words(step: PlanStep, summary: str) -> str:
    """Mined prose speaks of a game's moves, so until it is edited the conditions speak instead."""
    if step.say and step.say != advice(step.rules):
        return step.say
    wanted = [*map(instruction, step.move), *[str(step.prefer)] * bool(step.prefer)]
    return f"Next, {', and '.join(wanted)}." if wanted else summary or "Do as you see fit."

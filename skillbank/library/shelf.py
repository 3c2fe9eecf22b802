"""The skills that an agent is served, indexed so that few are read to find those that apply."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...traces.records import Fact, Facts
from ..conditions import Comparison, Condition, phrases, tests_in
from ..skill import Bank, Sensor, Skill


@dataclass(frozen=True, slots=True, eq=False)
class Offer:
    """One version of a skill. `number` is its own, and stays the same while it is unchanged."""

    number: int
    skill: Skill
    on_trial: bool = False


class Shelf:
    """Offers in priority order, with the sensors that give them facts."""

    def __init__(self, offers: Sequence[Offer], sensors: Sequence[Sensor]) -> None:
        self.offers, self.sensors = offers, tuple(sensors)
        places = list(enumerate(offer.skill for offer in offers))
        self.general = {o.number: o for o in offers if not (o.skill.requires or o.skill.abort)}
        """Those that always apply, by number."""
        self._triggers = _Index((n, s.requires) for n, s in places if s.requires or s.abort)
        self._checks = _Index((n, check.when) for n, skill in places for check in skill.checks)
        self.has_checks = any(offer.skill.checks for offer in offers)
        self.places = {offer.number: place for place, offer in enumerate(offers)}
        self.versions: dict[str, list[Offer]] = {}
        """By name, with any version on trial before the live one."""
        for offer in sorted(offers, key=lambda offer: not offer.on_trial):
            self.versions.setdefault(offer.skill.name, []).append(offer)

    @classmethod
    def of(cls, bank: Bank) -> "Shelf":
        return cls([Offer(n, skill) for n, skill in enumerate(bank.skills)], bank.sensors)

    @cached_property
    def needs(self) -> set[str]:
        """The facts that triggers and checks test, other than arguments and those of sensors."""
        skills = [offer.skill for offer in self.offers]
        conditions: list[Condition] = [c for s in skills for c in (*s.requires, *s.abort)]
        conditions += [c for s in skills for check in s.checks for c in (*check.when, *check.must)]
        facts = {test.fact for test in tests_in(conditions) if not test.fact.startswith("arg.")}
        return {fact for fact in facts if all(fact not in sensor.code for sensor in self.sensors)}

    def triggered(self, state: Facts) -> list[Offer]:
        """Those that have a trigger, and whose trigger holds."""
        offers = (self.offers[place] for place in self._triggers.possible(state))
        return [offer for offer in offers if offer.skill.applies(state)]

    def checking(self, facts: Facts) -> list[Offer]:
        """Those with a check that may cover the call. `facts` has the state's and the call's."""
        return [self.offers[place] for place in self._checks.possible(facts)]


class _Index:
    """Files each list of conditions under one of them, which must hold if all of them are to."""

    def __init__(self, lists: Iterable[tuple[int, Sequence[Condition]]]) -> None:
        self._by_value: dict[tuple[str, Fact], list[int]] = {}
        self._by_phrase: dict[str, dict[str, list[int]]] = {}
        self._others: list[int] = []
        for place, conditions in lists:
            tests = {c.operator: c for c in conditions if isinstance(c, Comparison)}
            if test := tests.get("contains"):
                for phrase in phrases(test.value):
                    self._by_phrase.setdefault(test.fact, {}).setdefault(phrase, []).append(place)
            elif test := tests.get("=="):
                self._by_value.setdefault((test.fact, test.value), []).append(place)
            else:
                self._others.append(place)

    def possible(self, facts: Facts) -> list[int]:
        found = {
            *self._others,
            *(n for fact in facts.items() for n in self._by_value.get(fact, ())),
        }
        for fact, lists in self._by_phrase.items():
            text = str(facts.get(fact, "")).casefold()
            found.update(n for phrase, places in lists.items() if phrase in text for n in places)
        return sorted(found)

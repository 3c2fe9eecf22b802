"""What each skill in an episode promised, and what the logged facts made of that.

Only conditions are evaluated, on facts that the episode holds. No sensor is run.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ..skillbank.agent_skills import sensors_behind
from ..skillbank.conditions import (
    Change,
    Comparison,
    Condition,
    Either,
    effect_holds,
    parse,
    tests_in,
)
from ..skillbank.memory import remember
from ..skillbank.skill import Skill
from ..traces.errors import InputError
from ..traces.records import TEXT, Episode, Facts, Segment, Step, spelled
from .history import History
from .played import skills_that_played
from .versions import key_of

_VALUE_CHARACTERS = 80


@dataclass(frozen=True, slots=True)
class Promise:
    """One condition of a contract. `found` gives the facts that it speaks of, as they were."""

    text: str
    held: bool | None
    found: str = ""


@dataclass(frozen=True, slots=True)
class Checked:
    """A check of a skill's that covered a call."""

    skill: str
    when: tuple[str, ...]
    promises: list[Promise]

    @property
    def is_broken(self) -> bool:
        return any(promise.held is False for promise in self.promises)


@dataclass(frozen=True, slots=True)
class Contracts:
    """`ensured` goes with the episode's segments, and `checked` with its steps.

    `versions` has the key of each skill's version that played. Mined logs were played without the
    bank, and are checked against it in `hindsight`.
    """

    versions: dict[str, str]
    ensured: list[list[Promise]]
    checked: list[list[Checked]]
    hindsight: bool


def contracts(history: History, batch: str, episode: Episode) -> Contracts:
    if hindsight := history.folder.manifest.command == "mine":
        # Logs are saved without a sensor's facts, and a game's keep the names of another bank.
        bank = history.bank(history.standing())
        usable = (s for s in bank.skills if episode.messages and not sensors_behind(s, bank))
        skills = {skill.name: skill for skill in usable}
    else:
        skills = skills_that_played(history, batch, episode)
    return Contracts(
        {name: key_of(skill) for name, skill in skills.items()},
        [_ensured(segment, episode, skills) for segment in episode.segments],
        [list(_checked(step, skills, hindsight)) for step in episode.steps],
        hindsight,
    )


def _ensured(segment: Segment, episode: Episode, skills: Mapping[str, Skill]) -> list[Promise]:
    known = tuple(map(str, skills[segment.skill].ensures)) if segment.skill in skills else ()
    texts, steps = episode.ensures.get(segment.skill, known), episode.steps
    if not texts or not 0 <= segment.start < segment.stop <= len(steps):
        return []
    before = steps[segment.start].view.known
    if segment.stop < len(steps):
        after = steps[segment.stop].view.known
    else:
        after = {TEXT: "", **episode.final_facts, **remember(steps[-1].view, episode.final_facts)}
    promises = [_effect(text, before, after) for text in texts]
    if all(promise.held for promise in promises) == segment.passed:
        return promises
    return [replace(promise, held=None) for promise in promises]  # The logged verdict stands.


def _effect(text: str, before: Facts, after: Facts) -> Promise:
    with suppress(InputError):
        if isinstance(effect := parse(text), Comparison | Change | Either):
            return Promise(text, effect_holds(effect, before, after), _found(effect, before, after))
    return Promise(text, None)


def _checked(step: Step, skills: Mapping[str, Skill], hindsight: bool) -> Iterator[Checked]:
    view, choice = step.view, step.choice
    call, given = view.moves[choice.move].facts, (choice.skill, *choice.advice)
    for skill in skills.values():
        if skill.checks and (hindsight or skill.name in given) and skill.applies(view.known):
            facts, broken = view.known | call, skill.broken_by(view, call)
            for check in (check for check in skill.checks if check.covers(facts)):
                held = _verdicts(check.must, check.unmet(facts), broken)
                promises = [Promise(str(c), held[str(c)], _found(c, facts)) for c in check.must]
                yield Checked(skill.name, tuple(map(str, check.when)), promises)


def _verdicts(
    must: Sequence[Condition], unmet: Sequence[Condition], broken: Sequence[Condition]
) -> dict[str, bool | None]:
    """A condition that is unmet only because its sensor failed has no verdict."""
    return {str(c): c not in unmet or (False if c in broken else None) for c in must}


def _found(condition: Condition, *states: Facts) -> str:
    def value(facts: Facts, name: str) -> str:
        words = spelled(facts[name]) or "empty" if name in facts else "absent"
        return words if len(words) <= _VALUE_CHARACTERS else f"{words[:_VALUE_CHARACTERS]}…"

    def told(name: str) -> str:
        first, last = value(states[0], name), value(states[-1], name)
        if first != last:
            return f"{name} went from {first} to {last}"
        return f"{name} {'stayed at' if len(states) > 1 else 'was'} {last}"

    names = dict.fromkeys(test.fact for test in tests_in([condition]) if test.fact != TEXT)
    return ", ".join(map(told, names))

"""The rows that each kind of change writes, given the latest row of each slot in a scope."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from ...traces.errors import InputError
from ...traces.statistics import Estimate
from ...traces.text import interval, number
from ..skill import MAX_SENSORS, Bank, Sensor, Skill
from .record import Row, Slot
from .shelf import Offer
from .traffic import FEWEST, ruling_on_trial, staleness

State: TypeAlias = Mapping[tuple[str, Slot], Row]
SKILL_SLOTS: tuple[Slot, ...] = ("trial", "live")


def added(bank: Bank, state: State, live: bool | None) -> Iterator[Row]:
    sensors = {name for (name, slot), row in state.items() if slot == "sensor" and row.body}
    if len(sensors | {sensor.name for sensor in bank.sensors}) > MAX_SENSORS:
        raise InputError(f"A scope holds up to {MAX_SENSORS} sensors. Retire one by its name.")
    for place, sensor in enumerate(bank.sensors):
        if not (old := state.get((sensor.name, "sensor"))) or old.body != _json(sensor):
            yield Row(sensor.name, "sensor", place, _json(sensor), "sensor added")
    for skill, rank in zip(bank.skills, _ranks(bank, state), strict=True):
        held = _held(state, skill.name)
        is_live = bool(skill.evidence.gain or skill.origin == "person") if live is None else live
        if any(_is_same(skill, row) and (row.slot == "live" or not live) for row in held):
            yield from (replace(r, rank=rank, reason="reordered") for r in held if r.rank != rank)
        elif is_live:
            yield from made_live(skill, state, "edited" if held else "added", rank)
        else:
            yield Row(skill.name, "trial", rank, _json(skill), "put on trial")


def made_live(skill: Skill, state: State, reason: str, rank: float | None = None) -> Iterator[Row]:
    rows = [row for slot in SKILL_SLOTS if (row := state.get((skill.name, slot)))]
    yield from emptied(skill.name, ["trial"], state, reason)
    yield Row(skill.name, "live", rows[0].rank if rank is None else rank, _json(skill), reason)


def emptied(name: str, slots: Iterable[Slot], state: State, reason: str) -> Iterator[Row]:
    rows = (state.get((name, slot)) for slot in slots)
    return (replace(row, body=None, reason=reason) for row in rows if row and row.body)


def ruled(
    offer: Offer, draws: Sequence[tuple[bool, float]], state: State, promote: bool, idle_since: str
) -> Iterator[Row]:
    """What the tasks that were given or denied this version call for, if anything."""
    skill = offer.skill
    if not offer.on_trial:
        # A contract that nobody measured is there because a person wants it, whatever the score.
        is_policy = skill.checks and not skill.evidence.gain
        if not is_policy and (gain := staleness(draws, skill.evidence.own_gain)):
            reason = f"retired, as it has stopped helping: {_in_words(gain)}"
            yield from emptied(skill.name, ["live"], state, reason)
    elif len(draws) < 2 * FEWEST and state[skill.name, "trial"].time < idle_since:
        yield from emptied(skill.name, ["trial"], state, "dropped, as it hardly ever applies")
    elif ruling := ruling_on_trial(draws):
        helps, gain = ruling
        measured = {"gain": gain, "confidence": 0.95, "shared_by": 1}
        proven = skill.model_copy(update={"evidence": skill.evidence.model_copy(update=measured)})
        if not helps:
            reason = f"dropped, as it did not help: {_in_words(gain)}"
            yield from emptied(skill.name, ["trial"], state, reason)
        elif promote and _keeps_contracts(skill, state):
            yield from made_live(proven, state, f"proven in traffic: {_in_words(gain)}")
        elif not skill.evidence.gain:
            reason = f"proven in traffic, and waits for approval: {_in_words(gain)}"
            yield replace(state[skill.name, "trial"], body=_json(proven), reason=reason)


def _keeps_contracts(skill: Skill, state: State) -> bool:
    """Only a person may take a check away from a live skill."""
    live = (row.body or "" for row in _held(state, skill.name) if row.slot == "live")
    return all({*Skill.model_validate_json(body).checks} <= {*skill.checks} for body in live)


def _is_same(skill: Skill, row: Row) -> bool:
    """A skill reads back as a person's once any sensor in its file is edited, yet is unchanged."""
    old = Skill.model_validate_json(row.body or "")
    as_before = skill.model_copy(update={"origin": old.origin, "evidence": old.evidence})
    return skill == old or (
        skill.origin == "person" and not skill.evidence.gain and as_before == old
    )


def _ranks(bank: Bank, state: State) -> list[float]:
    """Skills keep their ranks if those are in the bank's order. A new one goes above the next."""
    top = min((row.rank for row in state.values() if row.slot != "sensor"), default=0.0)
    old = [next((row.rank for row in _held(state, s.name)), None) for s in bank.skills]
    known = [rank for rank in old if rank is not None]
    if known != sorted(known) or not known:
        return [top - len(old) + place for place in range(len(old))]
    ranks: list[float] = []
    for place, rank in enumerate(old):
        if rank is None:
            below = next((other for other in old[place:] if other is not None), None)
            above = ranks[-1] if ranks else top - 2
            rank = above + 1 / len(old) if below is None else above + (below - above) / len(old)
        ranks.append(rank)
    return ranks


def _json(part: Skill | Sensor) -> str:
    return part.model_dump_json(exclude_defaults=True)


def _held(state: State, name: str) -> list[Row]:
    return [row for slot in SKILL_SLOTS if (row := state.get((name, slot))) and row.body]


def _in_words(gain: Estimate) -> str:
    bounds = gain.low, gain.high
    return f"{number(gain.mean, *bounds, '+')} ({interval(*bounds)}, n={gain.n} a side or more)"

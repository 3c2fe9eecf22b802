"""How a Diplomacy position and a power's own sheet read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from .board import POWERS, Order, Position, Unit, province
from .sheet import Sheet

_PHASES = {"M": "movement", "R": "retreats", "A": "builds and disbands"}


def report(phase: str, orders: Mapping[str, Sequence[Order]], results: Mapping[Unit, str]) -> str:
    """The orders of a phase that has been resolved, with what became of them."""
    lines = [f"Orders of {phase}:"]
    for power, given in orders.items():
        notes = [results.get(order.unit or "") for order in given]
        texts = [f"{o.text} ({n})" if n else o.text for o, n in zip(given, notes, strict=True)]
        if texts:
            lines.append(f"  {power.title()}: {'; '.join(texts)}")
    return "\n".join(lines)


def attacks(position: Position, orders: Mapping[str, Sequence[Order]]) -> Iterator[tuple[str, str]]:
    """Each power that another moved against in this position, with who did it, when and where."""
    for power, given in orders.items():
        targets: dict[str, list[str]] = {}
        for place in (order.target for order in given if order.travels):
            holder, _ = position.occupants.get(place, (position.owners.get(place), None))
            if holder and holder != power:
                targets.setdefault(holder, []).append(place)
        for victim, places in targets.items():
            yield victim, f"{power.title()} in {position.phase} ({_listed(set(places))})"


# Cached because a power reads the same briefing once for each of its units.
@lru_cache(64)
def briefing(position: Position, power: str) -> str:
    lines = [_board(position), "Your units can move to (* marks a supply centre):"]
    for unit in position.units[power]:
        places = [_marked(position, step) for step in position.map.steps[unit]]
        lines.append(f"  {unit}: {', '.join(places)}")
    return "\n".join(lines)


def task(sheet: Sheet) -> str:
    """What the power has ordered so far, and what it is asked now."""
    given = "; ".join(order.text for order in sheet.given) or "none"
    if sheet.unit:
        now = f"Now order {sheet.unit}"
    else:
        now = "Now build" if sheet.position.surplus(sheet.power) > 0 else "Now disband"
    return f"Your orders so far: {given}.\n{now} ({sheet.orders_left} left to order)."


@lru_cache(64)
def _board(position: Position) -> str:
    if position.won:
        lines = ["A power holds 18 centres and has won."]
    else:
        year, kind = position.phase[1:5], _PHASES[position.phase[-1]]
        lines = [f"{position.season.title()} {year}, {kind}."]
    for power in POWERS:
        centres, dislodged = position.centres[power], position.dislodged[power]
        lines.append(
            f"{power.title()}: {len(centres)} centres ({_listed(centres)}); "
            f"units: {_listed(position.units[power])}"
            + (f"; dislodged: {_listed(dislodged)}" if dislodged else "")
        )
    lines.append(f"Neutral centres: {_listed(position.map.centres - position.owners.keys())}")
    return "\n".join(lines)


def _marked(position: Position, unit: Unit) -> str:
    return unit[2:] + "*" * (province(unit) in position.map.centres)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"

"""The one module that touches the AGPL `diplomacy` package, which it imports on first use."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from ....traces.errors import missing_extra
from .board import POWERS, Kind, Map, Order, Position, Unit, province


def require_package() -> Path:
    """Find the package's folder, without the slow import."""
    package = find_spec("diplomacy")
    if package is None or package.origin is None:
        raise missing_extra("Diplomacy", "diplomacy", "whose adjudicator is under the AGPL")
    return Path(package.origin).parent


class Adjudicator:
    """Moves a game from one position to the next.

    The package's game takes most of a second to copy. So a copy of this takes only the saved
    state, and builds a game from it when it first has orders to resolve.
    """

    def __init__(self) -> None:
        self._game: Any = _new_game()
        self._read()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = object.__new__(type(self))
        twin._game, twin._state, twin.position = None, self._state, self.position
        return twin

    def resolve(self, orders: Mapping[str, Sequence[Order]]) -> Mapping[Unit, str]:
        """Play one phase. Returns what went wrong for each unit: `bounce`, `cut` and so on."""
        if self._game is None:
            self._game = _new_game()
            self._game.set_state(self._state)
        for power, given in orders.items():
            texts = [order.text for order in given if order.kind != "waive"]
            self._game.set_orders(power.upper(), texts, expand=False)
        # The package notes a refused order and plays on without it.
        if self._game.error:
            raise RuntimeError(f"The adjudicator refused its own orders: {self._game.error}")
        results = self._game.process().results
        self._read()
        # A game rebuilt from its state does not note a retreat's `disband`, so no game shows it.
        return {
            unit: ", ".join(sorted({str(note) for note in notes} - {"", "disband"}))
            for unit, notes in results.items()
        }

    def _read(self) -> None:
        self._state: dict[str, Any] = self._game.get_state()
        state, possible = self._state, self._game.get_all_possible_orders()
        self.position: Position = Position(
            map=_standard_map(),
            phase=state["name"],
            units={
                power: tuple(sorted(unit for unit in units if not unit.startswith("*")))
                for power, units in _by_power(state["units"])
            },
            dislodged={
                power: tuple(sorted(units)) for power, units in _by_power(state["retreats"])
            },
            centres={power: frozenset(owned) for power, owned in _by_power(state["centers"])},
            legal={
                # Sorted, because the package lists orders as its sets happen to hold them.
                power: tuple(
                    tuple(map(_order, sorted(possible[place])))
                    for place in places
                    if possible[place]
                )
                for power, places in _by_power(self._game.get_orderable_locations())
            },
        )


def _new_game() -> Any:
    import diplomacy

    return diplomacy.Game()


def _by_power(values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(power, values[power.upper()]) for power in POWERS]


@cache
def _standard_map() -> Map:
    source = _new_game().map
    places = sorted(place.upper() for place in source.locs)
    units = [f"{kind} {place}" for kind in "AF" for place in places]
    units = [unit for unit in units if source.is_valid_unit(unit)]
    steps = {
        unit: tuple(
            other
            for other in units
            if other[0] == unit[0] and source.abuts(unit[0], unit[2:], "-", other[2:])
        )
        for unit in units
    }
    return Map(frozenset(source.scs), steps)


@lru_cache(50_000)
def _order(text: str) -> Order:
    """Read an order in the package's notation."""
    if text == "WAIVE":
        return Order(text, "waive", None, None, "none")
    arm, place, *rest = text.split()
    unit = f"{arm} {place}"
    kind: Kind
    match rest:
        case ["H"]:
            return Order(text, "hold", unit, unit, province(unit))
        case ["B"]:
            return Order(text, "build", None, unit, province(unit))
        case ["D"]:
            return Order(text, "disband", unit, None, province(unit))
        case ["-" | "R" as verb, to, *via]:
            kind = "retreat" if verb == "R" else "convoyed_move" if via else "move"
            return Order(text, kind, unit, f"{arm} {to}", to[:3])
        case ["S", other_arm, at]:
            return Order(text, "support_hold", unit, unit, at[:3], f"{other_arm} {at}")
        case ["S" | "C" as verb, other_arm, at, "-", to]:
            kind = "support_move" if verb == "S" else "convoy"
            return Order(text, kind, unit, unit, to[:3], f"{other_arm} {at}", to)
    raise RuntimeError(f"The adjudicator offered an order of an unknown form: {text!r}")

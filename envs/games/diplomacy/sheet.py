"""One power's order sheet for one phase. It holds nothing that the power may not know."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ....traces.records import Facts
from ...base import Immutable
from .board import FAR, Order, Position, Unit, distances, province


@dataclass(frozen=True)
class Sheet(Immutable):
    position: Position
    power: str
    given: tuple[Order, ...] = ()

    def with_order(self, order: Order) -> "Sheet":
        return Sheet(self.position, self.power, (*self.given, order))

    @property
    def orders_left(self) -> int:
        position = self.position
        due = len(position.legal[self.power])
        if position.season == "winter":
            due = min(due, abs(position.surplus(self.power)))
        return due - len(self.given)

    @cached_property
    def menu(self) -> tuple[Order, ...]:
        """The next unit's orders or, in winter, every build or disband that is still open."""
        if not self.orders_left:
            return ()
        legal = self.position.legal[self.power]
        if self.position.season != "winter":
            return legal[len(self.given)]
        used = {order.target for order in self.given if order.kind != "waive"}
        still_open = {order for orders in legal for order in orders if order.target not in used}
        return tuple(sorted(still_open, key=lambda order: order.text))

    @property
    def unit(self) -> Unit | None:
        """The unit to order now. Winter's choices are not about one unit."""
        return self.menu[0].unit if self.menu and self.position.season != "winter" else None

    def consequences(self, order: Order) -> Facts:
        return {
            "enters_centre": order.travels and self.lacks(order.target),
            "centre_distance": self.centre_distance(order),
            "attacks": order.travels and self.is_foreign(order.target),
            "supports_own": self.supports_own(order),
            "collides": self.collides(order),
        }

    def lacks(self, place: str) -> bool:
        position = self.position
        return place in position.map.centres and place not in position.centres[self.power]

    def is_foreign(self, place: str) -> bool:
        """Whether another power's unit stands there."""
        occupant = self.position.occupants.get(place)
        return occupant is not None and occupant[0] != self.power

    def centre_distance(self, order: Order) -> int:
        # In winter some unit has to go, and what tells the choices apart is where each stands.
        unit = order.after or (order.unit if self.position.season == "winter" else None)
        return self.distances[unit] if unit else FAR

    def supports_own(self, order: Order) -> bool:
        """Whether it supports or convoys just what one of the power's units was ordered to do."""
        helped = self._by_unit.get(order.helps)
        if helped is None or helped.after is None:
            return False
        if order.helps_to is None:
            return not helped.travels
        fits = helped.kind == "convoyed_move" if order.kind == "convoy" else helped.travels
        return fits and helped.after[2:].startswith(order.helps_to)

    def collides(self, order: Order) -> bool:
        """Whether it ends where an earlier order ends, or swaps with one without a convoy."""
        if order.after and province(order.after) in self._claimed:
            return True
        if order.kind != "move" or order.unit is None:
            return False
        return (order.target, province(order.unit)) in self._marches

    @cached_property
    def distances(self) -> Mapping[Unit, int]:
        return distances(self.position.map, self.position.centres[self.power])

    @cached_property
    def _by_unit(self) -> Mapping[Unit | None, Order]:
        return {order.unit: order for order in self.given if order.unit}

    @cached_property
    def _marches(self) -> frozenset[tuple[str, str]]:
        moves = (order for order in self.given if order.kind == "move")
        return frozenset((province(order.unit), order.target) for order in moves if order.unit)

    @cached_property
    def _claimed(self) -> frozenset[str]:
        return frozenset(province(order.after) for order in self.given if order.after)

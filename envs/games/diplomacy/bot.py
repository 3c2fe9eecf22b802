"""A Diplomacy bot that heads for the nearest centre it lacks, and sees only its own sheet."""

from random import Random

from .board import Order, province
from .sheet import Sheet


def choose(sheet: Sheet, rng: Random) -> int:
    """An index into the menu. The noise is under one step of distance, so it only breaks ties."""
    appeals = [_appeal(sheet, order) + rng.random() / 2 for order in sheet.menu]
    return appeals.index(max(appeals))


def _appeal(sheet: Sheet, order: Order) -> float:
    distance = sheet.centre_distance(order)
    if order.after is None:
        return distance if order.kind == "disband" and sheet.position.season == "winter" else -50
    if sheet.collides(order) or order.kind == "convoyed_move":
        return -20
    if order.helps and not sheet.supports_own(order):
        return -20
    if order.travels:
        # An attack without support usually bounces, so an open road is worth a little more.
        return -distance - sheet.is_foreign(order.target) / 2
    return -distance + _reason_to_stay(sheet, order, province(order.after))


def _reason_to_stay(sheet: Sheet, order: Order, here: str) -> float:
    position = sheet.position
    threatened = position.threats(sheet.power, here) > 0
    keeps_centre = position.season == "fall" and (
        sheet.lacks(here) or (threatened and here in position.map.centres)
    )
    contested = sheet.is_foreign(order.target) or position.threats(sheet.power, order.target) > 0
    backs_a_fight = order.helps is not None and contested and order.target in position.map.centres
    return 1.5 * keeps_centre + backs_a_fight * (1.25 if order.kind == "support_move" else 0.25)

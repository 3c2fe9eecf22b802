"""Standard Diplomacy for 20 phases. Powers write their orders in turn, each on a secret sheet."""

from collections.abc import Mapping, Sequence
from random import Random

from ....traces.records import FactLevel, Facts
from ...base import Game, Info, MoveInfo, is_full
from ...speech import MAX_MESSAGES, out_of_turn, quoted, switch
from . import bot
from .adjudicator import Adjudicator, require_package
from .board import FAR, POWERS, Position, province
from .sheet import Sheet
from .text import attacks, briefing, report, task

PHASES = 20
TALK_ROUNDS = 2
LONGEST_MENU = 2_000
PROVINCES = 75

RULES = f"""\
Standard Diplomacy for {PHASES} phases, counting retreats and winters. Your score is the number \
of supply centres that you own at the end; 18 ends the game at once. A centre changes hands only \
when another power's unit stands on it after the fall's retreats. In winter a power builds in its \
empty home centres that it owns, or disbands, to have as many units as centres. You order your \
units one at a time. All powers' orders are secret and resolve together.
A is an army and F a fleet; /NC, /SC and /EC are coasts. A PAR H holds. A PAR - BUR moves. \
A MAR S A PAR - BUR supports that move, and A MAR S A BUR supports a unit that does not move; a \
unit can support only into a province it could move to. A LON - BEL VIA goes by sea and needs \
convoys such as F NTH C A LON - BEL all the way. R retreats, D disbands, B builds, WAIVE gives up \
a build. A province holds one unit. Each unit has strength 1, plus 1 for each support. The \
stronger move wins and equal ones bounce. A unit beaten in its own province is dislodged and must \
retreat or disband, but no power dislodges its own. Retreats to one province all disband. Support \
is cut by a foreign attack from any province but the one it is given into, or if the supporter is \
dislodged. Two units cannot swap places without a convoy. With negotiation, each power may send \
{TALK_ROUNDS} private messages before each movement; quoted words are a player's own and bind \
nobody.
State facts: power; phase; season; phases_left; centres; units; and of the unit to order: unit, \
its type; standing_on, which is own_centre, lacked_centre or no_centre; threats, the foreign \
units that could move to its province."""
MOVE_FACTS: dict[FactLevel, str] = {
    "full": f"""\
Move facts: enters_centre, it moves into a centre that you lack; centre_distance, the moves \
without convoy to the nearest centre that you lack, from where the unit stands if the order \
succeeds or where it disbands in winter ({FAR} if none); attacks, it moves on a foreign unit; \
supports_own, it supports or convoys an order that you have already given; collides, it ends \
where one of those ends, or swaps with one; kind; target, the province it acts on. Of a message: \
borders, the recipient's units that could move to your units or centres; their_centres; to.""",
    "paper": "Move facts: kind; target, the province it acts on. Of a message: to.",
}


class Diplomacy(Game):
    """An action is an index into the menu or, for a message, the recipient's index in `POWERS`."""

    metadata = {
        "name": "diplomacy",
        "render_modes": ["ansi"],
        "breakdown": ["power"],
        "step_cost": 7,
    }

    def __init__(self, facts: FactLevel = "full", negotiation: bool = False) -> None:
        super().__init__(POWERS, actions=LONGEST_MENU, features=3 * PROVINCES + 1)
        self._full_facts = is_full(facts)
        self.metadata = self.metadata | {"rules": f"{RULES}\n{MOVE_FACTS[facts]}"}
        self._negotiation = switch("negotiation", negotiation)
        require_package()

    def begin(self, seed: int) -> None:
        """The game has no chance, so every seed starts alike."""
        self._adjudicator = Adjudicator()
        self.phases_left = PHASES
        self.mail: dict[str, tuple[str, ...]] = dict.fromkeys(POWERS, ())
        self._attacks: dict[str, tuple[str, ...]] = dict.fromkeys(POWERS, ())
        self._reports: tuple[str, ...] = ()
        self._words: str | None = None
        self._open_phase()

    @property
    def position(self) -> Position:
        return self._adjudicator.position

    def to_move(self) -> str | None:
        return next(iter(self._speakers or self._writers), None)

    def describe(self, seat: str) -> Info:
        sheet = self.sheets[seat]
        info: Info = {"text": self._text(sheet), "facts": self._facts(sheet), "moves": []}
        if self.to_move() is None:
            info["score"] = len(self.position.centres[seat])
        elif seat == self.to_move():
            info["moves"] = self._messages(seat) if self._speakers else self._orders(sheet)
            info["speech"] = bool(self._speakers)
        return info

    def speak(self, words: str) -> None:
        if not self._speakers:
            raise out_of_turn()
        self._words = quoted(words)

    def advance(self, action: int) -> Mapping[str, float]:
        if self._speakers:
            self._deliver(self._speakers.pop(0), POWERS[action])
            return {}
        power = self._writers[0]
        sheet = self.sheets[power]
        self.sheets[power] = sheet = sheet.with_order(sheet.menu[action])
        if not sheet.orders_left:
            self._writers.pop(0)
        return {} if self._writers else self._resolve()

    def greedy(self, rng: Random) -> int:
        """The bot's order. It has nothing to say, so it picks any recipient."""
        seat = self.agent_selection
        if self._speakers:
            return rng.choice(self._legal(seat))
        return bot.choose(self.sheets[seat], rng)

    def encode(self, seat: str) -> Sequence[float]:
        """For each province: whose unit, whose centre, and whether its unit is the one to order."""
        position, unit = self.position, self.sheets[seat].unit
        sign = {None: 0} | {power: 1 if power == seat else -1 for power in POWERS}
        numbers = [self.phases_left]
        for place in sorted(set(map(province, position.map.steps))):
            holder, _ = position.occupants.get(place, (None, None))
            ordered = unit is not None and province(unit) == place
            numbers += [sign[holder], sign[position.owners.get(place)], ordered]
        return numbers

    def _open_phase(self) -> None:
        position = self.position
        self.sheets = {power: Sheet(position, power) for power in POWERS}
        going_on = self.phases_left > 0 and not position.won
        self._writers = [power for power in POWERS if going_on and self.sheets[power].orders_left]
        talks = self._negotiation and position.is_movement and len(self._writers) > 1
        self._speakers = self._writers * TALK_ROUNDS if talks else []

    def _resolve(self) -> Mapping[str, float]:
        before = self.position
        orders = {power: sheet.given for power, sheet in self.sheets.items()}
        latest = report(before.phase, orders, self._adjudicator.resolve(orders))
        self._reports = (latest,) if before.is_movement else (*self._reports, latest)
        for victim, attack in attacks(before, orders):
            self._attacks[victim] += (attack,)
        self.phases_left -= 1
        self._open_phase()
        centres = self.position.centres
        return {power: len(centres[power]) - len(before.centres[power]) for power in POWERS}

    def _deliver(self, sender: str, recipient: str) -> None:
        if self._words is not None:
            line = f"  {self.position.phase} {sender.title()} to {recipient.title()}: {self._words}"
            for power in (sender, recipient):
                self.mail[power] = (*self.mail[power], line)[-MAX_MESSAGES:]
        self._words = None

    def _text(self, sheet: Sheet) -> str:
        lines = [
            f"You are {sheet.power.title()}. Phases left: {self.phases_left}.",
            *self._reports,
            briefing(self.position, sheet.power),
        ]
        if suffered := self._attacks[sheet.power]:
            lines.append(f"Attacks on your units and centres so far: {'; '.join(suffered)}")
        if mail := self.mail[sheet.power]:
            lines += ["Your private messages:", *mail]
        if sheet.power == self.to_move():
            lines.append("Now you may write to one power." if self._speakers else task(sheet))
        return "\n".join(lines)

    def _facts(self, sheet: Sheet) -> Facts:
        position, power = self.position, sheet.power
        phase = self._phase(power)
        facts: Facts = {
            "power": power,
            "phase": phase,
            "season": position.season,
            "phases_left": self.phases_left,
            "centres": len(position.centres[power]),
            "units": len(position.units[power]),
        }
        if phase in ("move", "retreat") and sheet.unit:
            here = province(sheet.unit)
            ground = "own" if position.owners.get(here) == power else "no"
            facts["unit"] = "army" if sheet.unit[0] == "A" else "fleet"
            facts["standing_on"] = f"{'lacked' if sheet.lacks(here) else ground}_centre"
            facts["threats"] = position.threats(power, here)
        return facts

    def _phase(self, power: str) -> str:
        if not self._writers:
            return "over"
        if self._speakers:
            return "talk"
        if self.position.season == "winter":
            return "build" if self.position.surplus(power) > 0 else "disband"
        return "move" if self.position.is_movement else "retreat"

    def _orders(self, sheet: Sheet) -> list[MoveInfo]:
        moves: list[MoveInfo] = []
        for action, order in enumerate(sheet.menu):
            facts = sheet.consequences(order) if self._full_facts else {}
            facts["kind"], facts["target"] = order.kind, order.target
            moves.append({"action": action, "text": order.text, "facts": facts})
        return moves

    def _messages(self, sender: str) -> list[MoveInfo]:
        position = self.position
        held = position.centres[sender].union(map(province, position.units[sender]))
        moves: list[MoveInfo] = []
        for power in self._writers:
            if power == sender:
                continue
            facts: Facts = {}
            if self._full_facts:
                reaches = (position.map.reach[unit] for unit in position.units[power])
                facts["borders"] = sum(not held.isdisjoint(reach) for reach in reaches)
                facts["their_centres"] = len(position.centres[power])
            facts["to"] = power
            text = f"Write to {power.title()}"
            moves.append({"action": POWERS.index(power), "text": text, "facts": facts})
        return moves

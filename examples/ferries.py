"""A complete game. Try it with: cosplay play examples/ferries.py:make"""

from random import Random

from cosplay.envs import Game, Info, MoveInfo

FERRIES, CAPACITY = 3, 10
RULES = """Crates of 1 to 6 tonnes arrive one by one. Load each on one of three ferries.
A ferry with exactly 10 tonnes sails and scores 10; with more it sinks and scores nothing.
Either way an empty ferry takes its place. room_after is the tonnage that would still fit."""


class Ferries(Game):
    def __init__(self, crates: int) -> None:
        super().__init__(actions=FERRIES)
        self.metadata = {"name": "ferries", "rules": RULES, "render_modes": ["ansi"]}
        self.crates = crates

    def begin(self, seed: int) -> None:
        self.reseed(seed)
        self.loads, self.crate, self.left = [0] * FERRIES, self.rng.randint(1, 6), self.crates

    def reseed(self, seed: int) -> None:
        self.rng = Random(seed)

    def to_move(self) -> str | None:
        return "player" if self.left > 0 else None

    def describe(self, seat: str) -> Info:
        return {
            "text": f"Loads: {self.loads}. This crate: {self.crate}. Crates left: {self.left}.",
            "facts": {"crate": self.crate, "fullest": max(self.loads), "waiting": sum(self.loads)},
            "moves": [self.preview(ferry) for ferry in range(FERRIES) if self.to_move()],
        }

    def preview(self, ferry: int) -> MoveInfo:
        room = CAPACITY - self.loads[ferry] - self.crate
        facts = {"sails": room == 0, "sinks": room < 0, "room_after": max(room, 0)}
        return {"action": ferry, "text": f"load ferry {ferry}", "facts": {**facts, "ferry": ferry}}

    def advance(self, action: int) -> dict[str, float]:
        load = self.loads[action] + self.crate
        self.loads[action] = load if load < CAPACITY else 0
        self.crate, self.left = self.rng.randint(1, 6), self.left - 1
        return {"player": CAPACITY if load == CAPACITY else 0}


def make(crates: int = 40) -> Ferries:
    return Ferries(crates)

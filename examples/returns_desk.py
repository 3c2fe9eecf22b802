"""A game of text alone, with a house policy that nobody states. Only its endings give clues.

cosplay evolve examples/returns_desk.py:make --model SMALL_MODEL --writer CAPABLE_MODEL
"""

from random import Random

from cosplay.envs import Game, Info

REMEDIES = ("refund", "replacement", "voucher", "repair")
GOODS = ("kettle", "lamp", "radio", "toaster", "clock", "printer", "blender", "heater")
COMPLAINTS = {
    "voucher": ("My {} came a week late.", "The {} was delayed for ages.", "My {} arrived late."),
    "refund": ("My {} arrived broken.", "The {} came with a cracked case.", "My {} is broken."),
    "replacement": ("My {} is too noisy.", "The {} makes a loud hum.", "What a noisy {}!"),
    "repair": ("My {} is missing a part.", "The {} came without its plug.", "A knob is missing."),
}


class ReturnsDesk(Game):
    def __init__(self) -> None:
        super().__init__(actions=len(REMEDIES))
        rules = "Offer each customer the remedy that the shop's policy sets for their complaint."
        self.metadata = {"name": "returns desk", "rules": rules, "win_or_lose": True}

    def begin(self, seed: int) -> None:
        rng = Random(seed)
        self.due, self.offered = rng.choice(REMEDIES), ""
        self.complaint = rng.choice(COMPLAINTS[self.due]).format(rng.choice(GOODS))

    def to_move(self) -> str | None:
        return None if self.offered else "player"

    def describe(self, seat: str) -> Info:
        if self.offered:
            verdict = (
                "Well done." if self.offered == self.due else f"We give a {self.due} for that."
            )
            return {"text": f"The manager says: {verdict}", "facts": {}, "moves": []}
        return {
            "text": f'A customer says: "{self.complaint}" What do you offer?',
            "facts": {},
            "moves": [{"action": n, "text": text, "facts": {}} for n, text in enumerate(REMEDIES)],
        }

    def advance(self, action: int) -> dict[str, float]:
        self.offered = REMEDIES[action]
        return {"player": float(self.offered == self.due)}


def make() -> ReturnsDesk:
    return ReturnsDesk()

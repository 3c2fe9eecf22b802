"""Games with a known structure, to see whether the skill-bank agent recovers it.

Their fact names mean nothing, and most facts are noise. Each `greedy` is optimal play.
"""

from random import Random

from cosplay.envs import Game

SIGNS = ("ka", "lo", "mu", "ne")


class Planted(Game):
    """Four moves a turn. With `late`, all reward is held back until the last turn."""

    turns = 20

    def __init__(self, late=False):
        super().__init__(actions=4)
        self.metadata = {"name": type(self).__name__.lower(), "render_modes": ["ansi"]}
        self.late = late

    def begin(self, seed):
        self.reseed(seed)
        self.turn, self.owed, self.past = 0, 0.0, []
        self.deal()

    def reseed(self, seed):
        self.rng = Random(seed)

    def deal(self):
        rng = self.rng
        self.facts = {"p": rng.randrange(100), "q": rng.random() < 0.5, "r": rng.randrange(5)}
        self.moves = [
            {"u": rng.randrange(10), "v": rng.randrange(10), "w": sign}
            for sign in rng.sample(SIGNS, 4)
        ]

    def to_move(self):
        return "player" if self.turn < self.turns else None

    def describe(self, seat):
        moves = [{"action": n, "text": f"move {n}", "facts": f} for n, f in enumerate(self.moves)]
        return {"text": "", "facts": self.facts, "moves": moves if self.to_move() else []}

    def advance(self, action):
        self.owed += self.worth(self.moves[action])
        self.past.append(self.moves[action]["w"])
        self.turn += 1
        self.deal()
        if self.late and self.to_move():
            return {}
        paid, self.owed = self.owed, 0.0
        return {"player": paid}

    def greedy(self, rng):
        return max(range(4), key=lambda action: self.worth(self.moves[action]))


class Regimes(Planted):
    """The highest `u` is best in one regime and the lowest in the other.

    With a `threshold`, the regime is whether `p` is under it. Otherwise it is `q`.
    """

    def __init__(self, late=False, threshold=0):
        super().__init__(late)
        self.threshold = threshold

    def worth(self, move):
        high = self.facts["p"] < self.threshold if self.threshold else self.facts["q"]
        return move["u"] if high else 9 - move["u"]


class Sequence(Planted):
    """Three signs in one order pay, and nothing shows how far along the player is."""

    turns = 30
    secret = ("mu", "ka", "ne")

    def worth(self, move):
        return float((*self.past[-2:], move["w"]) == self.secret)

    def greedy(self, rng):
        return [move["w"] for move in self.moves].index(self.secret[self.turn % 3])


class Cue(Planted):
    """The fact `c` shows on the third turn alone, and says which move pays on the last.

    It is that move's sign or, if `coded`, one of two words that stand for a sign each.
    """

    def __init__(self, coded=False):
        super().__init__()
        self.cues = {"zi": "lo", "zo": "ne"} if coded else {sign: sign for sign in SIGNS}

    def deal(self):
        super().deal()
        if self.turn == 2:
            self.cue = self.facts["c"] = self.rng.choice(list(self.cues))

    def worth(self, move):
        return float(self.turn == self.turns - 1 and move["w"] == self.cues[self.cue])


class Noise(Planted):
    """No move is better than another, but each is paid by a luck of its own."""

    turns = 10

    def deal(self):
        super().deal()
        self.luck = {sign: self.rng.gauss(0, 1) for sign in SIGNS}

    def worth(self, move):
        return self.luck[move["w"]]

    def greedy(self, rng):
        return 0

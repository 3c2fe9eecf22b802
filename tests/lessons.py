"""Small games that each hold one lesson, and scripted models that stand in for capable ones."""

import json
import re
from pathlib import Path
from random import Random
from threading import Lock

from runs import asked

from cosplay.envs import Game


def game(name):
    return f"{Path(__file__).resolve()}:{name}"


class Lesson(Game):
    turns = 8

    def __init__(self):
        super().__init__(actions=3)
        self.metadata = {"name": type(self).__name__.lower()}

    def begin(self, seed):
        self.rng, self.turn, self.score = Random(seed), 0, 0
        self.deal()

    def deal(self):
        self.sizes = self.rng.sample(range(9), 3)

    def to_move(self):
        return "player" if self.turn < self.turns else None

    def describe(self, seat):
        moves = [self.move(action) for action in range(3) if self.to_move()]
        return {"text": self.text(), "facts": self.facts(), "moves": moves}

    def text(self):
        return ""

    def facts(self):
        return {}

    def move(self, action):
        return {"action": action, "text": f"heap {action}", "facts": {"size": self.sizes[action]}}

    def advance(self, action):
        reward = self.reward(action)
        self.turn, self.score = self.turn + 1, self.score + reward
        self.deal()
        return {"player": reward}


class Heaps(Lesson):
    """The largest heap pays, which shows in two state facts."""

    def facts(self):
        return {"gold": self.score, "misses": self.turn - self.score}

    def reward(self, action):
        return int(self.sizes[action] == max(self.sizes))


class Untold(Heaps):
    """Pays no reward, and gives a score at the end."""

    def facts(self):
        return {}

    def describe(self, seat):
        return super().describe(seat) | {"score": self.score}

    def advance(self, action):
        super().advance(action)
        return {}


class Treadmill(Heaps):
    """Taking the smallest heap uses up no turn, so a player who always does never finishes."""

    def advance(self, action):
        if self.sizes[action] == min(self.sizes):
            return {"player": 0.1}
        return super().advance(action)


class Chronicle(Heaps):
    """A state fact is a page of text, and the lesson holds only on one of two pages."""

    def facts(self):
        return {"page": "ab"[self.turn % 2] * 600}

    def reward(self, action):
        return int(self.sizes[action] == (min if self.turn % 2 else max)(self.sizes))


class Feasts(Lesson):
    """At a feast the smallest heap pays. While the file `famine` exists, no feast comes."""

    def __init__(self, famine):
        super().__init__()
        self.famine = Path(famine).exists()

    def facts(self):
        return {"feast": not self.famine and self.turn >= 4}

    def reward(self, action):
        return int(self.facts()["feast"] and self.sizes[action] == min(self.sizes))


class Rooms(Lesson):
    """The smallest heap pays in the cellar, and the largest elsewhere."""

    def deal(self):
        super().deal()
        self.cellar = self.rng.random() < 0.5

    def facts(self):
        return {"cellar": self.cellar, "gold": self.score, "misses": self.turn - self.score}

    def reward(self, action):
        return int(self.sizes[action] == (min if self.cellar else max)(self.sizes))


class Unseeded(Heaps):
    """Its seed does not replay it."""

    def begin(self, seed):
        super().begin(None)


class Live(Unseeded):
    """Nor can it be copied."""

    def begin(self, seed):
        self.connection = Lock()
        super().begin(seed)


class Riddle(Lesson):
    """Text and move names alone. The path that the crow does not favour, nor the fox, pays."""

    def deal(self):
        self.paths = self.rng.sample(["north", "east", "west"], 3)

    def text(self):
        return f"The crow favours {self.paths[1]}. The fox favours {self.paths[2]}."

    def move(self, action):
        return {"action": action, "text": self.paths[action]}

    def reward(self, action):
        return int(action == 0)


class Password(Lesson):
    """The opening text names the heap that pays on the last of many turns, amid idle talk."""

    turns = 60

    def begin(self, seed):
        self.secret = seed % 3
        super().begin(seed)

    def text(self):
        word = "".join(self.rng.choices("abcdefgh", k=6))
        return f"Somebody mutters {word}." if self.turn != 3 else f"Remember heap {self.secret}."

    def reward(self, action):
        return int(self.turn == self.turns - 1 and action == self.secret)


def options(body):
    """The numbered options of a question, by their text."""
    listing = asked(body).rpartition("Choose")[2]
    return {text: int(n) for n, text in re.findall(r"^(\d+)\. (.*)$", listing, re.MULTILINE)}


def answer(body, wanted):
    """The first option that holds the `wanted` text, or else the first of all."""
    return f"ANSWER: {next((n for text, n in options(body).items() if wanted in text), 1)}"


def active_skill(body):
    return asked(body).partition("Active skill:")[2].partition("\n\n")[0]


def advice(body):
    """What the active skill and the others that apply say."""
    others = asked(body).partition("Other advice that applies:")[2].partition("\n\n")[0]
    return f"{active_skill(body)}\n{others}"


def scripted(play, *, writes=(), label="", contract="", verdict=""):
    """A model that moves by `play(body)`, writes these skills, and picks the options named."""

    def reply(body):
        question = asked(body)
        if "Reply with a JSON list" in question:
            return writes if isinstance(writes, str) else json.dumps(writes)
        if "State your aim" in question:
            return "collect: whatever pays"
        stages = {"stretch of play": label, "its purpose": contract, "Choose the change": verdict}
        for phrase, wanted in stages.items():
            if phrase in question:
                return answer(body, wanted)
        return play(body) if "legal moves" in question else "ANSWER: 1"

    return reply


def heaps_player(flair=0.0):
    """Obeys a skill that names an end of `size`. Without one, a share `flair` of moves are best."""

    def play(body):
        by_size = sorted(options(body), key=lambda text: text.partition("size")[2])
        if end := re.search(r"size is (lowest|highest)", active_skill(body)):
            return answer(body, by_size[0 if end[1] == "lowest" else -1])
        return answer(body, by_size[-1] if Random(asked(body)).random() < flair else "")

    return play

"""A text world with a list of tasks: fetch the thing that the goal names, by typing commands."""

import os
import threading
import time
from pathlib import Path

from cosplay.envs import from_text

THINGS = ["apple", "brick", "candle", "drum", "egg"]


def game(factory="make"):
    return f"{Path(__file__)}:{factory}"


class Errand:
    """It appends each task that it plays to the file `log`, and belongs to one thread."""

    metadata = {"name": "errands", "win_or_lose": True, "tasks": {"train": 60, "test": 7}}

    def __init__(self, suggests=True, log=None, pause=0):
        self.suggests, self.log, self.pause = suggests, log, pause
        self.home = os.getpid(), threading.get_ident()

    def reset(self, seed=None, options=None):
        if self.log:
            with Path(self.log).open("a") as file:
                print(options["split"], options["task"], file=file)
        self.wanted, self.seen = THINGS[options["task"] % len(THINGS)], False
        info = {"goal": f"Fetch the {self.wanted}.", "kind": "food" if self.is_food else "other"}
        return "You are in a dark shed.", info | self.menu()

    def step(self, command):
        assert self.home == (os.getpid(), threading.get_ident())
        time.sleep(self.pause)
        if command == "light lamp":
            self.seen = True
            return "Now you can see the shelves.", 0, False, self.menu()
        if self.seen and command.startswith("take "):
            won = command == f"take {self.wanted}"
            return "You leave.", float(won), True, {} if won else {"feedback": "SECRET: wrong."}
        return "Nothing happens.", 0, False, {"feedback": "SECRET: a waste."} | self.menu()

    @property
    def is_food(self):
        return self.wanted in ("apple", "egg")

    def menu(self):
        commands = [f"take {thing}" for thing in THINGS] if self.seen else ["light lamp", "wait"]
        return {"commands": commands} if self.suggests else {}


def in_full_view():
    errand = Errand()
    errand.metadata = errand.metadata | {"shows_all": True}
    return from_text(errand, free_text=False, max_steps=4)


def make(suggests=True, log=None, pause=0):
    return from_text(Errand(suggests, log, pause), max_steps=4)

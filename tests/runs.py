"""Reads back what runs leave, and stands in for the people and models around them."""

import re

from cosplay.graphs import Progress
from cosplay.skillbank.search.archive import BankReport
from cosplay.traces.records import Episode
from cosplay.traces.storage import load


class Interruption(BaseException):
    """Gets past the handlers that turn an error into a failed episode, as Ctrl-C does."""


class Listener(Progress):
    """Keeps what it is told, and interrupts the run `after` some units of the stage `stop_in`."""

    def __init__(self, stop_in=None, after=1):
        self.warnings, self.notes, self.titles = [], [], []
        self._stop_in, self._left = stop_in, after

    def stage(self, title, total=None):
        self.titles.append(title)

    def advance(self, units=1):
        if self._stop_in and self._stop_in in self.titles[-1]:
            self._left -= units
            if self._left <= 0:
                raise Interruption

    def note(self, message):
        self.notes.append(message)

    def warn(self, message):
        self.warnings.append(message)


def episodes(run, batches="*"):
    return [load(path, Episode) for path in sorted(run.glob(f"episodes/{batches}/*.json.gz"))]


def calls(run, batches="*"):
    steps = [step for episode in episodes(run, batches) for step in episode.steps]
    return [call for step in steps for call in step.choice.calls]


def asked(body):
    return body["messages"][-1]["content"]


def first_option(body):
    return "ANSWER: 1"


def obedient(body):
    """A model that takes the most coins if a skill speaks of them, and else the first option."""
    offers = re.findall(r"^(\d)\. door .*coins (\d)", asked(body), re.MULTILINE)
    skill = asked(body).partition("Active skill")[2].partition("Choose one")[0]
    if offers and "coins" in skill:
        return f"ANSWER: {max(offers, key=lambda offer: offer[1])[0]}"
    return first_option(body)


def trials(evolution):
    reports = sorted(evolution.run.glob("rounds/*/bank.json"))
    return [trial for path in reports for trial in load(path, BankReport).trials]

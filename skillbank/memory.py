"""The facts that a seat remembers, so that a skill can depend on what is no longer in view.

`first.X` is the first value that the fact X had in the episode. `earlier.X` is the value that it
had before it last changed or vanished. Memory thus never holds more than two values for a fact.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ..traces.records import Episode, Fact, Facts, View

FIRST, EARLIER = "first.", "earlier."
RESTLESS = 0.4
FEW_VALUES = 8


def remember(previous: View | None, facts: Facts) -> Facts:
    """The memory to go with these facts, given the seat's view on its previous turn."""
    memory = {FIRST + name: value for name, value in facts.items()}
    if previous:
        memory |= previous.remembered
        for name, value in previous.facts.items():
            if facts.get(name) != value:
                memory[EARLIER + name] = value
    return memory


def steady_facts(episodes: Sequence[Episode]) -> set[str]:
    """The facts that change on few enough steps for a change to mean something."""
    flips: Counter[str] = Counter()
    steps = 0
    for episode in episodes:
        for before, after in pairwise(step.view.facts for step in episode.steps):
            steps += 1
            flips.update({name: before.get(name) != after.get(name) for name in before | after})
    return {name for name, count in flips.items() if count <= RESTLESS * steps}


def lasting_facts(episodes: Sequence[Episode]) -> set[str]:
    """The remembered facts worth mining: earlier values of steady facts, and telling first ones."""
    firsts: dict[str, set[Fact]] = {}
    for episode in episodes:
        for name, value in episode.steps[-1].view.remembered.items() if episode.steps else ():
            if name.startswith(FIRST):
                firsts.setdefault(name, set()).add(value)
    telling = {name for name, values in firsts.items() if 1 < len(values) <= FEW_VALUES}
    return telling | {EARLIER + name for name in steady_facts(episodes)}

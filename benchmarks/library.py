"""The time that the middleware adds to a model's call, with 10,000 skills in one scope.

    python benchmarks/library.py [EMBEDDER]

Each request is new, so its embedding is never cached. Each is recorded, and one in ten explores.
"""

import sys
import time
from random import Random
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage

from cosplay.agents import Coach
from cosplay.skillbank import Bank, Check, Library, PlanStep, Skill

SKILLS, CALLS = 10_000, 300
GOODS = ["kettle", "lamp", "radio", "toaster", "clock", "printer", "blender", "heater"]
FAULTS = ["leaks", "hums", "flickers", "smokes", "rattles", "stalls", "overheats", "beeps"]


def topic(number):
    return f"{GOODS[number % 8]} model {number // 8:04}"


def skills(triggered):
    """A share of them have a trigger. The others always apply, and are chosen by meaning."""
    for number in range(SKILLS):
        words = f"If the {topic(number)} {FAULTS[number // 8 % 8]}, send part {number}."
        yield Skill(
            name=f"skill-{number}",
            summary=words,
            requires=[f'text contains "{topic(number)}"'] * (number % 10 < 10 * triggered),
            plan=[PlanStep(say=words)],
            checks=[Check(when=[f"arg.part == {number}"], must=["called includes find_order"])],
        )


def milliseconds(middleware):
    model, rng = FakeMessagesListChatModel(responses=[AIMessage("Done.")]), Random(0)
    agent, times = create_agent(model, middleware=middleware), []
    for call in range(CALLS + 1):
        ticket = (
            f"Hello. I bought the {topic(rng.randrange(SKILLS))} from you in week {call}, and "
            f"since Monday it {rng.choice(FAULTS)}. I have tried another socket. What can you do?"
        )
        start = time.perf_counter()
        agent.invoke({"messages": [ticket]}, {"configurable": {"task_id": call}})
        times.append(1000 * (time.perf_counter() - start))
    return times[0], times[1:]


def main(embedder=None):
    plain = median(milliseconds([])[1])
    with TemporaryDirectory() as folder:
        for triggered in (1, 0.5, 0):
            scope = f"{triggered:.0%} with a trigger"
            with Library(folder, embedder=embedder) as library:
                library.add(Bank(skills=tuple(skills(triggered))), scope)
            with Library(folder) as library:
                first, times = milliseconds([Coach(library, scope=scope, explore=0.1).middleware])
            usual, slow = median(times) - plain, quantiles(times, n=20)[-1] - plain
            print(
                f"{scope}: a median of {usual:.1f} ms, a 95th percentile of {slow:.1f} ms, and "
                f"{first / 1000:.1f} s for the first call"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

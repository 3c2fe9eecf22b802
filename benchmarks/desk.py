"""How often the support desk learns its policy, and learns it again after it has changed.

    python benchmarks/desk.py

Its model is a script and there is no writer, so this measures the loop, and no language model.
"""

import runpy
from itertools import count
from pathlib import Path
from random import Random
from statistics import fmean, median
from tempfile import TemporaryDirectory

from langchain.agents import create_agent

from cosplay.agents import Coach
from cosplay.graphs import learn_from_traffic, learn_skills
from cosplay.skillbank import Bank, Library

DESK = runpy.run_path(str(Path(__file__).parents[1] / "examples/support_desk.py"))
OLD, NEW = DESK["REMEDIES"], DESK["REMEDIES"] | {"late": "apologise"}
TASKS, ATTEMPTS = 40, 400
SEEDS = range(40, 50)  # The statistics were tuned on the first forty.
EXPLORE, BATCH, MOST_SERVED = 0.2, 100, 5_000


def tickets(name, first, number):
    rng = Random(f"{name} {first}")
    numbers = range(first, first + number)
    return [f"Ticket {n} says that a parcel was {rng.choice([*OLD])}" for n in numbers]


def desk(coach):
    return create_agent(DESK["MODEL"], [DESK["resolve"]], middleware=[coach.middleware])


def handle(agent, ticket, policy, task=None):
    state = agent.invoke({"messages": [ticket]}, {"configurable": {"task_id": task}})
    remedy = state["messages"][1].tool_calls[0]["args"]["remedy"]
    return state["messages"], float(remedy == policy[ticket.split()[-1]])


def is_mastered(bank, policy):
    agent = desk(Coach(bank))
    return fmean(handle(agent, ticket, policy)[1] for ticket in tickets("test", 10**9, 30)) == 1


def offline(seed):
    """For each policy in turn, the attempts that it took, or None if it was not mastered."""
    bank = Bank()
    for number, policy in enumerate([OLD, NEW]):
        agents = {}

        def run_task(ticket, bank, policy=policy, agents=agents):
            agent = agents.get(bank) or agents.setdefault(bank, desk(Coach(bank)))
            return handle(agent, ticket, policy)

        tasks = tickets("tasks", (2 * seed + number) * TASKS, TASKS)
        learned = learn_skills(run_task, tasks, bank=bank, seed=seed, max_attempts=ATTEMPTS)
        bank = learned.bank
        yield learned.attempts if is_mastered(bank, policy) else None


def in_traffic(seed):
    """For each policy in turn, the tickets served until the live skills master it, or None.

    Scores arrive a batch late.
    """
    with TemporaryDirectory() as folder, Library(folder, embedder="lexical") as library:
        agent, firsts = desk(Coach(library, explore=EXPLORE)), count(seed * 10**6, BATCH)
        for policy in (OLD, NEW):
            pending, served = {}, 0
            while not (mastered := is_mastered(library.bank(), policy)) and served < MOST_SERVED:
                for ticket, score in pending.items():
                    library.score(ticket, score)
                learn_from_traffic(library)
                batch, served = tickets("traffic", next(firsts), BATCH), served + BATCH
                pending = {ticket: handle(agent, ticket, policy, ticket)[1] for ticket in batch}
            yield served if mastered else None


def main():
    for way, unit in ((offline, "attempts"), (in_traffic, "tickets")):
        by_policy = zip(*map(list, map(way, SEEDS)), strict=True)
        for title, spent in zip(("first policy", "changed policy"), by_policy, strict=True):
            done = [each for each in spent if each is not None]
            cost = f", in a median of {median(done):g} {unit} (at most {max(done)})" if done else ""
            print(f"{way.__name__}, {title}: {len(done)} of {len(spent)} seeds{cost}", flush=True)


if __name__ == "__main__":
    main()

"""Measures the three puzzle engines on one core: their speed, and their agreement with the
engines that the paper used.

    python benchmarks/engines.py [--episodes N]

Speed is in steps per second of processor time, with resets, menus, texts and all facts included.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Iterator
from random import Random

from cosplay.envs.registry import make
from cosplay.envs.table import Table
from cosplay.traces.records import GameSpec, Turn

# The mean score and its standard error on the upstream engines.
REFERENCE = {
    "2048": {"random": (1067.8, 21.7), "greedy": (1788.4, 30.9)},
    "tetris": {"random": (18.6, 0.2), "greedy": (337.9, 16.4)},
    "candy-crush": {"random": (455.0, 4.2), "greedy": (630.3, 5.5)},
}


def raw_steps(game: str) -> Iterator[None]:
    """Endless greedy play, which lasts long enough to reach crowded boards."""
    env, rng = make(GameSpec(game)), Random(0)
    while True:
        env.reset(seed=rng.getrandbits(32))
        while not env.terminations["player"]:
            yield env.step(env.greedy(rng))


def table_steps(game: str) -> Iterator[None]:
    rng = Random(0)
    while True:
        table = Table(GameSpec(game), rng.getrandbits(32))
        while not table.over:
            yield table.play(Turn(table.greedy(rng)))


def forks(game: str) -> Iterator[object]:
    table = Table(GameSpec(game), 0)
    while True:
        yield table.fork(future=1)


def per_second(work: Callable[[str], Iterator[object]], game: str, count: int = 10_000) -> float:
    steps, start = work(game), time.process_time()
    for _ in range(count):
        next(steps)
    return count / (time.process_time() - start)


def score(game: str, policy: str, seed: int) -> float:
    table, rng = Table(GameSpec(game), seed), Random(f"policy {seed}")
    while not table.over:
        action = table.greedy(rng) if policy == "greedy" else rng.choice(table.view.moves).action
        table.play(Turn(action))
    return table.score("player")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1000, help="per game and policy")
    episodes = parser.parse_args().episodes
    if episodes < 2:
        parser.error("a standard error needs two episodes. Raise --episodes.")

    print("| Game | Steps/s | Steps/s through `Table` | Forks/s |\n|---|---|---|---|")
    for game in REFERENCE:
        rates = (f"{per_second(work, game):,.0f}" for work in (raw_steps, table_steps, forks))
        print(f"| {game} | {' | '.join(rates)} |")

    print(f"\n| Game | Policy | Mean ± se (n = {episodes}) | Reference | Gap in combined se |")
    print("|---|---|---|---|---|")
    for game, policies in REFERENCE.items():
        for policy, (expected, expected_se) in policies.items():
            scores = [score(game, policy, seed) for seed in range(episodes)]
            mean, se = statistics.fmean(scores), statistics.stdev(scores) / math.sqrt(episodes)
            gap = (mean - expected) / math.hypot(se, expected_se)
            print(
                f"| {game} | {policy} | {mean:.1f} ± {se:.1f} "
                f"| {expected} ± {expected_se} | {gap:+.1f} |"
            )


if __name__ == "__main__":
    main()

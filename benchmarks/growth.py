"""How time and memory grow with cores, episodes, rounds and skills, as ratios within one run.

python benchmarks/growth.py [cores] [episodes] [rounds] [skills]

Rounds are played without a model, and on a planted game, whose bank soon stops changing.
"""

import gc
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from overhead import bank_for, measure

from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.graphs import Progress
from cosplay.skillbank import write_bank

PLANTED = f"{Path(__file__).with_name('planted.py').resolve()}:Regimes"
LIGHT = {"model": "none", "embedder": "lexical", "concurrency": 1}


class Rounds(Progress):
    """At the end of each round: processor time, the objects alive, and the peak memory."""

    def __init__(self):
        self.marks = []

    def round_finished(self, report):
        gc.collect()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        self.marks.append((time.process_time(), sys.getallocatedblocks(), peak))

    def seconds(self, rounds):
        return self.marks[rounds][0] - self.marks[0][0]


def evaluating(clock, **settings):
    with TemporaryDirectory() as out:
        began = clock()
        evaluate(EvalConfig(game="tetris", agent="greedy", **settings), out=out)
        return clock() - began


def evolving(**settings):
    with TemporaryDirectory() as out:
        evolve(EvolveConfig(**LIGHT | settings), out, progress=(watch := Rounds()))
        return watch


def cores():
    one, two = (evaluating(time.monotonic, episodes=800, concurrency=n) for n in (1, 2))
    return f"{one:.1f} s on one core and {two:.1f} s on two, with their start: {one / two:.2f}x"


def episodes():
    few, many = (evaluating(time.process_time, episodes=n, concurrency=1) for n in (50, 500))
    report = f"an eval of 50 takes {few:.1f} s, and of 500 {many:.1f} s: {many / few:.1f}x; "
    light = {"game": PLANTED, "rounds": 1, "mining": {"effort": 0.1}}
    few, many = (evolving(episodes=n, **light).seconds(1) for n in (40, 400))
    return report + f"a round of 40 takes {few:.1f} s, and of 400 {many:.1f} s: {many / few:.1f}x"


def rounds():
    watch = evolving(game=PLANTED, rounds=100, mining={"effort": 0.1})
    few, many = watch.seconds(10), watch.seconds(100)
    memory = "; ".join(
        f"after {n}, {watch.marks[n][1]:,} objects and a peak of {watch.marks[n][2]:.0f} MiB"
        for n in (10, 50, 100)
    )
    return f"10 take {few:.1f} s, and 100 {many:.1f} s: {many / few:.1f}x; {memory}"


def skills():
    def round_with(size):
        with TemporaryDirectory() as scratch:
            write_bank(
                bank_for(EvalConfig(game="2048").spec, size), file := Path(scratch, "b.yaml")
            )
            return evolving(game="2048", rounds=1, bank=file, mining={"effort": 0.2}).seconds(1)

    few, many = round_with(6), round_with(60)
    report = f"a round with 6 takes {few:.1f} s, and with 60 {many:.1f} s: {many / few:.1f}x; "
    few, many = (measure("2048", "off", size)[0] for size in (6, 60))
    return report + f"a model's decision takes {few:.1f} ms and {many:.1f} ms: {many / few:.1f}x"


if __name__ == "__main__":
    evolving(game=PLANTED, rounds=1, mining={"effort": 0.1})  # Imports.
    for name in sys.argv[1:] or ["rounds", "cores", "episodes", "skills"]:
        print(f"{name}: {globals()[name]()}", flush=True)

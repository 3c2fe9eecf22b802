"""What three rounds without a model recover of a planted structure, and how often ten admit noise.

python benchmarks/discovery.py planted [NAME...]
python benchmarks/discovery.py noise RUNS [GATE_EPISODES]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from cosplay.evals import EvolveConfig, evolve

GAMES = {
    "regimes": ("Regimes", {}),
    "regimes-late": ("Regimes", {"late": True}),
    "regimes-threshold-late": ("Regimes", {"late": True, "threshold": 37}),
    "sequence": ("Sequence", {}),
    "sequence-late": ("Sequence", {"late": True}),
    "cue": ("Cue", {}),
    "cue-coded": ("Cue", {"coded": True}),
}


def run(factory, seed, **settings):
    game = f"{Path(__file__).with_name('planted.py')}:{factory}"
    free = {"model": "none", "embedder": "lexical", "concurrency": 1}
    with TemporaryDirectory() as out:
        return evolve(EvolveConfig(game=game, seed=seed, **free | settings), out)


def recovered(name, seed):
    """The follower's share of the way from random to optimal play, and the size of its bank."""
    factory, options = GAMES[name]
    evolution = run(factory, seed, options=options, rounds=3)
    random, optimal, follower = (result.mean for result in evolution.results)
    return f"{(follower - random) / (optimal - random):.0%} ({len(evolution.bank.skills)})"


def fooled(seed, gate_episodes):
    mining = {"gate_episodes": gate_episodes, "effort": 0.1}
    rounds = run("Noise", seed, rounds=10, mining=mining).rounds
    return any(trial.verdict == "accepted" for report in rounds for trial in report.trials)


def main(mode, *arguments):
    with ProcessPoolExecutor() as pool:
        if mode == "planted":
            for name in arguments or GAMES:
                print(name, *pool.map(recovered, [name] * 5, range(5)), flush=True)
        else:
            runs, budget = int(arguments[0]), int(arguments[1]) if arguments[1:] else None
            print(sum(pool.map(fooled, range(runs), [budget] * runs)), "of", runs, "admit a skill")


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Measures Avalon, Diplomacy and Mario on one core: their agreement with the reference figures,
and the processor time that each decision of one seat costs.

    python benchmarks/reference.py [avalon] [diplomacy] [mario]
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable, Sequence
from random import Random

from cosplay.envs.games.diplomacy.board import POWERS
from cosplay.envs.table import Table
from cosplay.traces.records import GameSpec, Turn

COST_UNIT = 0.0003  # Seconds: the unit of `metadata["step_cost"]`.


def play(game: str, games: int, is_bot: Callable[[int, str], bool]) -> list[Table]:
    """Finished games, in which the seats that are not bots move at random."""
    Table(GameSpec(game), 0)  # Imports and booting happen once, so they are not timed.
    start, tables = time.process_time(), []
    for seed in range(games):
        table, rng = Table(GameSpec(game), seed), Random(f"policy {seed}")
        while not table.over:
            bot = is_bot(seed, table.seat)
            table.play(Turn(table.greedy(rng) if bot else rng.choice(table.view.moves).action))
        tables.append(table)
    seconds = time.process_time() - start
    decisions = sum(len(table.turns) / len(table.seats) for table in tables)
    print(
        f"{game}: {1000 * seconds / games:,.1f} ms a game, "
        f"step cost {seconds / decisions / COST_UNIT:.1f}"
    )
    return tables


def show(name: str, values: Sequence[float], reference: tuple[float, float] | None = None) -> None:
    """Print the mean, and its gap from a reference mean with a standard error."""
    mean, sd = statistics.fmean(values), statistics.stdev(values)
    se = sd / math.sqrt(len(values))
    line = f"  {name}: {mean:.3f} ± {se:.3f} (sd {sd:.2f}, n {len(values)})"
    if reference:
        expected, expected_se = reference
        gap = (mean - expected) / math.hypot(se, expected_se)
        line += f"; reference {expected} ± {expected_se:.3f}; gap {gap:+.1f} combined se"
    print(line)


def avalon() -> None:
    def ending(table: Table) -> str:
        facts = table.final_facts["player_0"]
        if (facts["side"] == "good") == bool(table.score("player_0")):
            return "good wins"
        return "evil by quests" if facts["failures"] == 3 else "evil by assassination"

    endings = [ending(table) for table in play("avalon", 4000, lambda seed, seat: True)]
    shares = {"good wins": 0.387, "evil by quests": 0.416, "evil by assassination": 0.197}
    for name, share in shares.items():
        reference = (share, math.sqrt(share * (1 - share) / 4000))
        show(name, [float(ending == name) for ending in endings], reference)
    tables = play("avalon", 4000, lambda seed, seat: seat != f"player_{seed % 5}")
    show("random among bots", [table.score(table.seats[table.seed % 5]) for table in tables])


def diplomacy() -> None:
    def rotating(tables: list[Table]) -> list[float]:
        return [table.score(POWERS[table.seed % 7]) for table in tables]

    tables = play("diplomacy", 100, lambda seed, seat: False)
    centres = [table.score(power) for table in tables for power in POWERS]
    show("all random", centres, (4.24, 1.50 / math.sqrt(700)))
    for name, is_bot in {
        "bot among random": lambda seed, seat: seat == POWERS[seed % 7],
        "random among bots": lambda seed, seat: seat != POWERS[seed % 7],
        "bot among bots": lambda seed, seat: True,
    }.items():
        show(name, rotating(play("diplomacy", 105, is_bot)))


def mario() -> None:
    scores = [table.score("player") for table in play("mario", 55, lambda seed, seat: False)]
    show("random", scores, (927.9, 388 / math.sqrt(55)))


def main() -> None:
    measures = {"avalon": avalon, "diplomacy": diplomacy, "mario": mario}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=list(measures))
    games = parser.parse_args().games
    if unknown := sorted(set(games) - measures.keys()):
        parser.error(f"there is no reference for {unknown[0]}. Choose from: {', '.join(measures)}.")
    for game in games:
        measures[game]()


if __name__ == "__main__":
    main()

"""A person in the agent's seat."""

import secrets
from random import Random

from ..agents.baselines.rules import Baseline, baseline
from ..agents.match import Match
from ..envs.table import first_table
from ..traces.errors import InputError
from ..traces.records import Choice, Facts, GameSpec, View
from ..traces.seeds import derive
from ..traces.text import printable


def play_by_hand(spec: GameSpec, seed: int | None, opponent: Baseline | None) -> None:
    seed = secrets.randbelow(1_000_000) if seed is None else seed
    table = first_table(spec, seed)
    game, seat = table.traits, table.seats[seed % len(table.seats)]
    if opponent == "greedy" and not game.has_greedy:
        raise InputError(f"{game.name} has no greedy rule. Use --opponent random.")
    bots = opponent or ("greedy" if game.has_greedy else "random")
    policies = {name: baseline(bots, table, Random(derive(seed, name))) for name in table.seats}
    _say(f"{game.name}, seed {seed}. You are {seat}. Type q to stop.\n\n{game.rules}")
    try:
        Match(table, policies | {seat: _ask}, seed).play_policies()
    except EOFError:
        _say(f"\nStopped with {table.earned[seat]:g} earned.")
    else:
        _say(f"\nGame over. Your score: {table.score(seat):g}\n{_facts(table.final_facts[seat])}")


def _ask(view: View) -> Choice:
    _say(f"\n{view.text}\n\nFacts: {_facts(view.facts)}")
    numbers = [str(number) for number in range(1, len(view.moves) + 1)]
    width = max(len(move.text) for move in view.moves)
    for number, move in zip(numbers, view.moves, strict=True):
        _say(f"{number:>3}. {move.text:<{width}}  {_facts(move.facts)}".rstrip())
    while (typed := input("Your move: ").strip().lower()) not in numbers:
        if typed in ("q", "quit"):
            raise EOFError
        _say(f"Type a number from 1 to {len(numbers)}, or q.")
    return Choice(numbers.index(typed), "rule", input("You say: ") if view.speech else None)


def _facts(facts: Facts) -> str:
    return " ".join(f"{name}={value}" for name, value in facts.items())


def _say(text: str) -> None:
    print(printable(text))

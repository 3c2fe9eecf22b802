"""Episodes without a run around them, and the games in benchmarks/planted.py."""

from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from cosplay.agents.match import Match
from cosplay.envs.table import Table
from cosplay.graphs import mine
from cosplay.skillbank import Bank, PlanStep, Skill
from cosplay.skillbank.follower import Follower
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import Episode, GameSpec, Move, View
from cosplay.traces.storage import save


def planted(factory):
    return f"{Path(__file__).parents[1] / 'benchmarks/planted.py'}:{factory}"


def skill(name, *moves, repeat=4, **fields):
    """Each of `moves` is one plan step's conditions, joined by commas."""
    plan = [PlanStep(move=m.split(", "), repeat=repeat if len(moves) == 1 else 1) for m in moves]
    return Skill(name=name, summary=name.replace("-", " "), plan=plan, **fields)


def bank(*skills):
    return Bank(skills=skills)


def view(*moves, **facts):
    return View("", facts, tuple(Move(n, f"move {n}", move) for n, move in enumerate(moves)))


def episode(game, seed, policy, **options):
    table = Table(GameSpec(game, options=options), seed)
    match = Match(table, dict.fromkeys(table.seats, policy), seed)
    match.play_policies()
    [seat] = table.seats
    played = Episode(table.spec, seed, seat, table.score(seat), steps=tuple(match.steps(seat)))
    return replace(played, turns=tuple(table.turns), final_facts=table.final_facts[seat])


def followed(game, skills, count, explore=0.25, **options):
    return [episode(game, n, Follower(skills, Random(n), explore), **options) for n in range(count)]


def mined(batches):
    """The bank that `mine` finds in these episodes, by batch."""
    with TemporaryDirectory() as folder:
        for batch, episodes in batches.items():
            for each in episodes:
                save(RunFolder(Path(folder)).episode(batch, each.seed), each, Episode, synced=False)
        return mine(folder).bank

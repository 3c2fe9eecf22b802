"""Which episodes to show when none is named. Two are always of one game and one seed."""

from collections.abc import Iterator, Sequence
from itertools import product

from .folder import Address
from .summary import Batch, Summary


def opening(summaries: Sequence[Summary]) -> list[Address]:
    """Before and after or, of two folders, each one's agent at its best. It may be nothing."""
    if len(summaries) == 1:
        sides = [[(0, name)] for name in summaries[0].featured]
    else:
        sides = [[(run, name) for name in _at_best(each)] for run, each in enumerate(summaries)]
    saved = {(run, b.name): b for run, each in enumerate(summaries) for b in each.batches}
    for picks in product(*sides):
        games = {_game(summaries[run], saved[run, name]) for run, name in picks}
        if len(games) == 1 and (shared := set.intersection(*(set(saved[p].seeds) for p in picks))):
            return [Address(run, name, min(shared)) for run, name in picks]
    return []


def _at_best(summary: Summary) -> Iterator[str]:
    """A run is featured on validation seeds, so only its tests can meet an eval."""
    yield from summary.featured[-1:]
    results = summary.tests.results if summary.tests else ()
    if summary.command == "evolve":
        results = tuple(r for r in reversed(results) if r.agent in ("follower", "agent after"))
    saved = {batch.name for batch in summary.batches}
    yield from (result.batch for result in results if result.batch in saved)


def _game(summary: Summary, batch: Batch) -> str | None:
    return summary.games[0].game if len(summary.games) == 1 else batch.game

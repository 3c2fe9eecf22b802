"""Which episodes an exported page keeps. They are chosen by position, never by score."""

from collections.abc import Iterator
from contextlib import suppress

from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.folder import validation_batch
from .folder import Address, Folder
from .summary import Summary

MOST_EPISODES = 40
FEATURED_SEEDS = 3
RULE = (
    f"up to {MOST_EPISODES} a folder, chosen without regard to score: the first seeds of the "
    "agent before and after, the first seed of each test, the skills' evidence, and the first seed "
    "of every other batch"
)


def sample(run: int, folder: Folder, summary: Summary) -> list[Address]:
    saved = {(batch.name, seed) for batch in summary.batches for seed in batch.seeds}
    wanted = [pair for pair in dict.fromkeys(_in_order(folder, summary)) if pair in saved]
    return [Address(run, *pair) for pair in wanted[:MOST_EPISODES]]


def _in_order(folder: Folder, summary: Summary) -> Iterator[tuple[str, int]]:
    seeds = {batch.name: batch.seeds for batch in summary.batches}
    yield from ((name, seed) for name in summary.featured for seed in seeds[name][:FEATURED_SEEDS])
    yield from ((batch.name, batch.seeds[0]) for batch in summary.batches if batch.game)
    for last in summary.rounds[-1:]:
        with suppress(InputError):  # The summary lists it among its problems.
            skills = folder.read(folder.layout.bank(last.bank), Bank).skills
            cited = [(n, c) for skill in skills for n, c in enumerate(skill.evidence.segments)]
            # Every skill gets one piece of evidence before any gets a second.
            yield from ((c.batch, c.seed) for _, c in sorted(cited, key=lambda pair: pair[0]))
    validations = (validation_batch(report.round) for report in summary.rounds)
    yield from ((name, seeds[name][0]) for name in [*validations, *seeds] if name in seeds)

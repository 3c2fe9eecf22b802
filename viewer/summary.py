"""All that the overview shows of a folder. No episode is opened for it.

A damaged file costs only its own part of the page, and is listed among the `problems`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TypeVar

from ..envs.registry import short_name
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.folder import validation_batch
from ..traces.records import Usage
from .folder import Folder
from .stored import Results, Round, Settings

T = TypeVar("T")

_STAGES = {
    "validate": "validation",
    "play": "training play",
    "explore": "follower exploring",
    "gate": "at the gate",
    "teach": "teacher",
    "take": "take",
}


@dataclass(frozen=True, slots=True)
class Batch:
    """`scores` has those that a report lists, by seed."""

    name: str
    title: str
    group: str
    game: str | None
    seeds: list[int]
    scores: dict[int, float]


@dataclass(frozen=True, slots=True)
class Summary:
    """`sizes` counts the skills that stood after each round, and `skills` names the last of them.

    `featured` has the batches most worth watching, with the agent at its best last.
    """

    name: str
    command: str
    games: list[Settings]
    finished: bool
    rounds: list[Round]
    sizes: dict[int, int]
    skills: list[str]
    tests: Results | None
    usage: list[Usage]
    batches: list[Batch]
    featured: list[str]
    problems: list[str]


def summarise(folder: Folder) -> Summary:
    layout, manifest, problems = folder.layout, folder.manifest, list[str]()

    def found(path: Path, kind: type[T], *, needed: bool = False) -> T | None:
        try:
            return folder.read(path, kind) if needed or path.exists() else None
        except InputError as error:
            problems.append(str(error))
            return None

    rounds = []
    for number in count():
        if not (report := found(layout.report(number, "round"), Round)):
            break
        rounds.append(report)
    banks = {
        r.round: bank for r in rounds if (bank := found(layout.bank(r.bank), Bank, needed=True))
    }
    tests, games = found(layout.results, Results), manifest.games
    batches = list(_batches(folder, rounds, tests))
    if not folder.holds(episodes := folder.path / "episodes"):
        problems.append(f"{episodes} leads outside {folder.path}. Put the folder itself there.")
    return Summary(
        name=folder.name,
        command=manifest.command,
        games=[replace(g, game=short_name(g.game), agent=short_name(g.agent)) for g in games],
        finished=tests is not None and _is_current(tests, len(rounds), games[0].rounds),
        rounds=rounds,
        sizes={number: len(bank.skills) for number, bank in banks.items()},
        skills=[skill.name for bank in [*banks.values()][-1:] for skill in bank.skills],
        tests=tests,
        usage=found(layout.usage, list[Usage]) or [],
        batches=batches,
        featured=_featured(rounds, tests, [batch.name for batch in batches]),
        problems=list(dict.fromkeys(problems)),
    )


def _is_current(tests: Results, rounds: int, wanted: int | None) -> bool:
    """Whether the tests were played at the run's end, which its budget may have brought forward."""
    return (
        len(tests.rounds) >= rounds if tests.stopped_early else len(tests.rounds) > (wanted or -1)
    )


def _batches(folder: Folder, rounds: Sequence[Round], tests: Results | None) -> Iterator[Batch]:
    seeds, rows = folder.seeds(), tests.rows if tests else []
    for row in rows:
        if row.batch in seeds:
            title = " = ".join(other.agent for other in rows if other.batch == row.batch)
            scores = dict(zip(row.seeds, row.scores, strict=False))
            group = f"Test seeds of {row.game}"
            yield Batch(row.batch, title, group, row.game, seeds.pop(row.batch), scores)
    validated = {validation_batch(report.round): report.scores for report in rounds}
    for number in range(len(rounds) + 1):
        for stage, words in _STAGES.items():
            names = [name for name in seeds if name.startswith(f"{number:03}-{stage}")]
            for place, name in enumerate(names, 1):
                title = f"Round {number}, {words}" + (f" {place}" if len(names) > 1 else "")
                scores = validated.get(name, {})
                yield Batch(name, title, f"Round {number}", None, seeds.pop(name), scores)
    yield from (Batch(name, name, "Other episodes", None, own, {}) for name, own in seeds.items())


def _featured(rounds: Sequence[Round], tests: Results | None, saved: list[str]) -> list[str]:
    kept = [validation_batch(report.round) for report in rounds if report.kept]
    wanted = [*kept[:1], *kept[-1:]]
    if tests and tests.results and not rounds:
        # Of an ablation's many agents, its first question names the one that lacks nothing.
        whole = [gap.second for gap in tests.added.values()][:1]
        wanted = [row.batch for row in tests.results if row.agent in whole or not whole][:1]
    return [name for name in dict.fromkeys(wanted) if name in saved] or saved[:1]

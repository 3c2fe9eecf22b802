"""All that the overview shows of a folder. No episode is opened for it.

A damaged file costs only its own part of the page, and is listed among the `problems`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TypeVar

from ..runtime.reports import RoundReport
from ..runtime.results import Results
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.folder import validation_batch
from ..traces.records import Usage
from ..traces.statistics import Estimate
from .folder import Folder, ShownSettings

T = TypeVar("T")

# The final test of a task that is no game.
_TASK_TESTS = {"test-before": "agent before", "test-after": "agent after"}
_STAGES = {
    "validate": "validation",
    "play": "training play",
    "explore": "follower exploring",
    "gate": "at the gate",
    "trial": "shared trial",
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

    A folder that `learns` has rounds and banks. `tested_after` is the last round that had finished
    when the tests were played. `featured` has the batches most worth watching, with the agent at
    its best last.
    """

    name: str
    command: str
    learns: bool
    games: list[ShownSettings]
    finished: bool
    rounds: list[RoundReport]
    sizes: dict[int, int]
    skills: list[str]
    tests: Results | None
    tested_after: int | None
    usage: list[Usage]
    batches: list[Batch]
    featured: list[str]
    problems: list[str]

    @property
    def validated(self) -> list[tuple[RoundReport, Estimate]]:
        """The rounds that have a validation score, each with that score."""
        return [(report, report.validation) for report in self.rounds if report.validation]


def summarise(folder: Folder) -> Summary:
    layout, manifest, games, problems = folder.layout, folder.manifest, folder.settings, list[str]()

    def found(path: Path, kind: type[T], *, needed: bool = False) -> T | None:
        try:
            return folder.read(path, kind) if needed or path.exists() else None
        except InputError as error:
            problems.append(str(error))
            return None

    rounds = []
    for number in count():
        if not (report := found(layout.report(number, "round"), RoundReport)):
            break
        rounds.append(replace(report, trials=(), written=()))  # The bank's page has those.
    banks = {
        r.round: bank for r in rounds if (bank := found(layout.bank(r.bank), Bank, needed=True))
    }
    tests, seeds = found(layout.results, Results), folder.seeds()
    if manifest.command == "mine":  # Its batches may be named after another run's rounds.
        batches = [Batch(name, name, "Mined logs", None, own, {}) for name, own in seeds.items()]
    else:
        batches = list(_batches(seeds, rounds, tests))
    if not folder.holds(episodes := folder.path / "episodes"):
        problems.append(f"{episodes} leads outside {folder.path}. Put the folder itself there.")
    return Summary(
        name=folder.name,
        command=manifest.command,
        learns=manifest.command not in ("eval", "ablate"),
        games=games,
        finished=tests is not None and tests.is_final(layout, manifest),
        rounds=rounds,
        sizes={number: len(bank.skills) for number, bank in banks.items()},
        skills=[skill.name for bank in [*banks.values()][-1:] for skill in bank.skills],
        tests=replace(tests, rounds=()) if tests else None,
        tested_after=len(tests.rounds) - 1 if tests else None,
        usage=found(layout.usage, list[Usage]) or [],
        batches=batches,
        featured=_featured(rounds, tests, [batch.name for batch in batches]),
        problems=list(dict.fromkeys(problems)),
    )


def _batches(
    saved: dict[str, list[int]], rounds: Sequence[RoundReport], tests: Results | None
) -> Iterator[Batch]:
    """The tests first, then each round's stages in the order of play, then any others."""
    seeds, rows = dict(saved), tests.rows if tests else []
    for row in rows:
        if row.batch in seeds:
            title = " = ".join(other.agent for other in rows if other.batch == row.batch)
            scores = dict(zip(row.seeds, row.scores, strict=False))
            group = f"Test seeds of {row.game}"
            yield Batch(row.batch, title, group, row.game, seeds.pop(row.batch), scores)
    for name, title in _TASK_TESTS.items():
        if name in seeds:
            yield Batch(name, title, "Test tasks", None, seeds.pop(name), {})
    validated = {validation_batch(report.round): report.scores for report in rounds}
    for number in range(len(rounds) + 1):
        for stage, words in _STAGES.items():
            prefix = f"{number:03}-{stage}"
            # By length, so that trial 10 follows trial 9.
            names = sorted((name for name in seeds if name.startswith(prefix)), key=len)
            for place, name in enumerate(names, 1):
                which = name.removeprefix(f"{prefix}-") if stage == "trial" else place
                title = f"Round {number}, {words}" + (f" {which}" if len(names) > 1 else "")
                scores = validated.get(name, {})
                yield Batch(name, title, f"Round {number}", None, seeds.pop(name), scores)
    yield from (Batch(name, name, "Other episodes", None, own, {}) for name, own in seeds.items())


def _featured(rounds: Sequence[RoundReport], tests: Results | None, saved: list[str]) -> list[str]:
    kept = [validation_batch(r.round) for r in rounds if r.kept and r.validation]
    wanted = [*kept[:1], *kept[-1:]] or list(_TASK_TESTS)
    if tests and tests.results and not rounds:
        # Of an ablation's many agents, its first question names the one that lacks nothing.
        whole = [gap.second for gap in tests.added.values()][:1]
        wanted = [row.batch for row in tests.results if row.agent in whole or not whole][:1]
    return [name for name in dict.fromkeys(wanted) if name in saved] or saved[:1]

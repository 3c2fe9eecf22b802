"""What each round leaves in the run folder, and a finished or running run read back from it."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from ..skillbank.gate import Trial
from ..skillbank.skill import Bank
from ..traces.errors import DamagedError, InputError
from ..traces.folder import RunFolder
from ..traces.records import Call, Role, Usage
from ..traces.replay import Kept
from ..traces.statistics import Estimate
from ..traces.storage import load, save
from ..training.plan import AdapterReport
from .inheritance import is_same, matches
from .presets import flattened

_OPEN_TABLES = ("options", "roles", "seats", "opponent", "teacher")


@dataclass(frozen=True, slots=True)
class Manifest:
    """The resolved settings of each game that the folder is about.

    `edition` is a digest of the game's file as an `evolve` last found it.
    """

    command: Literal["evolve", "eval", "ablate"]
    games: Annotated[list[dict[str, Any]], Field(min_length=1)]
    edition: str | None = None


@dataclass(frozen=True, slots=True)
class Exploration:
    """A batch of exploring episodes, on consecutive seeds, around the bank with this conduct."""

    conduct: str
    batch: str
    first_seed: int
    count: int


@dataclass(frozen=True, slots=True)
class BankReport:
    """A round of the skill-bank agent.

    `dropped` pairs the conduct of a bank with that of a change to it that screening or a veto
    ruled out. `replay` is the replay buffer as the round left it.
    """

    trials: tuple[Trial, ...] = ()
    dropped: tuple[tuple[str, str], ...] = ()
    explored: tuple[Exploration, ...] = ()
    replay: tuple[Kept, ...] = ()
    calls: tuple[Call, ...] = ()


@dataclass(frozen=True, slots=True)
class RoundReport:
    """A round's validation, and the versions of the bank and adapters that stand after it.

    Round 0 is the agent before any learning. `change` is against the last round that was kept.
    `reward_scale` divides the game's rewards in training, and is fixed by the first groups.
    """

    round: int
    validation: Estimate
    scores: dict[int, float]
    change: Estimate | None
    kept: bool
    bank: int
    adapters: dict[Role, int] = field(default_factory=dict)
    trials: tuple[Trial, ...] = ()
    training: tuple[AdapterReport, ...] = ()
    reward_scale: float | None = None


class Run:
    """The folder of a co-evolution run. Reading it takes no lock and executes nothing."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._folder = RunFolder(self.path)
        if not self._folder.manifest.is_file():
            raise InputError(f"{path} is not a run. Name a folder that `cosplay evolve` made.")
        manifest = read_manifest(self._folder)
        if manifest.command != "evolve":
            raise InputError(f"{path} is an eval. Name a folder that `cosplay evolve` made.")
        self.settings: Mapping[str, Any] = manifest.games[0]

    @property
    def rounds(self) -> list[RoundReport]:
        return list(latest_first(self._folder))[::-1]

    @property
    def bank(self) -> Bank:
        """The best bank: that of the last round that was not rolled back."""
        last = next(latest_first(self._folder), None)
        return load(self._folder.bank(last.bank), Bank) if last else Bank()

    @property
    def usage(self) -> list[Usage]:
        """What each role has asked of its model, in every sitting of the run."""
        return load(self._folder.usage, list[Usage]) if self._folder.usage.exists() else []

    @property
    def adapters(self) -> dict[Role, Path]:
        """The PEFT folders that go with the best bank."""
        last = next(latest_first(self._folder), None)
        return self._folder.adapters(last.adapters) if last else {}


def latest_first(folder: RunFolder, before: int | None = None) -> Iterator[RoundReport]:
    """The finished rounds, each read only when it is reached."""
    if before is None:
        before = next(n for n in count() if not folder.report(n, "round").exists())
    return (load(folder.report(n, "round"), RoundReport) for n in reversed(range(before)))


def read_manifest(folder: RunFolder) -> Manifest:
    try:
        return load(folder.manifest, Manifest)
    except DamagedError:
        raise InputError(
            f"{folder.manifest} is damaged, or is another program's. "
            "Restore it from a copy, or name another folder."
        ) from None


def check_manifest(folder: RunFolder, manifest: Manifest, may_change: Collection[str]) -> None:
    """Refuse a folder that was begun with other settings, which would spoil it."""
    if not folder.manifest.exists():
        return
    old = read_manifest(folder)
    if old.command != manifest.command:
        raise InputError(f"{folder.path} was made by `{old.command}`. Name another folder.")
    for was, now in zip_longest(old.games, manifest.games, fillvalue=dict[str, Any]()):
        before, after = flattened(was), flattened(now)
        # A setting that is newer than the run had its default then, but a new entry is a change.
        added = [key for key in after if key.partition(".")[0] in _OPEN_TABLES]
        for key in dict.fromkeys([*before, *added]):
            if not matches(key, may_change) and not is_same(before.get(key), after.get(key)):
                raise InputError(
                    f"{folder.path} was begun with {key} = {before.get(key)!r}, not "
                    f"{after.get(key)!r}. Resume it with the same settings, or name another folder."
                )


def record_manifest(folder: RunFolder, manifest: Manifest, may_change: Collection[str]) -> None:
    check_manifest(folder, manifest, may_change)
    save(folder.manifest, manifest)

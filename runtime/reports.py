"""What each round leaves in the run folder, and a finished or running run read back from it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from ..skillbank.search.gate import Ruling, Trial
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.folder import RunFolder
from ..traces.records import Call, Role, Usage
from ..traces.replay import Kept
from ..traces.statistics import Estimate
from ..traces.storage import load
from ..training.plan import AdapterReport
from .manifest import read_manifest


@dataclass(frozen=True, slots=True)
class Exploration:
    """A batch of exploring episodes, on consecutive seeds, around the bank with this conduct."""

    policy_id: Annotated[str, Field(validation_alias=AliasChoices("policy_id", "conduct"))]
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
    `failed` counts the validation episodes that did not finish.
    """

    round: int
    validation: Estimate
    scores: dict[int, float]
    change: Estimate | None
    kept: bool
    bank: int
    adapters: dict[Role, int] = field(default_factory=dict)
    trials: tuple[Ruling, ...] = ()
    training: tuple[AdapterReport, ...] = ()
    reward_scale: float | None = None
    failed: int = 0


class Run:
    """The folder of a co-evolution run. Reading it takes no lock and executes nothing."""

    path: Path
    settings: Mapping[str, Any]

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._folder = RunFolder(self.path)
        if not self._folder.manifest.is_file():
            raise InputError(f"{path} is not a run. Name a folder that `cosplay evolve` made.")
        manifest = read_manifest(self._folder)
        if manifest.command != "evolve":
            raise InputError(f"{path} is an eval. Name a folder that `cosplay evolve` made.")
        self.settings = manifest.games[0]

    @property
    def rounds(self) -> list[RoundReport]:
        return list(latest_first(self._folder))[::-1]

    @property
    def bank(self) -> Bank:
        """The best bank: that of the last round that was not rolled back."""
        last = next(latest_first(self._folder), None)
        path = self._folder.bank(last.bank if last else 0)
        return load(path, Bank) if last or path.exists() else Bank()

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

"""Trains a run's adapters from its logs alone. It builds no game and calls no server."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ..graphs.training import LOOK_EVERY, train_courses
from ..llm.loading import require_torch
from ..runtime.progress import Progress
from ..runtime.reports import Run
from ..runtime.sync import run_sync
from ..traces.errors import InputError, unknown
from ..traces.folder import RunFolder, locked
from ..traces.storage import explain, load, save
from ..training.orders import Order
from ..training.plan import AdapterReport, Course, Training


@dataclass(frozen=True, slots=True)
class Trained:
    """The folder that has the new adapters, and their reports by round."""

    run: Path
    rounds: dict[int, list[AdapterReport]]


def train(
    run: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    weights: str | None = None,
    settings: Mapping[str, Any] | None = None,
    follow: bool = False,
    progress: Progress | None = None,
) -> Trained:
    """Train the round that a `train_elsewhere` run waits on, or with `follow` all that it will.

    Any other run, or one given an `out`, has all its rounds trained again into a new folder.
    `weights` is where the base model is on this machine, and `settings` override the run's.
    """
    job = _Job(Run(run), weights, settings or {}, progress or Progress())
    require_torch("Training")
    if job.run.settings["train_elsewhere"] and out is None:
        return run_sync(job.in_place(follow))
    if follow:
        raise InputError(
            "--follow is for a run made with --train-elsewhere, and takes no --out. Leave it out."
        )
    return run_sync(job.again(Path(out) if out else None))


@dataclass(frozen=True, slots=True)
class _Job:
    run: Run
    weights: str | None
    settings: Mapping[str, Any]
    progress: Progress

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.run.path)

    async def in_place(self, follow: bool) -> Trained:
        folder, done = self.folder, {}
        with locked(folder.path / ".trainer.lock", f"Another trainer is at work on {folder.path}."):
            while True:
                for round in self._logged():
                    if not (report := folder.report(round, "training")).exists():
                        done[round] = await self._train(round, self._courses(round), folder)
                        save(report, done[round], list[AdapterReport])
                last = Run(folder.path).settings["rounds"]
                if not follow or folder.report(last, "training").exists():
                    return Trained(folder.path, done)
                await asyncio.sleep(LOOK_EVERY)

    async def again(self, out: Path | None) -> Trained:
        if not (courses := {round: self._courses(round) for round in self._logged()}):
            raise InputError(
                f"{self.run.path} has logged nothing to train on. Only a run that trains a vllm: "
                "or hf: model does. To learn from an endpoint, make it the --teacher of such a run."
            )
        if out and out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError(f"{out} holds other files. Name a new or empty folder.")
        target, done = RunFolder(out) if out else RunFolder.fresh("train"), {}
        target.path.mkdir(parents=True, exist_ok=True)

        adapters = target.path.resolve() / "adapters"
        for round, originals in courses.items():
            # Each starts from the run's own adapter, since that is the one that sampled its groups.
            own = [replace(course, out=adapters / course.out.name) for course in originals]
            done[round] = await self._train(round, own, target)
        save(target.results, trained := Trained(target.path, done))
        return trained

    def _logged(self) -> list[int]:
        return list(takewhile(lambda round: self.folder.report(round, "orders").exists(), count(1)))

    def _courses(self, round: int) -> list[Course]:
        for key in self.settings.keys() - Training.model_fields.keys():
            raise unknown("setting", key, Training.model_fields)
        courses = []
        for order in load(self.folder.report(round, "orders"), list[Order]):
            try:
                plan = Training.model_validate({**order.settings.model_dump(), **self.settings})
            except ValidationError as error:
                raise InputError(explain(error)) from None
            order = replace(order, settings=plan, base=self.weights or order.base)
            courses.append(order.course(self.folder))
        return courses

    async def _train(
        self, round: int, courses: list[Course], into: RunFolder
    ) -> list[AdapterReport]:
        return await train_courses(
            courses, f"Round {round}", self.progress, into.path / "trainer.log"
        )

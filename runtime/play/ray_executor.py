"""Runs jobs on a Ray cluster, with an actor to each of its cores.

Episodes come back to this process to be saved, so the workers need no run folder. What the actors
of a lost node had in hand is played again by others, and Ray moves them to a node that is left.
"""

import asyncio
import logging
import math
import os
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...llm.ledger import Ledger
from ...llm.loading import Loader
from ...llm.names import weights_of
from ...skillbank.store import SkillStore
from ...traces.errors import CosplayError, InputError, RunStoppedError, missing_extra
from ...traces.folder import RunFolder
from ...traces.records import Episode, Usage
from ..config.resolving import parts_of
from ..config.settings import Settings
from ..progress import Progress
from .arena import Arena
from .episodes import play_graph, play_plain
from .executor import Executor, Host
from .jobs import Job, Outcome, keep, outcome_of, saved
from .models import loading, models_of

TRIES, SHUNNED_FOR = 6, 60


class RayExecutor(Executor):
    def __init__(self, concurrency: int) -> None:
        super().__init__(concurrency)
        if not find_spec("ray"):
            raise missing_extra("--executor ray", "ray")
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        self._joined = not ray.is_initialized()
        if self._joined:
            try:
                ray.init(os.environ.get("RAY_ADDRESS") or "auto", logging_level=logging.ERROR)
            except (ConnectionError, ValueError) as error:
                raise InputError(
                    f"Cannot join a Ray cluster ({str(error).partition('.')[0]}). "
                    "Start one with `ray start --head`, or set RAY_ADDRESS."
                ) from None
        cores = sorted(
            (core, node["NodeID"])
            for node in ray.nodes()
            if node["Alive"]
            for core in range(int(node["Resources"].get("CPU", 0)))
        )
        if not cores:
            raise InputError("The Ray cluster has no CPU. Add a node that has some.")
        # They reserve no core, or there would be none free for the actors of a lost node.
        actor: Any = ray.remote(num_cpus=0, max_restarts=-1)(_Worker)
        self._actors = [
            actor.options(
                scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True)
            ).remote()
            for _, node in cores[:concurrency]
        ]
        self._workers, self._busy = len(self._actors), Counter[int]()
        self._failed_at: dict[int, float] = {}

    def close(self) -> None:
        import ray

        for actor in self._actors:
            ray.kill(actor)
        if self._joined:
            ray.shutdown()

    async def _play_graph(self, job: Job, host: Host) -> Episode:
        if job.player.practising or not travels(host.settings):
            return await super()._play_graph(job, host)
        episode, calls = await self._call("play_graph", job, host.settings)
        for usage in calls:
            host.ledger.record(usage)
        if isinstance(episode, CosplayError):
            raise episode
        assert isinstance(episode, Episode)
        return episode

    async def _play_plain(self, jobs: Sequence[Job]) -> list[Outcome]:
        found = [saved(job.path) for job in jobs]
        due = [job for job, outcome in zip(jobs, found, strict=True) if outcome is None]
        played = map(keep, due, await self._call("play_plain", due) if due else ())
        return [outcome or next(played) for outcome in found]

    async def _call(self, method: str, *arguments: object) -> Any:
        from ray.exceptions import RayError, RayTaskError

        for tries_left in reversed(range(TRIES)):
            least = min(range(len(self._actors)), key=self._burden)
            if self._burden(least)[0]:  # All have failed lately, and Ray needs time to move them.
                await asyncio.sleep(SHUNNED_FOR / TRIES)
            self._busy[least] += 1
            try:
                result = await getattr(self._actors[least], method).remote(*arguments)
                break
            except RayError as error:
                self._failed_at[least] = time.monotonic()
                if not tries_left or isinstance(error, RayTaskError):
                    raise RunStoppedError(
                        f"The Ray cluster failed ({str(error).strip().splitlines()[-1][:300]}). "
                        "Check `ray status`, and that every node has this version of cosplay."
                    ) from error
            finally:
                self._busy[least] -= 1
        if isinstance(result, CosplayError):
            raise result
        return result

    def _burden(self, actor: int) -> tuple[float, int]:
        since = time.monotonic() - self._failed_at.get(actor, -math.inf)
        return max(SHUNNED_FOR - since, 0), self._busy[actor]


class _Worker:
    """It returns our errors rather than raise them, so that they arrive as they are."""

    def __init__(self) -> None:
        self._stack, self._opening = AsyncExitStack(), asyncio.Lock()
        self._arenas: dict[str, Arena[Settings]] = {}

    async def play_plain(self, jobs: Sequence[Job]) -> list[Episode | Outcome] | CosplayError:
        try:
            return [play_plain(job) if job.path else outcome_of(play_plain(job)) for job in jobs]
        except CosplayError as error:
            return error

    async def play_graph(
        self, job: Job, settings: Settings
    ) -> tuple[Episode | CosplayError, list[Usage]]:
        calls: list[Usage] = []
        try:
            async with self._opening:
                if settings.game not in self._arenas:
                    self._arenas[settings.game] = await self._open(settings)
            arena = self._arenas[settings.game]
            calls = arena.ledger.open_tab()
            return await play_graph(job, arena.seat_for), calls
        except CosplayError as error:
            return error, calls

    async def _open(self, settings: Settings) -> Arena[Settings]:
        loader: Loader = await self._stack.enter_async_context(loading([settings], Progress()))
        models, ledger = await models_of(settings, loader.model), Ledger({})
        embedder = loader.embedder(
            settings.embedder,
            settings.embedder_base_url,
            ledger,
            settings.embedder_key_variable,
        )
        store = self._stack.enter_context(closing(SkillStore(embedder)))
        return Arena(
            settings, models, ledger, RunFolder(Path()), Progress(), Executor(1), store, embedder
        )


def travels(settings: Settings) -> bool:
    """Whether another machine could reach the same models and build the same agent."""
    return isinstance(settings.agent, str) and all(
        isinstance(part.model, str) and (part.base_url or not weights_of(part.model))
        for part in parts_of(settings).values()
    )

"""Chooses where episodes are played: on this machine, or on a Ray cluster."""

from collections.abc import Sequence

from ..config.settings import Settings
from ..progress import Progress
from .executor import Executor
from .ray_executor import RayExecutor, travels


def executor_for(configs: Sequence[Settings], progress: Progress) -> Executor:
    if configs[0].executor == "local":
        return Executor(configs[0].concurrency, [config.game for config in configs])
    if not all(map(travels, configs)):
        progress.warn(
            "A model or an agent lives in this process, so episodes that need it are played here. "
            "To spread them too, serve the model at a --base-url and put the agent in a file."
        )
    progress.stage("Joining the Ray cluster")
    return RayExecutor(configs[0].concurrency)

"""A folder in which nothing of worth was saved, as after a misspelt model name, begins again."""

import shutil
from pathlib import Path

from ..llm.names import NO_MODEL
from ..traces.errors import DamagedError
from ..traces.folder import RunFolder
from ..traces.records import Episode, Usage
from ..traces.storage import load
from .config.inheritance import BODIES, matches
from .config.layering import flattened
from .config.models import RULES
from .reports import read_manifest

_CONTROLS = ("test-random-", "test-greedy-", "test-follower-")
_SCAFFOLD = ("episodes", "banks", "memory", "qdrant", "checkpoint.sqlite*", "origins.json")


def has_answered(folder: RunFolder, *, role: str | None = None, model: str | None = None) -> bool:
    """Whether a call may have been paid for: any, or one of this role or model."""
    if folder.usage.with_suffix(".jsonl").exists():  # A killed process left its totals unsaved.
        return True
    if not folder.usage.exists():  # In a folder with work in it, the totals were deleted.
        return bool(role or model)
    usage = load(folder.usage, list[Usage])
    return any(
        each.calls and each.role != "embedder"
        for each in usage
        if role in (None, each.role) and model in (None, each.model)
    )


def names_model(key: str, value: object) -> bool:
    named = isinstance(value, str) and value not in (NO_MODEL, *RULES)
    return named and matches(key, ("model", "*.model")) and not matches(key, BODIES)


def can_begin_again(folder: RunFolder) -> bool:
    """Whether a folder was begun, and has no result, round, reply or finished episode.

    If the folder awaits a model, the free episodes that were to stand beside it do not count.
    """
    done = folder.results.exists() or folder.report(0, "round").exists()
    if not folder.manifest.exists() or done or has_answered(folder):
        return False
    settings = (pair for game in read_manifest(folder).games for pair in flattened(game).items())
    ignored = _CONTROLS if any(names_model(*pair) for pair in settings) else ()
    episodes = folder.path.glob("episodes/*/[!.]*.json.gz")
    return not any(_is_finished(p) for p in episodes if not p.parent.name.startswith(ignored))


def clear(folder: RunFolder) -> None:
    """Remove what the first settings left in the folder. The record of spending stays."""
    for path in (path for name in _SCAFFOLD for path in folder.path.glob(name)):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _is_finished(path: Path) -> bool:
    try:
        return not load(path, Episode).error
    except DamagedError:
        return False

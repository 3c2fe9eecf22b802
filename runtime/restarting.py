"""A folder in which nothing of worth was saved, as after a misspelt model name, begins again."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from ..traces.errors import DamagedError
from ..traces.folder import RunFolder
from ..traces.records import Episode, Usage
from ..traces.storage import load

_CONTROLS = ("test-random-", "test-greedy-", "test-follower-")
_SCAFFOLD = ("episodes", "banks", "memory", "qdrant", "checkpoint.sqlite*", "origins.json")


def has_answered(folder: RunFolder, *, role: str | None = None, model: str | None = None) -> bool:
    """Whether a call may have been paid for: any, or one of this role or model."""
    if folder.usage.with_suffix(".jsonl").exists():  # A killed sitting left its totals unsaved.
        return True
    if not folder.usage.exists():  # In a folder with work in it, the totals were deleted.
        return bool(role or model)
    usage = load(folder.usage, list[Usage])
    return any(
        each.calls and each.role != "embedder"
        for each in usage
        if role in (None, each.role) and model in (None, each.model)
    )


def is_blank(folder: RunFolder, awaits_model: bool) -> bool:
    """Whether it has no result, round, reply or episode.

    In a folder that `awaits_model`, the free episodes that were to stand beside it do not count.
    """
    if folder.results.exists() or folder.report(0, "round").exists() or has_answered(folder):
        return False
    return not any(map(_is_finished, _episodes(folder, _CONTROLS if awaits_model else ())))


def clear(folder: RunFolder) -> None:
    """Remove what a blank folder holds of its first settings. What it has spent stays."""
    for path in (path for name in _SCAFFOLD for path in folder.path.glob(name)):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _episodes(folder: RunFolder, but: tuple[str, ...]) -> Iterator[Path]:
    found = folder.path.glob("episodes/*/[!.]*.json.gz")
    return (path for path in found if not path.parent.name.startswith(but))


def _is_finished(path: Path) -> bool:
    try:
        return not load(path, Episode).error
    except DamagedError:
        return False

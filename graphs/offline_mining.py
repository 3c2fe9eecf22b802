"""Mines a bank from the episodes saved in some folders. The game is never built or imported."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from ..skillbank.offline import mine_episodes
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.records import Episode
from ..traces.storage import load
from .progress import Progress

MAX_EPISODES = 400
MAX_STEPS = 20_000
FEWEST_EPISODES = 4


@dataclass(frozen=True, slots=True)
class Mined:
    """A bank that no gate has judged, from `episodes` of the `found` files.

    With `saw_test_seeds`, a score on the same test seeds would be in-sample.
    """

    game: str
    found: int
    episodes: int
    steps: int
    saw_test_seeds: bool
    bank: Bank


def mine(
    *folders: str | os.PathLike[str],
    episodes: int = MAX_EPISODES,
    progress: Progress | None = None,
) -> Mined:
    """Reads up to `episodes` files, evenly from every batch, and stops early at `MAX_STEPS`."""
    progress = progress or Progress()
    files = _episode_files([Path(folder) for folder in folders])
    batches: dict[str, list[Episode]] = {}
    for path, episode in _finished(files[:episodes], progress):
        batches.setdefault(path.parent.name, []).append(episode)
    loaded = list(chain(*batches.values()))
    if len(loaded) < FEWEST_EPISODES:
        raise InputError(
            f"Mining needs {FEWEST_EPISODES} finished episodes and has {len(loaded)}. "
            "Make more with: cosplay eval GAME --agent random --out DIR"
        )
    tested = any(batch.startswith("test-") for batch in batches)
    if tested:
        progress.warn(
            "These include test episodes, so the bank has seen their seeds. "
            "Evaluate it with another --seed than the one that they were played with."
        )
    progress.stage(f"Mining {len(loaded)} episodes")
    steps = sum(len(episode.steps) for episode in loaded)
    return Mined(
        loaded[0].game.name, len(files), len(loaded), steps, tested, mine_episodes(batches)
    )


def _episode_files(folders: Sequence[Path]) -> list[Path]:
    """Every episode file once, with the batches taking turns."""
    batches: dict[Path, list[Path]] = {}
    for folder in folders:
        root = folder / "episodes" if (folder / "episodes").is_dir() else folder
        files = sorted([*root.glob("[!.]*.json.gz"), *root.glob("*/[!.]*.json.gz")])
        if not files:
            raise InputError(
                f"{folder} holds no episodes. "
                "Name a folder that evolve or eval made, or a folder of episode files."
            )
        for file in files:
            home = file.parent.resolve()
            batches.setdefault(home, []).append(home / file.name)
    return list(dict.fromkeys(filter(None, chain(*zip_longest(*batches.values())))))


def _finished(files: Sequence[Path], progress: Progress) -> Iterator[tuple[Path, Episode]]:
    progress.stage("Reading episodes", len(files))
    homes: dict[str, Path] = {}
    steps = 0
    for path in files:
        episode = load(path, Episode)
        progress.advance()
        homes.setdefault(Path(episode.game.name).name, path.parent)
        if len(homes) > 1:
            games = " and ".join(f"{game} (in {home})" for game, home in homes.items())
            raise InputError(f"These episodes are of {games}. Name the folders of one game.")
        if episode.steps and not episode.error:
            yield path, episode
            steps += len(episode.steps)
        if steps >= MAX_STEPS:
            return

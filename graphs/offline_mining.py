"""Mines a bank from the episodes saved in some folders. The game is never built or imported.

Episodes that judge an agent are left out. The one exception is a folder of nothing but test
episodes, as an eval makes, and then the skills record those seeds so that none can test them.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from ..runtime.progress import Progress
from ..skillbank.evidence.downsampling import downsampled, weight
from ..skillbank.search.held_out import mine_episodes
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from ..traces.records import Episode
from ..traces.seeds import purpose_of
from ..traces.storage import load

MAX_EPISODES = 400
MAX_STEPS, MAX_BYTES = 20_000, 450_000_000
FEWEST_EPISODES = 4
NEARBY = 100
"""Test seeds this close are recorded as one span, since failed episodes leave gaps."""


@dataclass(frozen=True, slots=True)
class Mined:
    """A bank that no gate has judged, from `episodes` of the `found` files.

    With `saw_test_seeds`, the bank can be scored only on other test seeds.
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
    """Reads up to `episodes` files, evenly from every batch, and stops early when it has plenty."""
    progress = progress or Progress()
    files = _episode_files([Path(folder) for folder in folders])
    batches: dict[str, list[Episode]] = {}
    for path, episode in _finished(files[:episodes], progress):
        batches.setdefault(path.parent.name, []).append(episode)
    loaded = list(chain(*batches.values()))
    if len(loaded) < FEWEST_EPISODES:
        raise InputError(
            f"Mining needs {FEWEST_EPISODES} finished episodes and has {len(loaded)}, without "
            "those that a run keeps for its gate, validation and test. "
            "Make more with: cosplay eval GAME --agent random --out DIR"
        )
    progress.stage(f"Mining {len(loaded)} episodes")
    tested = _spans(episode.seed for episode in loaded if purpose_of(episode.seed) == "test")
    skills = mine_episodes(batches).skills
    bank = Bank(skills=tuple(s.model_copy(update={"mined_on_test": tested}) for s in skills))
    steps = sum(len(episode.steps) for episode in loaded)
    return Mined(loaded[0].game.name, len(files), len(loaded), steps, bool(tested), bank)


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
        for file in _fit_to_mine(files):
            home = file.parent.resolve()
            batches.setdefault(home, []).append(home / file.name)
    return list(dict.fromkeys(filter(None, chain(*zip_longest(*batches.values())))))


def _fit_to_mine(files: Sequence[Path]) -> list[Path]:
    """The training episodes among one folder's, or all of them if all are test episodes."""
    names = [file.name.removesuffix(".json.gz") for file in files]
    purposes = [
        purpose_of(int(name) if name.isdecimal() else load(file, Episode).seed)
        for name, file in zip(names, files, strict=True)
    ]
    wanted = {"test"} if set(purposes) == {"test"} else {"train", None}
    return [file for file, purpose in zip(files, purposes, strict=True) if purpose in wanted]


def _spans(seeds: Iterable[int]) -> tuple[tuple[int, int], ...]:
    spans: list[tuple[int, int]] = []
    for seed in sorted(seeds):
        first = spans.pop()[0] if spans and seed - spans[-1][1] <= NEARBY else seed
        spans.append((first, seed))
    return tuple(spans)


def _finished(files: Sequence[Path], progress: Progress) -> Iterator[tuple[Path, Episode]]:
    progress.stage("Reading episodes", len(files))
    homes: dict[str, Path] = {}
    steps = size = 0
    for path in files:
        episode = downsampled(load(path, Episode))
        progress.advance()
        homes.setdefault(Path(episode.game.name).name, path.parent)
        if len(homes) > 1:
            games = " and ".join(f"{game} (in {home})" for game, home in homes.items())
            raise InputError(f"These episodes are of {games}. Name the folders of one game.")
        if episode.steps and not episode.error:
            yield path, episode
            steps, size = steps + len(episode.steps), size + weight(episode)
        if steps >= MAX_STEPS or size >= MAX_BYTES:
            return

"""The episodes saved in some folders, as a task that cannot be run. No game is built or imported.

Episodes that judge an agent are left out. The one exception is a folder of nothing but test
episodes, as an eval makes, and then the skills record those seeds so that none can test them.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from ...envs.sources import digest_of
from ...skillbank.evidence.downsampling import downsampled, weight
from ...skillbank.evidence.segments import Batches
from ...skillbank.search.held_out import HeldOutLogs
from ...skillbank.search.interfaces import Judge
from ...skillbank.sensing import sensed_anew
from ...skillbank.skill import Bank
from ...traces.errors import InputError
from ...traces.records import Episode
from ...traces.seeds import derive, purpose_of
from ...traces.storage import load, write_whole
from ..progress import Progress
from .tasks import Runner, Task

MAX_EPISODES = 400
MAX_STEPS, MAX_BYTES = 20_000, 450_000_000
FEWEST_EPISODES = 4
NEARBY = 100
"""Test seeds this close are recorded as one span, since failed episodes leave gaps."""


class LoggedTask(Task):
    """Reads up to `most` files, evenly from every batch, and stops early when it has plenty."""

    def __init__(self, folders: Sequence[Path], most: int, progress: Progress) -> None:
        files = _episode_files(folders)
        self.found, self.read = len(files), dict(_finished(files[:most], progress))
        if len(self.read) < FEWEST_EPISODES:
            raise InputError(
                f"Mining needs {FEWEST_EPISODES} finished episodes and has {len(self.read)}, "
                "without those that a run keeps for its gate, validation and test. "
                "Make more with: cosplay eval GAME --agent random --out DIR"
            )
        self.name = next(iter(self.read.values())).game.name
        seeds = [episode.seed for episode in self.read.values()]
        self.tested = _spans(seed for seed in seeds if purpose_of(seed) == "test")

    @property
    def judge(self) -> Judge:
        return HeldOutLogs(self.tested)

    @property
    def identity(self) -> object:
        return [(path.name, digest_of(path)) for path in self.read]

    async def run(self, bank: Bank, case: int) -> Episode:
        raise InputError("Logged episodes cannot be played again. Judge with held-out logs.")

    async def gather(self, runner: Runner, bank: Bank, round: int, count: int) -> Batches:
        """Copy the logs into the run folder, where the skills' citations lead."""
        for (name, seed), path in self._places().items():
            write_whole(runner.folder.episode(name, seed), path.read_bytes(), synced=False)
        return self.batches()

    def batches(self) -> Batches:
        batches: dict[str, list[Episode]] = {}
        for (name, _), path in self._places().items():
            batches.setdefault(name, []).append(self.read[path])
        return batches

    def _places(self) -> dict[tuple[str, int], Path]:
        places: dict[tuple[str, int], Path] = {}
        for path, episode in self.read.items():
            name = path.parent.name
            if (name, episode.seed) in places:  # Two folders have a batch of this name.
                name = f"{name}-{derive(str(path.parent)):08x}"
            places[name, episode.seed] = path
        return places


def _episode_files(folders: Sequence[Path]) -> list[Path]:
    """Every episode file once, with the batches taking turns."""
    batches: dict[Path, list[Path]] = {}
    for folder in folders:
        root = folder / "episodes" if (folder / "episodes").is_dir() else folder
        files = sorted([*root.glob("[!.]*.json.gz"), *root.glob("*/[!.]*.json.gz")])
        if not files:
            raise InputError(
                f"{folder} holds no episodes. "
                "Name a file of conversations, or a folder that evolve or eval made."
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
        # The mined bank will carry no sensors, so their facts are left out.
        episode = downsampled(sensed_anew(load(path, Episode), ()))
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

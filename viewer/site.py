"""Every document that the page can ask for, by name. The server and the export share them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic_core import to_json

from ..envs.shapes import Picture
from ..traces.errors import InputError
from .comparison import compared
from .curve import NARROW, WIDE, learning_curve
from .folder import Address, Folder
from .history import History
from .scores import scores
from .selection import default_episodes
from .skills import bank_page
from .story import story
from .summary import Summary, summarise
from .trends import Trend, trends
from .uses import count_uses
from .vector import svg
from .writing import writing

_FILE_SIZE = (960, 520)
_MOST_EPISODES = 2


@dataclass(frozen=True, slots=True)
class Overview:
    """`curves` has the learning curve for a wide screen and for a narrow one."""

    summary: Summary
    curves: list[Picture]
    trends: list[Trend]


@dataclass(frozen=True, slots=True)
class Site:
    """`named` has the episodes that the user asked for."""

    folders: list[Folder]
    named: list[Address] = field(default_factory=list)

    @classmethod
    def of(cls, run: Path, beside: Path | None = None, episodes: Sequence[str] = ()) -> Self:
        """The second of two `episodes` is in the folder `beside`, if there is one."""
        folders, named = [Folder(path) for path in (run, beside) if path], []
        if beside and folders[0].name == folders[1].name:
            for folder in folders:
                folder.name = f"{folder.path.resolve().parent.name}/{folder.name}"
        if len(episodes) > _MOST_EPISODES:
            raise InputError("Only two episodes fit side by side. Give --episode once or twice.")
        for place, name in enumerate(episodes):
            run_number = min(place, len(folders) - 1)
            named.append(_address(folders[run_number], run_number, name))
        return cls(folders, named)

    def document(self, name: str) -> bytes:
        """The name is matched against what the folders hold, and is never used as a path."""
        match name.split("/"):
            case ["runs.json"]:
                runs = list(map(_overview, self.folders))
                shown = list(map(str, self.named or default_episodes([r.summary for r in runs])))
                return _json({"runs": runs, "opening": shown, "named": bool(self.named)})
            case ["bank", run, version, "bank.json"] if _is_number(version):
                return _json(bank_page(self._history(run), int(version)))
            case ["skill", run, skill, "story.json"]:
                return _json(story(self._history(run), skill))
            case ["writing", run, round, "writing.json"] if _is_number(round):
                return _json(writing(self._history(run), int(round)))
            case ["scores", run, batch, "scores.json"]:
                return _json(scores(self._history(run), batch))
            case ["comparison.json"] if len(self.folders) > 1:
                return _json(compared(*self.folders))
            case ["uses", run, batch, "uses.json"]:
                return _json(count_uses(self._folder(run), batch))
            case ["episode", run, batch, seed, "replay.json"]:
                from .replays import replay

                address = self._located(run, batch, seed)
                return _json(replay(self._history(run), batch, address.seed))
            case ["episode", *parts, "replay.gif"] if len(parts) in (3, 3 * _MOST_EPISODES):
                starts = range(0, len(parts), 3)
                return self.gif([self._located(*parts[start : start + 3]) for start in starts])
            case ["curve", run, "curve.svg"]:
                return svg(self._curve(run))
            case ["curve", run, "curve.png"]:
                from .raster import png

                return png(self._curve(run))
        raise InputError("There is no such document. Open the page at its root.")

    def featured(self) -> list[Address]:
        summaries = list(map(summarise, self.folders))
        for folder, summary in zip(self.folders, summaries, strict=True):
            if not summary.batches:
                raise InputError(f"{folder.path} has no episode yet. Wait for one to finish.")
        if not (addresses := default_episodes(summaries)):
            raise InputError(
                "The agents share no seed of one game. Name two episodes with --episode."
            )
        return addresses

    def gif(self, addresses: Sequence[Address]) -> bytes:
        from .gif import gif

        episodes = []
        for address in addresses:
            folder = self.folders[address.run]
            titles = {batch.name: batch.title for batch in summarise(folder).batches}
            title = f"{folder.name}: " * (len(self.folders) > 1) + titles[address.batch]
            episodes.append((title, folder.episode(address.batch, address.seed)))
        return gif(episodes)

    def _folder(self, run: str) -> Folder:
        if not _is_number(run) or int(run) >= len(self.folders):
            raise InputError("That folder is not on view. Open the page at its root.")
        return self.folders[int(run)]

    def _history(self, run: str) -> History:
        return History(self._folder(run))

    def _located(self, run: str, batch: str, seed: str) -> Address:
        return _address(self._folder(run), int(run), f"{batch}/{seed}")

    def _curve(self, run: str) -> Picture:
        folder = self._folder(run)
        if (summary := summarise(folder)).command == "evolve" and not summary.rounds:
            raise InputError(f"{folder.path} has finished no round yet. Wait for one.")
        if not summary.validated:
            raise InputError(
                f"{folder.path} has no validation scores, so no learning curve. Export it as .html."
            )
        return learning_curve(summary, _FILE_SIZE, titled=True)


def _overview(folder: Folder) -> Overview:
    summary = summarise(folder)
    curves = [learning_curve(summary, size) for size in (WIDE, NARROW) if summary.validated]
    return Overview(summary, curves, list(trends(summary)))


def _address(folder: Folder, run: int, name: str) -> Address:
    """From `BATCH/SEED`, or from `BATCH` for its first seed."""
    (batch, _, seed), seeds = name.partition("/"), folder.seeds()
    if not seeds:
        raise InputError(f"{folder.path} has no episode yet. Wait for one to finish.")
    if batch not in seeds:
        raise InputError(f"{folder.path} has no batch {batch!r}. Choose from: {', '.join(seeds)}.")
    if seed and seed not in map(str, seeds[batch]):
        raise InputError(
            f"{batch} has no seed {seed!r}. Name one such as {batch}/{seeds[batch][0]}"
        )
    return Address(run, batch, int(seed or seeds[batch][0]))


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) < 10


def _json(document: object) -> bytes:
    return to_json(document, inf_nan_mode="null")

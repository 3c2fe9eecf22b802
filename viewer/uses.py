"""How much each skill was used, counted in the first few episodes of a batch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from ..skillbank.skill import Citation
from ..traces.errors import InputError
from ..traces.records import Episode
from .folder import Folder

COUNTED_EPISODES = 8


@dataclass(frozen=True, slots=True)
class Use:
    """Of the `times` that it was taken up, its contract was `checked` on some, and `held`."""

    plan: tuple[str, ...]
    moves: int
    times: int
    checked: int
    held: int
    first: Citation


@dataclass(frozen=True, slots=True)
class Census:
    batch: str
    episodes: int
    moves: int
    uses: dict[str, Use]


def census(folder: Folder, batch: str) -> Census:
    episodes, uses = list(_readable(folder, batch)), {}
    spells = [(episode, segment) for episode in episodes for segment in episode.segments]
    for episode, first in spells:
        if first.skill not in uses:
            own = [segment for _, segment in spells if segment.skill == first.skill]
            uses[first.skill] = Use(
                episode.plans.get(first.skill, ()),
                moves=sum(segment.stop - segment.start for segment in own),
                times=len(own),
                checked=sum(segment.passed is not None for segment in own),
                held=sum(segment.passed is True for segment in own),
                first=Citation(batch=batch, seed=episode.seed, start=first.start, stop=first.stop),
            )
    return Census(batch, len(episodes), sum(len(episode.steps) for episode in episodes), uses)


def _readable(folder: Folder, batch: str) -> Iterator[Episode]:
    for seed in folder.seeds().get(batch, [])[:COUNTED_EPISODES]:
        with suppress(InputError):  # Its own replay says what is wrong with it.
            if not (episode := folder.episode(batch, seed)).error:
                yield episode

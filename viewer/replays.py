"""An episode with its pictures, as the page plays it."""

from dataclasses import dataclass, replace

from ..envs.pictures import UndrawableError, pictures
from ..envs.registry import short_name
from ..envs.shapes import Picture, Shape
from ..traces.records import Episode, GameSpec, Step


@dataclass(frozen=True, slots=True)
class Reel:
    """Each frame is a list of indices into `shapes`, since most of a board stays as it was."""

    width: float
    height: float
    shapes: list[Shape]
    frames: list[list[int]]


@dataclass(frozen=True, slots=True)
class Replay:
    """Without a reel, `undrawn` says why."""

    episode: Episode
    reel: Reel | None = None
    undrawn: str | None = None


def replay(episode: Episode) -> Replay:
    # The game's options can name this machine's files, and the page shows no tokens.
    steps, game = (
        tuple(map(_without_tokens, episode.steps)),
        GameSpec(short_name(episode.game.name)),
    )
    shown = replace(episode, game=game, steps=steps, turns=())
    if episode.error:
        return Replay(shown)
    try:
        return Replay(shown, _reel(pictures(episode)))
    except UndrawableError as error:
        return Replay(shown, undrawn=str(error))


def _reel(frames: list[Picture]) -> Reel:
    places: dict[Shape, int] = {}
    indices = [[places.setdefault(shape, len(places)) for shape in f.shapes] for f in frames]
    return Reel(frames[0].width, frames[0].height, list(places), indices)


def _without_tokens(step: Step) -> Step:
    calls = tuple(replace(call, tokens=None) for call in step.choice.calls)
    return replace(step, choice=replace(step.choice, calls=calls))

"""An episode with its pictures, as the page plays it."""

from dataclasses import dataclass, replace

from ..envs.pictures import UndrawableError, pictures
from ..envs.registry import short_name
from ..envs.shapes import Picture, Shape
from ..traces.records import Episode, GameSpec, Step


@dataclass(frozen=True, slots=True)
class Animation:
    """Each frame is a list of indices into `shapes`, since most of a board stays as it was."""

    width: float
    height: float
    shapes: list[Shape]
    frames: list[list[int]]


@dataclass(frozen=True, slots=True)
class Replay:
    """Without an animation the page shows the logged text. For a game, `undrawn` says why."""

    episode: Episode
    animation: Animation | None
    undrawn: str | None


def replay(episode: Episode) -> Replay:
    # The game's options can name this machine's files, and the page shows no tokens.
    game = GameSpec(short_name(episode.game.name))
    shown = replace(episode, game=game, steps=tuple(map(_without_tokens, episode.steps)), turns=())
    frames, undrawn = boards(episode)
    return Replay(shown, _animation(frames) if frames else None, undrawn)


def boards(episode: Episode) -> tuple[list[Picture], str | None]:
    """The episode's pictures, or the reason for none. An episode without turns is of no game."""
    try:
        return pictures(episode) if episode.turns and not episode.error else [], None
    except UndrawableError as error:
        return [], str(error)


def _animation(frames: list[Picture]) -> Animation:
    places: dict[Shape, int] = {}
    indices = [[places.setdefault(shape, len(places)) for shape in f.shapes] for f in frames]
    return Animation(frames[0].width, frames[0].height, list(places), indices)


def _without_tokens(step: Step) -> Step:
    calls = tuple(replace(call, tokens=None) for call in step.choice.calls)
    return replace(step, choice=replace(step.choice, calls=calls))

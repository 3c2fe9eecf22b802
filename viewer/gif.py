"""One episode, or two side by side, as an animated GIF."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from textwrap import wrap

from PIL import Image

from ..envs.shapes import CHALK, DIM, NIGHT, WELL, Box, Label, Picture, Shape
from ..traces.errors import InputError
from ..traces.records import Episode, in_words
from .palette import SKILLS
from .raster import image
from .replays import boards

MOST_FRAMES = 400

_HEADER, _FOOTER, _MARGIN = 54, 46, 14
_MILLISECONDS, _FASTEST, _SLOWEST, _LAST = 20_000, 100, 600, 3_000
_COLUMNS, _LINES, _LETTER, _LINE = 64, 26, 8, 16


def gif(episodes: Sequence[tuple[str, Episode]]) -> bytes:
    """Each episode comes with its title. A long one skips moves evenly."""
    skills = dict.fromkeys(s.skill for _, episode in episodes for s in episode.segments)
    colours = {skill: SKILLS[index % len(SKILLS)] for index, skill in enumerate(skills)}
    screens = [_Screen(title, episode, colours) for title, episode in episodes]
    last = max(len(episode.steps) for _, episode in episodes)
    points = [*range(0, last, math.ceil((last + 1) / (MOST_FRAMES - 1))), last]

    def frame(point: int) -> Image.Image:
        return _side_by_side([screen.at(point) for screen in screens])

    # With one palette, what stands still is the same in every frame, and is stored once.
    samples = _side_by_side([frame(m) for m in {*points[:: len(points) // 6 + 1], last}])
    palette = samples.quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (frame(m).quantize(palette=palette, dither=Image.Dither.NONE) for m in points)
    pace = min(max(_MILLISECONDS // len(points), _FASTEST), _SLOWEST)
    file = io.BytesIO()
    first.save(file, "GIF", append_images=rest, duration=[pace] * len(rest) + [_LAST], loop=0)
    return file.getvalue()


class _Screen:
    """An episode's board, under its title and score and over its timeline."""

    def __init__(self, title: str, episode: Episode, colours: Mapping[str, str]) -> None:
        if episode.error:
            raise InputError(f"Seed {episode.seed} of {title} failed. Name another episode.")
        self._title, self._episode, self._colours = title, episode, colours
        self._scores = [*accumulate((step.reward for step in episode.steps), initial=0.0)]
        self._scores[-1] = episode.score or 0
        ending = f"{episode.final_text}\n{in_words(episode.final_facts)}".strip()
        texts = [*(str(step.view) for step in episode.steps), ending]
        self._boards = boards(episode)[0] or list(map(_text_board, texts))

    def at(self, point: int) -> Image.Image:
        point = min(point, len(self._episode.steps))
        board = self._boards[point]
        height = _HEADER + board.height + _FOOTER
        captions = tuple(self._captions(point, board.width, height))
        screen = image(Picture(board.width, height, captions))
        screen.paste(image(board), (0, _HEADER))
        return screen

    def _captions(self, point: int, width: float, height: float) -> Iterator[Shape]:
        episode, right, room = self._episode, width - _MARGIN, width - 2 * _MARGIN
        moves = len(episode.steps)
        when = f"Move {point + 1}" if point < moves else f"Ended after {moves} moves"
        yield Box(0, 0, width, height, NIGHT)
        yield Label(_MARGIN, 20, _cut(self._title, room / 8), 16, CHALK, "start", bold=True)
        yield Label(_MARGIN, 43, when, 13, DIM, "start")
        total = "Score" if point == moves else "Reward"
        yield Label(right, 43, f"{total} {self._scores[point]:,g}", 14, CHALK, "end", bold=True)
        yield Box(_MARGIN, height - 42, room, 8, WELL)
        pitch, active = room / max(moves, 1), None
        for segment in episode.segments:
            if segment.start <= point:
                active = segment.skill if point < segment.stop else None
                length = (min(segment.stop, point + 1) - segment.start) * pitch + 0.5
                colour = self._colours[segment.skill]
                yield Box(_MARGIN + segment.start * pitch, height - 42, length, 8, colour)
        note, colour = "", DIM
        if point < moves:
            note, colour = active or "no skill", self._colours[active] if active else DIM
        elif any(step.choice.calls for step in episode.steps):  # The score may be the guard's.
            share = sum(step.choice.by == "model" for step in episode.steps) / moves
            note = f"The model made {share:.0%} of moves"
        yield Label(_MARGIN, height - 18, _cut(note, room / 7), 13, colour, "start")


def _text_board(text: str) -> Picture:
    """Letter by letter, because Pillow's font is proportional and a board in text is a grid."""
    rows = [row for line in text.splitlines() for row in wrap(line, _COLUMNS) or [""]][:_LINES]
    width, height = _COLUMNS * _LETTER + 2 * _MARGIN, (_LINES + 1) * _LINE
    letters = (
        Label(_MARGIN + (column + 0.5) * _LETTER, (row + 1) * _LINE, letter, 13, CHALK)
        for row, line in enumerate(rows)
        for column, letter in enumerate(line)
        if letter != " "
    )
    return Picture(width, height + 10, (Box(0, 0, width, height + 10, NIGHT), *letters))


def _side_by_side(images: Sequence[Image.Image]) -> Image.Image:
    lefts = [*accumulate((each.width for each in images), initial=0)]
    whole = Image.new("RGB", (lefts[-1], max(each.height for each in images)), NIGHT)
    for each, left in zip(images, lefts, strict=False):
        whole.paste(each, (left, 0))
    return whole


def _cut(text: str, letters: float) -> str:
    return text if len(text) <= letters else f"{text[: int(letters) - 3]}..."

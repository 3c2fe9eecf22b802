"""The learning curve. Validation and tests are on different seeds, so each has its own panel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import shorten, wrap

from ..envs.shapes import Box, Disc, Label, Line, Picture, Polygon, Shape
from ..runtime.reports import RoundReport
from ..traces.records import in_words
from ..traces.statistics import Estimate
from ..traces.text import interval, number, percent
from .axes import Axes
from .summary import Summary

WIDE, NARROW = (1040, 380), (360, 340)

_CONTROLS = {"random": "muted", "greedy": "warm"}
_LEARNERS = {"follower": "good", "agent after": "accent"}
_PAPERS_AGENT = "COS-PLAY"


@dataclass(frozen=True, slots=True)
class _Mark:
    """A score on test seeds, drawn as a dashed line across the curve."""

    name: str
    mean: float
    ci95: tuple[float | None, float | None]
    colour: str
    source: str


def learning_curve(summary: Summary, size: tuple[int, int], *, titled: bool = False) -> Picture:
    """`titled` adds the heading and the conditions, for a chart that will travel alone."""
    (width, height), rounds, marks = size, summary.validated, _marks(summary)
    heading = list(_heading(summary)) if titled else []
    top, wide = 34 + (heading[-1].y + 19 if heading else 0), width > NARROW[0]
    panel = (120 + 12 * len(marks) if wide else 96 + 8 * len(marks)) if marks else 12
    means = [*(score.mean for _, score in rounds), *(mark.mean for mark in marks)]
    bounds = [bound for _, score in rounds for bound in (score.low, score.high)]
    bounds += [bound for mark in marks for bound in mark.ci95]
    values = [0, *means, *(bound for bound in bounds if bound is not None)]
    if min(0, *means) == 0:  # A wide interval on a few scores would leave half the chart empty.
        values = [max(value, 0) for value in values]
    edges = 46 + 18 * titled, top, width - panel, height - 44
    last = max(summary.rounds[-1].round, summary.games[0].rounds or 0)
    axes = Axes.around(edges, range(last + 1), values)
    shapes: list[Shape] = [Box(0, 0, width, height, "card"), *axes.shapes()]
    shapes += [*_validation(axes, rounds), *_tests(axes, marks, wide)]
    shapes += [
        Label(axes.left, top - 20, "Validation seeds", 12, "accent", "start", bold=True),
        Label((axes.left + axes.right) / 2, height - 10, "Round", 11, "muted"),
    ]
    return Picture(width, height, (*shapes, *heading))


def _marks(summary: Summary) -> list[_Mark]:
    rows = summary.tests.rows if summary.tests else []
    # A learner that was tested before more rounds were added had another bank.
    colours = _CONTROLS | _LEARNERS if summary.finished else _CONTROLS
    marks = [
        _Mark(r.agent, r.mean, r.ci95, colours[r.agent], f"n={r.episodes}")
        for r in rows
        if r.agent in colours
    ]
    quoted = [q for row in rows[-1:] for q in row.quoted if q.agent == _PAPERS_AGENT]
    marks += [_Mark("the paper", q.mean, q.ci95, "paper", "quoted") for q in quoted]
    return sorted(marks, key=lambda mark: -mark.mean)


def _validation(axes: Axes, rounds: Sequence[tuple[RoundReport, Estimate]]) -> Iterator[Shape]:
    highs, lows = [], []
    for report, score in rounds:
        highs.append(axes.at(report.round, score.mean if score.high is None else score.high))
        lows.append(axes.at(report.round, score.mean if score.low is None else score.low))
    if len(rounds) > 1:
        yield Polygon((*highs, *reversed(lows)), "band")
        yield Line(tuple(axes.at(r.round, score.mean) for r, score in rounds), "accent", 2.5)
    else:
        yield Line((*highs, *lows), "band", 12)
    for report, score in rounds:
        x, y = axes.at(report.round, score.mean)
        tip = _tip(f"Round {report.round}", score.mean, score.low, score.high, f"n={score.n}")
        if report.kept:
            yield Disc(x, y, 5, "accent", "card", 2, tip)
        else:
            yield Disc(x, y, 4.5, "card", "bad", 2, f"{tip}, rolled back")
            yield Label(x, y + (16 if y < axes.bottom - 24 else -16), "rolled back", 10, "bad")


def _tests(axes: Axes, marks: Sequence[_Mark], wide: bool) -> Iterator[Shape]:
    if marks:
        yield Label(axes.right + 10, axes.top - 20, "Test seeds", 12, "ink", "start", bold=True)
    pitch = 12 if wide else 8
    left = axes.right + 14 + pitch * len(marks)
    heights = _spread([axes.y(mark.mean) for mark in marks], 30, axes.top + 6, axes.bottom)
    for place, (mark, height) in enumerate(zip(marks, heights, strict=True)):
        x, y, (low, high) = axes.right + 14 + pitch * place, axes.y(mark.mean), mark.ci95
        yield Line(((axes.left, y), (x, y)), mark.colour, 1.2, dash=4)
        if low is not None and high is not None:
            yield Line(((x, axes.y(low)), (x, axes.y(high))), mark.colour, 2)
        tip = _tip(mark.name, mark.mean, low, high, mark.source)
        yield Disc(x, y, 3.5, mark.colour, tip=tip)
        yield Label(left, height - 7, mark.name, 12, mark.colour, "start", bold=True)
        detail = number(mark.mean, *mark.ci95) + (f", {mark.source}" if wide else "")
        yield Label(left, height + 7, detail, 11, "muted", "start")


def _spread(wanted: Sequence[float], gap: float, top: float, bottom: float) -> list[float]:
    """Heights near the wanted ones, which go down the page, such that no labels overlap."""
    heights: list[float] = []
    for height in wanted:
        heights.append(max(height, heights[-1] + gap if heights else top))
    last = len(heights) - 1
    return [min(height, bottom - gap * (last - place)) for place, height in enumerate(heights)]


def _heading(summary: Summary) -> Iterator[Label]:
    """The title, the headline score, and all that a reader needs to know beside that."""
    settings, rows = summary.games[0], summary.tests.rows if summary.tests else []
    player = "No model" if settings.model == "none" else f"{settings.model}, guard {settings.guard}"
    if settings.writer not in (None, "none"):
        player += " plays" * (settings.model == "none") + f". Writer: {settings.writer}"
    notes = f"{player}. Facts: {settings.facts}."
    notes += f" Options: {in_words(settings.options)}." * bool(settings.options)
    notes += f" Arm: {', '.join(settings.arm)}." * bool(settings.arm)
    notes += f" Means with 95% intervals, n={summary.validated[-1][1].n} a round."
    notes += " Scores are in-sample." * any(row.in_sample for row in rows)
    yield Label(20, 24, shorten(f"{settings.game}: score by round", 90), 17, "ink", "start", True)
    lines = [(line, 13, "ink") for line in wrap(_headline(summary), 135)]
    lines += [(line, 12, "muted") for line in wrap(notes, 145, max_lines=6)]
    for row, (line, size, colour) in enumerate(lines):
        yield Label(20, 47 + 19 * row, line, size, colour, "start")


def _headline(summary: Summary) -> str:
    for result in summary.headlines:
        words = (
            _tip(f"Test, {result.agent}", result.mean, *result.ci95, f"n={result.episodes}") + "."
        )
        words += f" {result.failed} more failed." * bool(result.failed)
        share = f" The model made {percent(result.model_share)} of moves."
        return words + share * bool(result.model)
    report, score = ([each for each in summary.validated if each[0].kept] or summary.validated)[-1]
    latest = _tip(f"round {report.round}", score.mean, score.low, score.high, f"n={score.n}")
    return f"Not tested yet. Validation, {latest}."


def _tip(name: str, mean: float, low: float | None, high: float | None, source: str) -> str:
    return f"{name}: {number(mean, low, high)} ({interval(low, high)}, {source})"

"""The small charts by round: the size of the bank, and what training did for each adapter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..envs.shapes import Box, Disc, Label, Line, Picture
from ..traces.text import number
from ..training.plan import AdapterReport
from .axes import Axes
from .summary import Summary

_WIDTH, _HEIGHT = 320, 170
_EDGES = 44, 12, _WIDTH - 4, _HEIGHT - 40
_MEASURES = {"grpo": ("reward", "groups"), "sft": ("log-probability", "lessons")}


@dataclass(frozen=True, slots=True)
class Trend:
    """Where there is nothing to draw, the page shows the words `instead` of a picture."""

    title: str
    note: str
    picture: Picture | None
    instead: str = "Nothing held out to measure"


def trends(summary: Summary) -> Iterator[Trend]:
    rounds = range(summary.rounds[-1].round + 1 if summary.rounds else 0)
    if summary.sizes:
        yield Trend("Bank size", "Skills after each round", _sizes(rounds, summary.sizes))
    adapters: dict[tuple[str, str], dict[int, AdapterReport]] = {}
    for report in summary.rounds:
        for adapter in report.training:
            adapters.setdefault((adapter.role, adapter.method), {})[report.round] = adapter
    untrained: list[str] = []
    for (role, method), reports in adapters.items():
        measure, unit = _MEASURES[method]
        used, seen = sum(r.used for r in reports.values()), sum(r.seen for r in reports.values())
        picture = _training(rounds[1:], reports)
        if not picture and not used:
            untrained.append(f"{role}, {method.upper()}: 0 of {seen} {unit} used")
            continue
        note = f"Held-out {measure}. " * bool(picture) + f"Trained on {used} of {seen} {unit}."
        yield Trend(f"{role} adapter, {method.upper()}", note, picture)
    if untrained:
        yield Trend(
            "Not trained", "These adapters had nothing to learn from.", None, "\n".join(untrained)
        )


def _sizes(rounds: range, sizes: Mapping[int, int]) -> Picture:
    axes = Axes.around(_EDGES, rounds, [0, *sizes.values()], finest=1)
    half = min(12, 0.35 * (axes.right - axes.left) / len(rounds))
    shapes = [*axes.shapes(), Label(_WIDTH / 2 + 20, _HEIGHT - 8, "Round", 11, "muted")]
    for round, size in sizes.items():
        x, y = axes.at(round, size)
        shapes.append(Box(x - half, y, 2 * half, axes.bottom - y, "accent", min(3, half)))
    return Picture(_WIDTH, _HEIGHT, tuple(shapes))


def _training(rounds: range, reports: Mapping[int, AdapterReport]) -> Picture | None:
    """Each round has groups of its own, so only its before and after can be compared."""
    values = [v for r in reports.values() for v in (r.before, r.after) if v is not None]
    if not values:
        return None
    axes, y = Axes.around(_EDGES, rounds, values), _HEIGHT - 8
    shapes = [*axes.shapes(), Disc(200, y, 3.5, "card", "muted", 1.5), Disc(268, y, 4, "accent")]
    captions = {"Round": axes.left, "before": 209, "after": 277}
    shapes += [Label(x, y, text, 11, "muted", "start") for text, x in captions.items()]
    for round, report in reports.items():
        before, after = report.before, report.after
        if before is not None and after is not None:
            ends = axes.at(round, before), axes.at(round, after)
            shapes.append(Line(ends, "accent" if after >= before else "bad", 2))
        if before is not None:
            tip = f"Before round {round}: {number(before)}"
            shapes.append(Disc(*axes.at(round, before), 4, "card", "muted", 1.5, tip))
        if after is not None:
            tip = f"After round {round}: {number(after)}"
            shapes.append(Disc(*axes.at(round, after), 4.5, "accent", tip=tip))
    return Picture(_WIDTH, _HEIGHT, tuple(shapes))

"""Results as CSV and as Markdown. A name stays text in both, whatever it holds."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, fields
from typing import TypeAlias

from ..runtime.results import Difference, Result, Versions
from ..traces.folder import RunFolder
from ..traces.records import in_words, spelled
from ..traces.storage import FORMAT, write_whole
from ..traces.text import number, printable

Row: TypeAlias = dict[str, str | float | None]

COLUMNS = (
    *("game", "agent", "part", "mean", "low", "high", "n", "failed", "invalid_replies", "tokens"),
    *("seconds", "model_share", "model", "guard", "style", "facts", "options", "opponent", "arm"),
    *("in_sample", "source", *(f"version_of_{field.name}" for field in fields(Versions)), "format"),
    *("low_with_failed", "high_with_failed", "clipped_prompts"),
)
_IN_MARKDOWN = COLUMNS[: COLUMNS.index("style")]


def write_sheets(
    folder: RunFolder, results: Sequence[Result], gaps: Mapping[str, Difference] | None = None
) -> None:
    rows = list(_rows(results))
    for name, gap in (gaps or {}).items():
        names: Row = {"game": results[-1].game, "agent": name, "source": "difference"}
        rows.append(names | _figures(gap.difference, *gap.ci95) | {"n": gap.pairs})
    # With a BOM, a spreadsheet reads it as UTF-8.
    write_whole(folder.results.with_suffix(".csv"), _csv(rows).encode("utf-8-sig"))
    write_whole(folder.results.with_suffix(".md"), _markdown(rows, results).encode())


def _csv(rows: Sequence[Row]) -> str:
    sheet = csv.DictWriter(text := io.StringIO(), COLUMNS)
    sheet.writeheader()
    sheet.writerows(
        {key: _inert(cell) for key, cell in row.items()} | {"format": FORMAT} for row in rows
    )
    return text.getvalue()


def _markdown(rows: Sequence[Row], results: Sequence[Result]) -> str:
    cells = [[_escaped(_written(row, column)) for column in _IN_MARKDOWN] for row in rows]
    lines = [_IN_MARKDOWN, ["---"] * len(_IN_MARKDOWN), *cells]
    last = {result.game: result for result in results}.values()
    notes = [f"- {_escaped(' '.join([f'{r.game}.', *r.conditions]))}" for r in last]
    notes += [f"- {_escaped(f'{r.game}, {note}')}" for r in results for note in r.caveats]
    return "\n".join([*(f"| {' | '.join(line)} |" for line in lines), "", *notes, ""])


def _rows(results: Sequence[Result]) -> Iterator[Row]:
    for result, following in zip(results, [*results[1:], None], strict=True):
        names: Row = {"game": result.game, "agent": result.agent}
        setting: Row = {
            "model": result.model,
            "guard": {True: "on", False: "off", None: None}[result.guard],
            "style": result.style,
            "facts": result.facts,
            "options": in_words(result.options),
            "opponent": result.opponent,
            "in_sample": spelled(result.in_sample),
            "arm": ", ".join(result.arm),
            "source": "measured",
        }
        versions = {f"version_of_{name}": value for name, value in asdict(result.versions).items()}
        low, high = result.mean_with_failed or (None, None)
        yield {
            **names | setting | versions,
            **_figures(result.mean, *result.ci95),
            "n": result.episodes,
            "failed": result.failed,
            "invalid_replies": result.invalid_replies,
            "tokens": result.tokens,
            "seconds": result.seconds,
            "model_share": result.model_share,
            "low_with_failed": low,
            "high_with_failed": high,
            "clipped_prompts": result.clipped_prompts,
        }
        for fact, split in result.breakdown.items():
            for value, score in split.items():
                yield names | setting | {"part": f"{fact} {value}"} | asdict(score)
        if following is None or following.game != result.game:
            for row in result.quoted:
                names |= {"agent": f"{row.agent} (the paper's)", "source": "quoted"}
                yield names | _figures(row.mean, *row.ci95)


def _figures(mean: float, low: float | None, high: float | None) -> Row:
    return {"mean": mean, "low": low, "high": high}


def _inert(cell: str | float | None) -> str | float | None:
    """A spreadsheet would run text that starts like a formula, and a terminal an escape code."""
    if not isinstance(cell, str):
        return cell
    return printable(f"'{cell}" if re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell)


def _written(row: Row, column: str) -> str:
    cell, low, high = row.get(column), row.get("low"), row.get("high")
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    if column in ("mean", "low", "high") and isinstance(low, float) and isinstance(high, float):
        return number(cell, low, high)
    return number(cell)


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~!#$]", r"\\\g<0>", printable(" ".join(text.split())))

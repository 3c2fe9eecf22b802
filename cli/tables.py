"""Results for the terminal. Every string goes in as `Text`, so none can be read as markup."""

import re
from collections.abc import Iterable, Sequence
from functools import singledispatch

from rich import box
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from ..envs.catalogue import Catalogue
from ..evals import Evaluation, Evolution, Result
from ..graphs.reports import RoundReport
from ..skillbank import Bank, Skill
from ..traces import Estimate


def printable(text: str) -> str:
    """Without the control characters through which text could drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


@singledispatch
def render(record: object) -> RenderableType:
    raise NotImplementedError(type(record))


@render.register
def _evolution(evolution: Evolution) -> RenderableType:
    differences = [
        (
            f"{gap.second} \N{MINUS SIGN} {gap.first}",
            _number(gap.difference, "+"),
            _range(*gap.ci95),
            gap.pairs,
        )
        for gap in evolution.differences
    ]
    return Group(
        render(evolution.bank),
        *_adapters(evolution.rounds),
        *_results(evolution.results),
        _table("Paired by seed", ["", "difference", "95% interval", "n"], differences),
        _text(f"Saved in {evolution.run}"),
    )


@render.register
def _evaluation(evaluation: Evaluation) -> RenderableType:
    tables = [part for r in evaluation.results for part in _results([*r.baselines, r])]
    return Group(*tables, _text(f"Saved in {evaluation.run}"))


@render.register
def _bank(bank: Bank) -> RenderableType:
    if not bank.skills:
        return _text("The bank is empty: no change has passed the gate yet.\n")
    title = _text(f"Bank version {bank.version}, highest priority first", "bold")
    return Group(title, *map(_card, bank.skills), "")


@render.register
def _catalogue(catalogue: Catalogue) -> RenderableType:
    rows = [(game.name, game.seats or "", game.problem or "ready") for game in catalogue.games]
    table = _table("Games", ["game", "seats", "status"], rows)
    table.columns[-1].justify = "left"
    return table


def round_lines(report: RoundReport) -> Text:
    lines = [f"Round {report.round}: validation {_estimate(report.validation)}"]
    if not report.kept:
        lines[0] += ", worse than before, so rolled back"
    lines += [f"  {t.verdict}, {_estimate(t.gain, '+')}: {t.change}" for t in report.trials]
    lines += [
        f"  {a.role} adapter: held-out reward {_reward(a.before)} to {_reward(a.after)}"
        for a in report.training
        if a.after is not None
    ]
    return _text("\n".join(lines))


def _card(skill: Skill) -> Panel:
    evidence = skill.evidence
    rows = [("requires", _listed(skill.requires) or "nothing")]
    for step in skill.plan:
        times = f" (for {step.repeat} moves)" if step.repeat > 1 else ""
        rows.append(("plan", (_listed(step.move) or step.say) + times))
    rows += [("ensures", _listed(skill.ensures)), ("abort", _listed(skill.abort))]
    if evidence.pass_rate is not None:
        rows.append(
            ("pass rate", f"{evidence.pass_rate:.0%} of {evidence.verified_on} held-out segments")
        )
    if evidence.gain:
        rows.append(("last gain", f"{_estimate(evidence.gain, '+')} at the gate"))
    grid = Table.grid(padding=(0, 2))
    for label, value in rows:
        if value:
            grid.add_row(_text(label, "dim"), _text(value))
    title = _text(f"{skill.name} v{skill.version}", "bold")
    return Panel(Group(_text(skill.summary), grid), title=title, title_align="left", expand=False)


def _adapters(rounds: Sequence[RoundReport]) -> list[RenderableType]:
    rows = [
        (
            adapter.role,
            f"{report.round}{'' if report.kept else ' (rolled back)'}",
            adapter.seen,
            adapter.used,
            ", ".join(f"{count} {reason}" for reason, count in sorted(adapter.skipped.items())),
            _reward(adapter.before),
            _reward(adapter.after),
        )
        for report in rounds
        for adapter in report.training
    ]
    title = "GRPO groups, and expected reward on the held-out ones"
    columns = ["adapter", "round", "seen", "used", "skipped", "before", "after"]
    return [_table(title, columns, sorted(rows, key=lambda row: row[0]))] if rows else []


def _results(results: Sequence[Result]) -> list[RenderableType]:
    last = results[-1]
    rows = [
        (
            result.agent,
            _number(result.mean),
            _range(*result.ci95),
            result.episodes,
            result.failed,
            {True: "on", False: "off", None: ""}[result.guard],
            f"{result.model_share:.0%}" if result.model else "",
            result.invalid_replies if result.model else "",
        )
        for result in results
    ]
    columns = [
        "agent",
        "mean",
        "95% interval",
        "n",
        "failed",
        "guard",
        "model's moves",
        "unreadable",
    ]
    notes = [f"Facts: {last.facts}" + (", beyond the paper's." if last.facts == "full" else ".")]
    if last.model:
        notes.append(f"Model: {last.model}, {last.style} prompts.")
    if last.opponent:
        notes.append(f"Other seats: {last.opponent}.")
    if last.in_sample:
        notes.append("This game has few starts, so scores are in-sample.")
    parts: list[RenderableType] = [_table(f"{last.game} on test seeds", columns, rows)]
    parts.append(_text(" ".join(notes) + "\n", "dim"))
    for fact, split in last.breakdown.items():
        by_value = [
            (value, _number(e.mean), _range(e.low, e.high), e.n) for value, e in split.items()
        ]
        parts.append(_table(f"{last.agent} by {fact}", [fact, *columns[1:4]], by_value))
    return parts


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    table = Table(
        title=_text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for index, column in enumerate(columns):
        table.add_column(_text(column), justify="right" if index else "left", overflow="fold")
    for row in rows:
        table.add_row(*(_text(str(cell)) for cell in row))
    return table


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _listed(conditions: Iterable[object]) -> str:
    return ", ".join(map(str, conditions))


def _estimate(value: Estimate, sign: str = "") -> str:
    return f"{_number(value.mean, sign)} ({_range(value.low, value.high)}, n={value.n})"


def _range(low: float | None, high: float | None) -> str:
    return "no interval" if low is None or high is None else f"{_number(low)} to {_number(high)}"


def _number(value: float, sign: str = "") -> str:
    return f"{value:{sign}.{1 if abs(value) >= 10 else 2}f}"


def _reward(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2f}"

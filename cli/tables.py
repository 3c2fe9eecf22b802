"""Results for the terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from ..envs.catalogue import Catalogue
from ..evals import Ablation, Comparison, Evaluation, Evolution, Result, Trained
from ..evals.checking import Checkup
from ..llm.api.probes import Finding
from ..runtime.reports import RoundReport
from ..runtime.results import Difference
from ..traces.text import interval, number
from ..training.plan import AdapterReport
from .cards import bank_cards
from .display import render, table, text, with_interval
from .spending import rounded, usage_table

_METHODS = {"sft": ("lessons", "log-probability"), "grpo": ("groups", "reward")}


@render.register
def _evolution(evolution: Evolution) -> RenderableType:
    gaps = {f"{gap.second} \N{MINUS SIGN} {gap.first}": gap for gap in evolution.differences}
    return Group(
        bank_cards(evolution.bank),
        *_adapters(
            {f"{r.round}{'' if r.kept else ' (rolled back)'}": r.training for r in evolution.rounds}
        ),
        *usage_table(evolution.usage),
        *_results(evolution.results),
        _differences("Paired by seed", gaps),
        *([text(evolution.stopped_early, "yellow")] if evolution.stopped_early else []),
        text(f"Saved in {evolution.run}"),
    )


@render.register
def _evaluation(evaluation: Evaluation) -> RenderableType:
    tables = [part for r in evaluation.results for part in _results([*r.baselines, r])]
    skipped = [text(f"Skipped {game}. {why}") for game, why in evaluation.skipped.items()]
    return Group(
        *usage_table(evaluation.usage), *tables, *skipped, text(f"Saved in {evaluation.run}")
    )


@render.register
def _ablation(ablation: Ablation) -> RenderableType:
    title = "What each part added, by removing it at test time and pairing by seed"
    tables = [*_results(ablation.results, split=False), _differences(title, ablation.added)]
    return Group(*usage_table(ablation.usage), *tables, text(f"Saved in {ablation.run}"))


@render.register
def _comparison(comparison: Comparison) -> RenderableType:
    rows, notes = [], []
    for gap in comparison.results:
        size = f"{gap.n[0]} seeds" if gap.across == "seeds" else f"{gap.n[0]} and {gap.n[1]} runs"
        means = (number(mean, *gap.ci95) for mean in (gap.first_mean, gap.second_mean))
        figures = *means, number(gap.difference, *gap.ci95, "+")
        rows.append((gap.game, *figures, interval(*gap.ci95), size, gap.unpaired))
        notes.append(
            f"In {gap.game} they differ in {'; '.join(gap.differs) or 'nothing recorded'}."
        )
        if any(gap.failed):
            notes.append(
                f"The first has {gap.failed[0]} failed episodes and the second {gap.failed[1]}. "
                "The interval is widened for what those might have scored."
            )
    if comparison.left_out:
        notes.append(f"Not in every folder, so left out: {', '.join(comparison.left_out)}.")
    columns = ["game", "first", "second", "difference", "95% interval", "across", "unpaired"]
    return Group(table("Second minus first", columns, rows), text("\n".join(notes), "dim"))


@render.register
def _trained(trained: Trained) -> RenderableType:
    if not trained.rounds:
        return text(f"No round of {trained.run} is waiting to be trained.")
    reports = {str(round): reports for round, reports in trained.rounds.items()}
    return Group(*_adapters(reports), text(f"Saved in {trained.run}"))


@render.register
def _catalogue(catalogue: Catalogue) -> RenderableType:
    rows = [(game.name, game.seats or "", game.problem or "ready") for game in catalogue.games]
    games = table("Games", ["game", "seats", "status"], rows)
    games.columns[-1].justify = "left"
    return games


def round_lines(report: RoundReport) -> Text:
    lines = [f"Round {report.round}: validation {with_interval(report.validation)}"]
    if report.failed:
        lines[0] += f", and {report.failed} failed"
    if not report.kept:
        lines[0] += ", worse than before, so rolled back"
    lines += [f"  {t.verdict}, {with_interval(t.gain, '+')}: {t.change}" for t in report.trials]
    lines += [
        f"  {a.role} adapter: held-out {_METHODS[a.method][1]} "
        f"{_reward(a.before)} to {_reward(a.after)}"
        for a in report.training
        if a.after is not None
    ]
    return text("\n".join(lines))


def _adapters(rounds: Mapping[str, Sequence[AdapterReport]]) -> Iterator[RenderableType]:
    for method, (unit, measure) in _METHODS.items():
        rows = [
            (
                adapter.role,
                round,
                adapter.seen,
                adapter.used,
                ", ".join(f"{count} {why}" for why, count in sorted(adapter.skipped.items())),
                _reward(adapter.before),
                _reward(adapter.after),
            )
            for round, reports in rounds.items()
            for adapter in reports
            if adapter.method == method
        ]
        columns = ["adapter", "round", "seen", "used", "skipped", "before", "after"]
        if rows:
            title = f"{method.upper()} {unit}, and {measure} on the held-out ones"
            yield table(title, columns, sorted(rows, key=lambda row: row[0]))


def _differences(title: str, gaps: Mapping[str, Difference]) -> RenderableType:
    rows = [
        (n, number(g.difference, *g.ci95, "+"), interval(*g.ci95), g.pairs) for n, g in gaps.items()
    ]
    return table(title, ["", "difference", "95% interval", "n"], rows)


def _results(results: Sequence[Result], *, split: bool = True) -> list[RenderableType]:
    last = results[-1]
    rows = [
        (
            result.agent,
            number(result.mean, *result.ci95),
            interval(*result.ci95),
            result.episodes,
            result.failed,
            {True: "on", False: "off", None: ""}[result.guard],
            f"{result.model_share:.0%}" if result.model else "",
            result.invalid_replies if result.model else "",
            rounded(result.tokens) if result.model else "",
            f"{result.seconds:.0f}",
        )
        for result in results
    ]
    quoted = [
        (f"{q.agent}, quoted", number(q.mean, *q.ci95), interval(*q.ci95)) for q in last.quoted
    ]
    columns = [
        "agent",
        "mean",
        "95% interval",
        "n",
        "failed",
        "guard",
        "by model",
        "unreadable",
        "tokens",
        "seconds",
    ]
    notes = next((r for r in reversed(results) if r.model), last).conditions
    parts: list[RenderableType] = [table(f"{last.game} on test seeds", columns, [*rows, *quoted])]
    parts += [text(caveat, "yellow") for result in results for caveat in result.caveats]
    parts.append(text(" ".join(notes) + "\n", "dim"))
    for fact, scores in last.breakdown.items() if split else ():
        by_value = [
            (value, number(e.mean, e.low, e.high), interval(e.low, e.high), e.n)
            for value, e in scores.items()
        ]
        parts.append(table(f"{last.agent} by {fact}", [fact, *columns[1:4]], by_value))
    return parts


def _reward(value: float | None) -> str:
    return "n/a" if value is None else number(value)


@render.register
def _checkup(checkup: Checkup) -> RenderableType:
    parts = [_findings(f"{m.model}, for {', '.join(m.roles)}", m.findings) for m in checkup.models]
    return Group(*parts, *([_findings("Training", checkup.training)] if checkup.training else []))


def _findings(title: str, findings: Sequence[Finding]) -> RenderableType:
    marks = {True: "ok", False: "PROBLEM", None: ""}
    grid = table(title, ["", "", ""], [(f.subject, marks[f.ok], f.says) for f in findings])
    grid.show_header, grid.columns[-1].justify = False, "left"
    return grid

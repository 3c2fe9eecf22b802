"""Results for the terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from ..envs.catalogue import Catalogue
from ..evals import Ablation, Checkup, Comparison, Evaluation, Evolution, Result, Trained
from ..graphs import RoundReport
from ..runtime.results import Difference
from ..traces.text import interval, number, percent
from ..training.plan import AdapterReport
from .cards import bank_cards, gain_of
from .display import render, table, text, with_interval
from .spending import rounded, usage_table

_METHODS = {"sft": ("lessons", "log-probability"), "grpo": ("groups", "reward")}


@render.register
def _evolution(evolution: Evolution) -> RenderableType:
    gaps = {f"{gap.second} \N{MINUS SIGN} {gap.first}": gap for gap in evolution.differences}
    rounds = {
        f"{r.round}{'' if r.kept else ' (rolled back)'}": r.training for r in evolution.rounds
    }
    return Group(
        bank_cards(evolution.bank, code_lines=10),
        *_adapters(rounds),
        usage_table(evolution.usage),
        *_results(evolution.results),
        _differences("Paired by seed", gaps),
        *([text(evolution.stopped_early, "yellow")] if evolution.stopped_early else []),
        text(f"Saved in {evolution.run}"),
    )


@render.register
def _evaluation(evaluation: Evaluation) -> RenderableType:
    tables = [part for r in evaluation.results for part in _results([*r.baselines, r])]
    notes = [f"Skipped {game}. {why}" for game, why in evaluation.skipped.items()]
    notes.append(f"Saved in {evaluation.run}")
    return Group(usage_table(evaluation.usage), *tables, *map(text, notes))


@render.register
def _ablation(ablation: Ablation) -> RenderableType:
    title = "What each part added, by removing it at test time and pairing by seed"
    tables = [*_results(ablation.results, split=False), _differences(title, ablation.added)]
    return Group(usage_table(ablation.usage), *tables, text(f"Saved in {ablation.run}"))


@render.register
def _comparison(comparison: Comparison) -> RenderableType:
    rows, notes = [], []
    for gap in comparison.results:
        size = f"{gap.n[0]} seeds" if gap.across == "seeds" else f"{gap.n[0]} and {gap.n[1]} runs"
        first, second = (number(mean, *gap.ci95) for mean in (gap.first_mean, gap.second_mean))
        rows.append(
            {"game": gap.game, "first": first, "second": second}
            | _figure("difference", gap.difference, *gap.ci95)
            | {"across": size, "unpaired": str(gap.unpaired)}
        )
        differs = "; ".join(gap.differs) or "nothing recorded"
        notes.append(f"In {gap.game} they differ in {differs}.")
        if any(gap.failed):
            notes.append(
                f"The first has {gap.failed[0]} failed episodes and the second {gap.failed[1]}. "
                "The interval is widened for what those might have scored."
            )
    if comparison.left_out:
        notes.append(f"Not in every folder, so left out: {', '.join(comparison.left_out)}.")
    return Group(table("Second minus first", rows), text("\n".join(notes), "dim"))


@render.register
def _trained(trained: Trained) -> RenderableType:
    if not trained.rounds:
        return text(f"No round of {trained.run} is waiting to be trained.")
    reports = {str(round): reports for round, reports in trained.rounds.items()}
    return Group(*_adapters(reports), text(f"Saved in {trained.run}"))


@render.register
def _catalogue(catalogue: Catalogue) -> RenderableType:
    rows = [
        {"game": game.name, "seats": game.seats or "", "status": game.problem or "ready"}
        for game in catalogue.games
    ]
    return table("Games", rows, prose="status")


@render.register
def _checkup(checkup: Checkup) -> RenderableType:
    parts = [(f"{m.model}, for {', '.join(m.roles)}", m.findings) for m in checkup.models]
    marks, tables = {True: "ok", False: "PROBLEM", None: ""}, []
    for title, findings in [*parts, ("Training", checkup.training)]:
        rows = [{"check": f.subject, "": marks[f.ok], "finding": f.says} for f in findings]
        tables.append(table(title, rows, prose="finding"))
    return Group(*tables)


def round_lines(report: RoundReport) -> Text:
    score = f"validation {with_interval(report.validation)}" if report.validation else "finished"
    lines = [f"Round {report.round}: {score}"]
    if report.failed:
        lines[0] += f", and {report.failed} failed"
    if not report.kept:
        lines[0] += ", worse than before, so rolled back"
    lines += [f"  {ruling.verdict}, {gain_of(ruling)}: {ruling.change}" for ruling in report.trials]
    lines += [f"  written, {each.status}: {each.name}. {each.detail}" for each in report.written]
    lines += [
        f"  {a.role} adapter: held-out {_METHODS[a.method][1]} "
        f"{_reward(a.before)} to {_reward(a.after)}"
        for a in report.training
        if a.after is not None
    ]
    return text("\n".join(lines))


def _adapters(rounds: Mapping[str, Sequence[AdapterReport]]) -> Iterator[RenderableType]:
    reports = [(round, report) for round, each in rounds.items() for report in each]
    for method, (unit, measure) in _METHODS.items():
        rows = [
            {"adapter": a.role, "round": round, "seen": a.seen, "used": a.used}
            | {"skipped": ", ".join(f"{n} {why}" for why, n in sorted(a.skipped.items()))}
            | {"before": _reward(a.before), "after": _reward(a.after)}
            for round, a in sorted(reports, key=lambda pair: pair[1].role)
            if a.method == method
        ]
        yield table(f"{method.upper()} {unit}, and {measure} on the held-out ones", rows)


def _differences(title: str, gaps: Mapping[str, Difference]) -> RenderableType:
    rows = [
        {"": name, **_figure("difference", gap.difference, *gap.ci95), "n": gap.pairs}
        for name, gap in gaps.items()
    ]
    return table(title, rows)


def _results(results: Sequence[Result], *, split: bool = True) -> Iterator[RenderableType]:
    last = results[-1]
    rows = [
        {
            "agent": result.agent,
            **_figure("mean", result.mean, *result.ci95),
            "n": result.episodes,
            "failed": result.failed,
            "guard": {True: "on", False: "off", None: ""}[result.guard],
            "by model": percent(result.model_share) if result.model else "",
            "unreadable": result.invalid_replies if result.model else "",
            "tokens": rounded(result.tokens) if result.model else "",
            "seconds": f"{result.seconds:.0f}",
        }
        for result in results
    ]
    rows += [
        {"agent": f"{q.agent}, quoted", **_figure("mean", q.mean, *q.ci95)} for q in last.quoted
    ]
    yield table(f"{last.game} on test seeds", rows)
    yield from (text(caveat, "yellow") for result in results for caveat in result.caveats)
    conditions = next((r for r in reversed(results) if r.model), last).conditions
    yield text(" ".join(conditions) + "\n", "dim")
    for fact, scores in last.breakdown.items() if split else ():
        # The space keeps a fact that is called `mean` or `n` apart from those columns.
        rows = [
            {f"{fact} ": value, **_figure("mean", e.mean, e.low, e.high), "n": e.n}
            for value, e in scores.items()
        ]
        yield table(f"{last.agent} by {fact}", rows)


def _figure(column: str, value: float, low: float | None, high: float | None) -> dict[str, str]:
    """Two cells: the value, which has a sign if it is a difference, and its interval."""
    sign = "+" if column == "difference" else ""
    return {column: number(value, low, high, sign), "95% interval": interval(low, high)}


def _reward(value: float | None) -> str:
    return "n/a" if value is None else number(value)

"""Results for the terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from ..envs.catalogue import Catalogue
from ..evals import Evaluation, Evolution, Result, Trained
from ..graphs.reports import RoundReport
from ..training.plan import AdapterReport
from .cards import bank_cards
from .display import interval, number, render, table, text, with_interval
from .spending import usage_table

_METHODS = {"sft": ("lessons", "log-probability"), "grpo": ("groups", "reward")}


@render.register
def _evolution(evolution: Evolution) -> RenderableType:
    differences = [
        (
            f"{gap.second} \N{MINUS SIGN} {gap.first}",
            number(gap.difference, "+"),
            interval(*gap.ci95),
            gap.pairs,
        )
        for gap in evolution.differences
    ]
    return Group(
        bank_cards(evolution.bank),
        *_adapters(
            {f"{r.round}{'' if r.kept else ' (rolled back)'}": r.training for r in evolution.rounds}
        ),
        *usage_table(evolution.usage),
        *_results(evolution.results),
        table("Paired by seed", ["", "difference", "95% interval", "n"], differences),
        text(f"Saved in {evolution.run}"),
    )


@render.register
def _evaluation(evaluation: Evaluation) -> RenderableType:
    tables = [part for r in evaluation.results for part in _results([*r.baselines, r])]
    return Group(*usage_table(evaluation.usage), *tables, text(f"Saved in {evaluation.run}"))


@render.register
def _trained(trained: Trained) -> RenderableType:
    if not trained.rounds:
        return text(f"No round of {trained.out} is waiting to be trained.")
    reports = {str(round): reports for round, reports in trained.rounds.items()}
    return Group(*_adapters(reports), text(f"Saved in {trained.out}"))


@render.register
def _catalogue(catalogue: Catalogue) -> RenderableType:
    rows = [(game.name, game.seats or "", game.problem or "ready") for game in catalogue.games]
    games = table("Games", ["game", "seats", "status"], rows)
    games.columns[-1].justify = "left"
    return games


def round_lines(report: RoundReport) -> Text:
    lines = [f"Round {report.round}: validation {with_interval(report.validation)}"]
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


def _results(results: Sequence[Result]) -> list[RenderableType]:
    last = results[-1]
    rows = [
        (
            result.agent,
            number(result.mean),
            interval(*result.ci95),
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
        notes += [f"For {role}: {model}." for role, model in last.other_models.items()]
    elif last.agent == "cosplay":
        notes.append("There is no model, so the follower played for cosplay.")
    if last.opponent:
        notes.append(f"Other seats: {last.opponent}.")
    if last.in_sample:
        notes.append("This game has few starts, so scores are in-sample.")
    if last.departures:
        notes.append(f"Unlike in the paper: {'; '.join(last.departures)}.")
    parts: list[RenderableType] = [table(f"{last.game} on test seeds", columns, rows)]
    parts.append(text(" ".join(notes) + "\n", "dim"))
    for fact, split in last.breakdown.items():
        by_value = [
            (value, number(e.mean), interval(e.low, e.high), e.n) for value, e in split.items()
        ]
        parts.append(table(f"{last.agent} by {fact}", [fact, *columns[1:4]], by_value))
    return parts


def _reward(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.2f}"

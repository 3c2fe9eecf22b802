"""The commands that score agents."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..flags import (
    GAME,
    BaseUrl,
    BudgetCost,
    BudgetTokens,
    ClipPrompts,
    Concurrency,
    Config,
    DryRun,
    Embedder,
    EmbedderKeyVariable,
    EmbedderUrl,
    Executor,
    Facts,
    Guard,
    Json,
    KeyVariable,
    MaxFailures,
    MaxPromptTokens,
    Model,
    Opponent,
    Options,
    Out,
    Preset,
    Prices,
    Roles,
    Seats,
    Seed,
    Style,
    only_in,
)
from ..output import print_result
from ..streams import chatter_to_stderr


def evaluate(
    context: typer.Context,
    games: Annotated[list[str] | None, Argument(metavar="[GAME]...", help=GAME)] = None,
    suite: Annotated[
        str | None, Option(metavar="NAME", help="paper, quick, or one of the config's [suites].")
    ] = None,
    agent: Annotated[
        str | None,
        Option(
            help="cosplay (the default), follower, random, first, greedy, react, voyager, "
            "or FILE.py:FACTORY."
        ),
    ] = None,
    from_run: Annotated[
        list[Path] | None,
        Option("--from", metavar="RUN", help="Use this run's best bank and adapters. One a game."),
    ] = None,
    bank: Annotated[
        Path | None, Option(metavar="FILE", help="Use this YAML bank, or learned:GAME.")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    key_variable: KeyVariable = None,
    roles: Roles = None,
    guard: Guard = None,
    episodes: Annotated[int | None, Option(help="Default: 16 with a model, 200 without.")] = None,
    seed: Seed = None,
    concurrency: Concurrency = None,
    executor: Executor = None,
    preset: Preset = None,
    style: Style = None,
    facts: Facts = None,
    opponent: Opponent = None,
    seats: Seats = None,
    options: Options = None,
    embedder: Embedder = None,
    embedder_base_url: EmbedderUrl = None,
    embedder_key_variable: EmbedderKeyVariable = None,
    prices: Prices = None,
    budget_tokens: BudgetTokens = None,
    budget_cost: BudgetCost = None,
    max_failures: MaxFailures = None,
    max_prompt_tokens: MaxPromptTokens = None,
    clip_prompts: ClipPrompts = False,
    dry_run: DryRun = False,
    config: Config = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Score an agent on test seeds."""
    from ... import evals
    from ..settings import gather
    from ..suites import chosen
    from ..watch import Watch

    unused = only_in(evals.EvolveConfig, evals.EvalConfig) - {"games", "suite", "suites"}
    settings, job = gather(context.params, unused)
    with chatter_to_stderr(), Watch() as watch:
        listed = chosen(settings, job.flagged)
        result = (
            evals.forecast(listed)
            if job.dry_run
            else evals.evaluate(listed, out=job.out, progress=watch)
        )
    print_result(result, job.json)


def compare(
    first: Annotated[
        str, Argument(metavar="DIR[,DIR...]", help="An eval or run, or several seeds.")
    ],
    second: Annotated[str, Argument(metavar="DIR[,DIR...]", help="The same, for the other side.")],
    json: Json = False,
) -> None:
    """Give the second's score minus the first's, with its interval."""
    from ... import evals

    sides = ([side] if Path(side).exists() else side.split(",") for side in (first, second))
    print_result(evals.compare(*sides), json)


def ablate(
    context: typer.Context,
    run: Annotated[Path, Argument(metavar="RUN", help="A folder that evolve made.")],
    game: Annotated[
        str | None, Option(metavar="FILE.py:FACTORY", help="The run's game, if it is a file.")
    ] = None,
    agent: Annotated[str | None, Option(help="The run's agent, if it is not cosplay.")] = None,
    episodes: Annotated[
        int | None, Option(help="A row. Default: 16 with a model, else 200.")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    key_variable: KeyVariable = None,
    opponent: Opponent = None,
    seed: Seed = None,
    concurrency: Concurrency = None,
    executor: Executor = None,
    embedder_base_url: EmbedderUrl = None,
    embedder_key_variable: EmbedderKeyVariable = None,
    prices: Prices = None,
    budget_tokens: BudgetTokens = None,
    budget_cost: BudgetCost = None,
    max_failures: MaxFailures = None,
    max_prompt_tokens: MaxPromptTokens = None,
    clip_prompts: ClipPrompts = False,
    config: Config = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Take parts away from a run's agent, to see what the bank, training and the model added."""
    from ... import evals
    from ..settings import gather
    from ..watch import Watch

    settings, job = gather(context.params, {"run", *only_in(evals.EvolveConfig, evals.EvalConfig)})
    with chatter_to_stderr(), Watch() as watch:
        ablation = evals.ablate(run, out=job.out, progress=watch, **settings)
    print_result(ablation, job.json)

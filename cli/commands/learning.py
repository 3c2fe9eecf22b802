"""The commands that learn, and the one that tries a run's models first."""

from pathlib import Path
from typing import Annotated, Literal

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
    Teacher,
    Writer,
    only_in,
)
from ..output import print_result
from ..streams import chatter_to_stderr


def evolve(
    context: typer.Context,
    game: Annotated[str, Argument(metavar="GAME", help=GAME)],
    model: Model = None,
    base_url: BaseUrl = None,
    key_variable: KeyVariable = None,
    roles: Roles = None,
    writer: Writer = None,
    rounds: Annotated[int | None, Option(help="Rounds of play, mining and training.")] = None,
    episodes: Annotated[int | None, Option(help="The agent's episodes in a round.")] = None,
    no_train: Annotated[bool, Option("--no-train", help="Evolve the bank alone.")] = False,
    train_elsewhere: Annotated[
        bool, Option("--train-elsewhere", help="Wait each round for `cosplay train`.")
    ] = False,
    teacher: Teacher = None,
    arm: Annotated[
        str | None, Option(help="Learn with less: no-bank, frozen-bank or sft-only, or two: A,B.")
    ] = None,
    agent: Annotated[
        str | None, Option(help="cosplay (the default), react, or FILE.py:FACTORY.")
    ] = None,
    track: Annotated[
        str | None, Option(metavar="WHERE", help="Send metrics to tensorboard, wandb or both.")
    ] = None,
    guard: Guard = None,
    seed: Seed = None,
    concurrency: Concurrency = None,
    executor: Executor = None,
    preset: Preset = None,
    style: Style = None,
    facts: Facts = None,
    opponent: Opponent = None,
    seats: Seats = None,
    bank_per: Annotated[
        str | None, Option(metavar="FACT", help="Keep skills apart by this fact, such as side.")
    ] = None,
    bank: Annotated[
        Path | None, Option(metavar="FILE", help="Start from this YAML bank, or learned:GAME.")
    ] = None,
    discovery: Annotated[
        Literal["statistics", "vae"] | None, Option(help="How to find skills. Default: statistics.")
    ] = None,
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
    """Learn a game, from an empty bank or yours, then test what was learned."""
    from ..settings import gather
    from ..watch import Watch

    with chatter_to_stderr(), Watch() as watch:
        from ... import evals

        settings, job = gather(context.params, only_in(evals.EvalConfig, evals.EvolveConfig))
        read = evals.EvolveConfig.read(settings)
        result = (
            evals.forecast(read, out=job.out)
            if job.dry_run
            else evals.evolve(read, job.out, progress=watch)
        )
    print_result(result, job.json)


def check(
    context: typer.Context,
    game: Annotated[
        str | None, Argument(metavar="[GAME]", help="Needed only for its opponents or its preset.")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    key_variable: KeyVariable = None,
    roles: Roles = None,
    writer: Writer = None,
    train: Annotated[
        bool, Option("--train", help="Also take one worst-case training step, and swap it in.")
    ] = False,
    teacher: Teacher = None,
    opponent: Opponent = None,
    seats: Seats = None,
    embedder: Embedder = None,
    embedder_base_url: EmbedderUrl = None,
    embedder_key_variable: EmbedderKeyVariable = None,
    preset: Preset = None,
    style: Style = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Probe the models that a run would use, and say what they support."""
    from ... import evals
    from ...envs.registry import game_names
    from ..settings import gather
    from ..watch import Watch

    settings, job = gather(
        context.params, ignore={"train", *only_in(evals.EvalConfig, evals.EvolveConfig)}
    )
    read = evals.EvolveConfig.read({"game": game_names()[0]} | settings)
    with chatter_to_stderr(), Watch() as watch:
        checkup = evals.check(read, train=train, progress=watch)
    print_result(checkup, job.json)
    raise typer.Exit(0 if checkup.ok else 1)


def train(
    run: Annotated[Path, Argument(metavar="RUN", help="A folder that evolve made.")],
    follow: Annotated[
        bool, Option("--follow", help="Go on training each round until the run's last.")
    ] = False,
    weights: Annotated[
        str | None, Option(metavar="NAME_OR_FOLDER", help="The base model on this machine.")
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Its [training] table overrides the run's.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Train every round again, into this folder.")
    ] = None,
    json: Json = False,
) -> None:
    """Train a run's adapters from its logs alone."""
    from ... import evals
    from ..settings import training_table
    from ..watch import Watch

    settings = training_table(config) if config else {}
    with chatter_to_stderr(), Watch() as watch:
        trained = evals.train(
            run, out=out, weights=weights, settings=settings, follow=follow, progress=watch
        )
    print_result(trained, json)

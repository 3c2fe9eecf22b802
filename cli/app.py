"""The commands and their flags. Anything slow to import is imported when a command runs."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from .flags import (
    GAME,
    BaseUrl,
    BudgetCost,
    BudgetTokens,
    Concurrency,
    Config,
    DryRun,
    Embedder,
    EmbedderUrl,
    Executor,
    Facts,
    Guard,
    Json,
    Model,
    Opponent,
    OpponentUrl,
    Options,
    Out,
    Preset,
    Prices,
    Roles,
    Seats,
    Seed,
    Style,
    Teacher,
)
from .streams import chatter_to_stderr
from .view import view

app = typer.Typer(
    help="LLM agents that get better at long tasks by keeping what they learn.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def evolve(
    context: typer.Context,
    game: Annotated[str, Argument(metavar="GAME", help=GAME)],
    model: Model = None,
    base_url: BaseUrl = None,
    roles: Roles = None,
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
    opponent_base_url: OpponentUrl = None,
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
    prices: Prices = None,
    budget_tokens: BudgetTokens = None,
    budget_cost: BudgetCost = None,
    dry_run: DryRun = False,
    config: Config = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Learn a game, from an empty bank or yours, then test what was learned."""
    from .settings import gather
    from .watch import Watch

    with chatter_to_stderr(), Watch() as watch:
        from .. import evals, graphs

        settings, job = gather(context.params, _only_in(evals.EvalConfig, graphs.EvolveConfig))
        read = graphs.EvolveConfig.read(settings)
        result = (
            evals.forecast(read, out=job.out)
            if job.dry_run
            else evals.evolve(read, job.out, progress=watch)
        )
    _show(result, job.json)


@app.command("eval")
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
    opponent_base_url: OpponentUrl = None,
    seats: Seats = None,
    options: Options = None,
    embedder: Embedder = None,
    embedder_base_url: EmbedderUrl = None,
    prices: Prices = None,
    budget_tokens: BudgetTokens = None,
    budget_cost: BudgetCost = None,
    dry_run: DryRun = False,
    config: Config = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Score an agent on test seeds."""
    from .. import evals, graphs
    from .settings import gather
    from .suites import chosen
    from .watch import Watch

    unused = _only_in(graphs.EvolveConfig, evals.EvalConfig) - {"suites"}
    settings, job = gather(context.params, unused)
    with chatter_to_stderr(), Watch() as watch:
        listed = chosen(settings, job.flagged)
        result = (
            evals.forecast(*listed.configs)
            if job.dry_run
            else evals.evaluate(listed, out=job.out, progress=watch)
        )
    _show(result, job.json)


@app.command()
def compare(
    first: Annotated[
        str, Argument(metavar="DIR[,DIR...]", help="An eval or run, or several seeds.")
    ],
    second: Annotated[str, Argument(metavar="DIR[,DIR...]", help="The same, for the other side.")],
    json: Json = False,
) -> None:
    """Give the second's score minus the first's, with its interval."""
    from .. import evals

    sides = ([side] if Path(side).exists() else side.split(",") for side in (first, second))
    _show(evals.compare(*sides), json)


@app.command()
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
    opponent: Opponent = None,
    seed: Seed = None,
    concurrency: Concurrency = None,
    executor: Executor = None,
    config: Config = None,
    out: Out = None,
    json: Json = False,
) -> None:
    """Take parts away from a run's agent, to see what the bank, training and the model added."""
    from .. import evals, graphs
    from .settings import gather
    from .watch import Watch

    settings, job = gather(
        context.params, {"run", *_only_in(graphs.EvolveConfig, evals.EvalConfig)}
    )
    with chatter_to_stderr(), Watch() as watch:
        ablation = evals.ablate(run, out=job.out, progress=watch, **settings)
    _show(ablation, job.json)


@app.command()
def check(
    context: typer.Context,
    game: Annotated[
        str | None, Argument(metavar="[GAME]", help="Needed only for its opponents or its preset.")
    ] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    roles: Roles = None,
    train: Annotated[
        bool, Option("--train", help="Also take one worst-case training step, and swap it in.")
    ] = False,
    teacher: Teacher = None,
    opponent: Opponent = None,
    opponent_base_url: OpponentUrl = None,
    seats: Seats = None,
    embedder: Embedder = None,
    embedder_base_url: EmbedderUrl = None,
    preset: Preset = None,
    style: Style = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Probe the models that a run would use, and say what they support."""
    from .. import evals, graphs
    from ..envs.registry import game_names
    from .settings import gather
    from .watch import Watch

    settings, job = gather(
        context.params, ignore={"train", *_only_in(evals.EvalConfig, graphs.EvolveConfig)}
    )
    read = graphs.EvolveConfig.read({"game": game_names()[0]} | settings)
    with chatter_to_stderr(), Watch() as watch:
        checkup = evals.check(read, train=train, progress=watch)
    _show(checkup, job.json)
    raise typer.Exit(0 if checkup.ok else 1)


@app.command()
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
    from .. import evals
    from .settings import training_table
    from .watch import Watch

    settings = training_table(config) if config else {}
    with chatter_to_stderr(), Watch() as watch:
        trained = evals.train(
            run, out=out, weights=weights, settings=settings, follow=follow, progress=watch
        )
    _show(trained, json)


@app.command()
def skills(
    source: Annotated[
        Path, Argument(metavar="RUN_OR_FILE", help="A run, a bank's file, or learned:GAME.")
    ],
    show: Annotated[
        str | None, Option(metavar="NAME", help="One skill, with its evidence and lineage.")
    ] = None,
    version: Annotated[
        int | None, Option(metavar="N", help="The run's bank after round N. Default: its best.")
    ] = None,
    diff: Annotated[
        tuple[int, int] | None, Option(metavar="A B", help="What changed from version A to B.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="FILE", help="Write the bank as YAML that you can edit.")
    ] = None,
    export_agent_skills: Annotated[
        Path | None, Option(metavar="DIR", help="Write a SKILL.md folder for each skill.")
    ] = None,
    json: Json = False,
) -> None:
    """List, inspect, compare or export the skills in a bank."""
    from . import banks

    if diff:
        if show or export or export_agent_skills or version is not None:
            raise typer.BadParameter("--diff stands alone. Leave out the other flags, but --json.")
        _show(banks.compare(source, *diff), json)
    else:
        _show(banks.consult(source, version, show, export, export_agent_skills), json)


app.command()(view)


@app.command()
def mine(
    folders: Annotated[
        list[Path], Argument(metavar="FOLDER...", help="Runs, evals or folders of episode files.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The YAML file to write the bank to.")],
    episodes: Annotated[int, Option(min=4, help="The most episodes to read.")] = 400,
    json: Json = False,
) -> None:
    """Mine skills from saved episodes, without the game. They are not gated."""
    from . import banks

    _show(banks.mine_into(out, folders, episodes), json)


@app.command()
def games(json: Json = False) -> None:
    """List the games, and say what any that cannot run is missing."""
    from ..envs.catalogue import catalogue

    with chatter_to_stderr():
        found = catalogue()
    _show(found, json)


@app.command()
def play(
    game: Annotated[str, Argument(metavar="GAME", help=GAME)],
    seed: Annotated[int | None, Option(help="Decides the deal and your seat.")] = None,
    facts: Facts = None,
    opponent: Annotated[
        Literal["greedy", "random", "first"] | None, Option(help="In the other seats.")
    ] = None,
    options: Options = None,
) -> None:
    """Play a game yourself, seeing just what an agent sees."""
    from ..envs.registry import canonical
    from ..traces.records import GameSpec
    from .human import play_by_hand
    from .settings import game_options

    play_by_hand(GameSpec(canonical(game), facts or "full", game_options(options)), seed, opponent)


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A skill may hold what the terminal cannot show.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="cosplay")
    except Exception as error:
        from ..traces.errors import CosplayError, InputError
        from .display import printable

        if not isinstance(error, CosplayError | OSError):
            raise
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)


def _only_in(config: Any, other: Any) -> set[str]:
    """The settings that a command passes over, so that one file can serve them all."""
    return {"suites", *config.model_fields.keys() - other.model_fields.keys()}


def _show(record: Any, as_json: bool) -> None:
    from pydantic import TypeAdapter
    from rich.console import Console

    from . import tables  # noqa: F401 (it registers how each record is rendered)
    from .display import render

    if as_json:
        print(TypeAdapter(type(record)).dump_json(record, ensure_ascii=True).decode())
    else:
        Console(width=None if sys.stdout.isatty() else 120).print(render(record))

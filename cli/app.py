"""The `cosplay` command: which commands it has, and what becomes of an error."""

import io
import os
import sys
from typing import Annotated

import typer

from .commands import banks, games, learning, scoring
from .commands.view import view

app = typer.Typer(
    help="LLM agents that get better at long tasks by keeping what they learn.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(learning.evolve)
app.command("eval")(scoring.evaluate)
for command in (
    *(scoring.compare, scoring.ablate, learning.check, learning.train),
    *(banks.skills, view, banks.mine, games.games, games.play),
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"cosplay {version('cosplay-agents')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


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

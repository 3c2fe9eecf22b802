"""The `cosplay` command: which commands it has, and what becomes of an error."""

import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from .commands import banks, games, learning, scoring
from .commands.view import view


@contextmanager
def _no_exit_without_result() -> Iterator[None]:
    """A game or an agent that ends the process must not pass for a command that succeeded."""
    end, ours = os._exit, os.getpid()

    def refuse(status: int) -> NoReturn:
        if os.getpid() == ours:  # A forked child may end as it likes.
            caller = sys._getframe(1)
            place = f"{caller.f_code.co_filename}, line {caller.f_lineno}"
            _print_error(f"{place} called os._exit before there was a result. Remove that call.")
            end(1)
        end(status)

    os._exit = refuse
    try:
        yield
    except SystemExit as error:
        from ..traces.errors import CosplayError, described

        raise CosplayError(
            f"The command was ended before it had a result, by {described(error)}. "
            "Remove that call."
        ) from error
    finally:
        os._exit = end


def _print_error(message: str) -> None:
    from ..traces.secrets import redacted
    from ..traces.text import printable

    print(f"Error: {printable(redacted(message))}", file=sys.stderr, flush=True)


app = typer.Typer(
    help="LLM agents that get better at long tasks by keeping what they learn.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(learning.evolve, scoring.evaluate, scoring.compare, scoring.ablate, learning.check),
    *(learning.train, banks.skills, view, banks.mine, banks.library, games.games, games.play),
):
    app.command("eval" if command is scoring.evaluate else None)(_no_exit_without_result()(command))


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
        _run()
    except SystemExit as ending:
        # Python would wait at exit for a thread in which a game is stuck.
        if ending.code and any(each.name.startswith("cosplay_") for each in threading.enumerate()):
            sys.stdout.flush()
            os._exit(int(ending.code))
        raise


def _run() -> None:
    try:
        app(prog_name="cosplay")
    except Exception as error:
        from ..traces.errors import CosplayError, InputError

        if not isinstance(error, CosplayError | OSError):
            raise
        _print_error(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)

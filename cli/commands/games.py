"""The commands that show the games."""

from typing import Annotated, Literal

from typer import Argument, Option

from ..flags import GAME, Facts, Json, Options
from ..output import print_result
from ..streams import chatter_to_stderr


def games(json: Json = False) -> None:
    """List the games, and say what any that cannot run is missing."""
    from ...envs.catalogue import catalogue

    with chatter_to_stderr():
        found = catalogue()
    print_result(found, json)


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
    from ...envs.registry import canonical
    from ...traces.records import GameSpec
    from ..human import play_by_hand
    from ..settings import game_options

    play_by_hand(GameSpec(canonical(game), facts or "full", game_options(options)), seed, opponent)

"""The commands that show the games."""

from typing import Annotated, Any, Literal

from typer import Argument

from ..flags import GAME, GAME_SETTINGS, Json, flag, with_flags
from ..output import chatter_to_stderr, print_result


def games(json: Json = False) -> None:
    """List the games, and say what any that cannot run is missing."""
    from ...envs.catalogue import catalogue

    with chatter_to_stderr():
        found = catalogue()
    print_result(found, json)


@with_flags(
    flag("seed", int, "Decides the deal and your seat."),
    flag("opponent", Literal["greedy", "random", "first"], "In the other seats."),
    *GAME_SETTINGS,
)
def play(game: Annotated[str, Argument(metavar="GAME", help=GAME)], **flags: Any) -> None:
    """Play a game yourself, seeing just what an agent sees."""
    from ...envs.registry import canonical
    from ...traces.records import GameSpec
    from ..human import play_by_hand
    from ..settings import game_options

    spec = GameSpec(canonical(game), flags["facts"] or "full", game_options(flags["options"]))
    play_by_hand(spec, flags["seed"], flags["opponent"])

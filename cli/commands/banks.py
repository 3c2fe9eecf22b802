"""The commands that read and write banks."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..flags import Json
from ..output import print_result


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
    from .. import banks

    if diff:
        if show or export or export_agent_skills or version is not None:
            raise typer.BadParameter("--diff stands alone. Leave out the other flags, but --json.")
        print_result(banks.compare(source, *diff), json)
    else:
        print_result(banks.consult(source, version, show, export, export_agent_skills), json)


def mine(
    folders: Annotated[
        list[Path], Argument(metavar="FOLDER...", help="Runs, evals or folders of episode files.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The YAML file to write the bank to.")],
    episodes: Annotated[int, Option(min=4, help="The most episodes to read.")] = 400,
    json: Json = False,
) -> None:
    """Mine skills from saved episodes, without the game. They are not gated."""
    from .. import banks

    print_result(banks.mine_into(out, folders, episodes), json)

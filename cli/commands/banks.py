"""The commands that read and write banks."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..flags import Json, flag, with_flags
from ..output import print_result


@with_flags(
    flag("show", str, "One skill, with its evidence and lineage.", "NAME"),
    flag("version", int, "The run's bank after round N. Default: its best.", "N"),
    flag("diff", tuple[int, int], "What changed from version A to B.", "A B"),
    flag("export", Path, "Write the bank as YAML that you can edit.", "FILE"),
    flag("export_agent_skills", Path, "Write a SKILL.md folder for each skill.", "DIR"),
)
def skills(
    source: Annotated[
        Path, Argument(metavar="RUN_OR_FILE", help="A run, a bank's file, or learned:GAME.")
    ],
    json: Json = False,
    **flags: Any,
) -> None:
    """List, inspect, compare or export the skills in a bank."""
    from ...runtime.lineage import diff
    from ..banks import consult, run_in

    if versions := flags.pop("diff"):
        if any(value is not None for value in flags.values()):
            raise typer.BadParameter("--diff stands alone. Leave out the other flags, but --json.")
        print_result(diff(run_in(source), *versions), json)
    else:
        found, remarks = consult(source, **flags)
        print_result(found, json, remarks)


def mine(
    folders: Annotated[
        list[Path], Argument(metavar="FOLDER...", help="Runs, evals or folders of episode files.")
    ],
    out: Annotated[
        str, Option(metavar="FILE_OR_FOLDER", help="The bank's YAML file, or a run folder.")
    ],
    episodes: Annotated[int, Option(min=4, help="The most episodes to read.")] = 400,
    json: Json = False,
) -> None:
    """Mine skills from saved episodes, without the game. They are not gated."""
    from ..banks import mine_into

    print_result(mine_into(out, folders, episodes), json)

"""What `skills` and `mine` do. Notes on files written go to standard error."""

from collections.abc import Sequence
from pathlib import Path

from ..graphs import Mined, mine
from ..runtime import lineage
from ..runtime.reports import Run
from ..skillbank.agent_skills import export_agent_skills
from ..skillbank.files import is_learned, read_bank, require_replaceable, write_bank
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from .display import note
from .watch import Watch


def consult(
    source: Path, version: int | None, name: str | None, file: Path | None, folder: Path | None
) -> Bank | lineage.SkillHistory:
    """The bank, or its skill of that name, once it is exported to any `file` and `folder`."""
    if _is_bank(source) and version is None:
        run, bank = None, read_bank(source)
    else:
        run = _run(source)
        bank = run.bank if version is None else lineage.bank_at(run, version)
    found = bank if name is None else lineage.skill_history(bank, name, run)
    if file:
        _require_nothing_lost(file, bank)
        write_bank(bank, file)
        note(f"Wrote {file}")
    if folder:
        for path in export_agent_skills(bank, folder):
            note(f"Wrote {path}")
    return found


def compare(source: Path, old: int, new: int) -> lineage.BankDiff:
    return lineage.diff(_run(source), old, new)


def mine_into(file: Path, folders: Sequence[Path], episodes: int) -> Mined:
    _require_nothing_lost(file, Bank())
    with Watch() as watch:
        mined = mine(*folders, episodes=episodes, progress=watch)
    if mined.bank.skills or not file.exists():
        write_bank(mined.bank, file)
        note(f"Wrote {file}")
    else:
        note(f"No skill was found, so {file} is left as it was.")
    return mined


def _require_nothing_lost(file: Path, bank: Bank) -> None:
    """Even an untouched export may be the only copy of skills that a person wrote."""
    require_replaceable(file)
    kept = {skill.name for skill in bank.skills if skill.origin == "person"}
    for old in read_bank(file).skills if file.exists() and file.stat().st_size else ():
        if old.origin == "person" and old.name not in kept:
            raise InputError(
                f"{file} holds {old.name}, which a person wrote and the new bank lacks. "
                "Name another file, or delete that one."
            )


def _is_bank(source: Path) -> bool:
    return source.is_file() or is_learned(source)


def _run(source: Path) -> Run:
    if _is_bank(source):
        raise InputError(f"{source} is one bank, with no other versions. Name a run's folder.")
    if not source.exists():
        raise InputError(f"{source} does not exist. Name a run's folder or a bank's file.")
    return Run(source)

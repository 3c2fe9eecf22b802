"""What `skills` and `mine` do. Notes on files written go to standard error."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..graphs import Mined, RoundReport, Run, mine
from ..runtime import lineage
from ..skillbank import agent_skills
from ..skillbank.files import is_learned, read_bank, require_replaceable, write_bank
from ..skillbank.skill import Bank
from ..traces.errors import InputError
from .display import note
from .output import watching


def consult(
    source: Path,
    version: int | None,
    show: str | None,
    export: Path | None,
    export_agent_skills: Path | None,
) -> tuple[Bank | lineage.SkillHistory, list[str]]:
    """Write any exports, and return the bank or the skill to `show`, with remarks on it."""
    if _is_bank(source) and version is None:
        run, bank = None, read_bank(source)
    else:
        run = run_in(source)
        bank = run.bank if version is None else lineage.bank_at(run, version)
    found = bank if show is None else lineage.skill_history(bank, show, run)
    if export:
        _require_nothing_lost(export, bank)
        write_bank(bank, export)
        note(f"Wrote {export}")
    if export_agent_skills:
        for path in agent_skills.export_agent_skills(bank, export_agent_skills):
            note(f"Wrote {path}")
    rounds = run.rounds if run and show is None else []
    return found, _outside(bank, [r for r in rounds if version is None or r.round <= version])


def mine_into(out: str, paths: Sequence[Path], **settings: Any) -> Mined:
    """Mine into a bank's file, or into a run folder if `out` is one or is spelt like one."""
    path = Path(out)
    if not _is_bank(path) and (path.is_dir() or out.endswith(("/", os.sep)) or not path.suffix):
        with watching() as watch:
            return mine(*paths, out=path, progress=watch, **settings)
    _require_nothing_lost(path, Bank())
    with watching() as watch:
        mined = mine(*paths, progress=watch, **settings)
    if mined.bank.skills or not path.exists():
        write_bank(mined.bank, path)
        note(f"Wrote {path}")
    else:
        note(f"No skill was found, so {path} is left as it was.")
    return mined


def _outside(bank: Bank, rounds: Sequence[RoundReport]) -> list[str]:
    """Name the skills that the bank lacks because they are still on trial or were retired."""
    rulings = [t for r in rounds if r.kept for t in r.trials if t.verdict == "accepted"]
    held = {skill.name for skill in bank.skills}
    names = {
        "Still on trial": {w.name for r in rounds[-1:] for w in r.written if w.status == "waiting"},
        "Retired": {ruling.skill.name for ruling in rulings if ruling.kind == "retire"} - held,
    }
    return [f"{title}: {', '.join(sorted(each))}." for title, each in names.items() if each]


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


def run_in(source: Path) -> Run:
    if _is_bank(source):
        raise InputError(f"{source} is one bank, with no other versions. Name a run's folder.")
    if not source.exists():
        raise InputError(f"{source} does not exist. Name a run's folder or a bank's file.")
    return Run(source)

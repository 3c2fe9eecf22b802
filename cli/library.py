"""What `library` does, and how its results read."""

from dataclasses import dataclass
from pathlib import Path

from rich.console import Group, RenderableType

from ..graphs import Run
from ..skillbank import Library, write_bank
from ..skillbank.library.library import FILE, Change, Entry
from ..traces.errors import InputError, unknown
from ..traces.text import number
from .display import note, render, table, text


@dataclass(frozen=True, slots=True)
class Listing:
    """The skills of a scope, or else the changes that were made or asked for."""

    scope: str
    skills: tuple[Entry, ...] | None = None
    changes: tuple[Change, ...] = ()


def manage(
    folder: Path, scope: str, url: str | None, embedder: str | None, **actions: object
) -> Listing:
    given = {name: value for name, value in actions.items() if value is not None}
    if len(given) > 1:
        flags = " and ".join(f"--{name.replace('_', '-')}" for name in given)
        raise InputError(f"{flags} cannot be done at once. Give one in each command.")
    if "add" not in given and not (folder / FILE).exists():
        raise InputError(f"{folder} holds no library. Make one with: --add BANK.yaml")
    with Library(folder, url=url, embedder=embedder) as library:
        if "add" not in given and (scopes := library.scopes()) and scope not in scopes:
            raise unknown("scope", scope, scopes)
        match given:
            case {"add": Path() as source}:
                changes = library.add(Run(source).bank if source.is_dir() else source, scope)
            case {"approve": str(name)}:
                changes = library.approve(name, scope)
            case {"retire": str(name)}:
                changes = library.retire(name, scope)
            case {"roll_back": int(version)}:
                changes = library.roll_back(version, scope)
            case {"history": True}:
                changes = library.history(scope)
            case {"search": str(query)}:
                return Listing(scope, tuple(library.search(query, scope)))
            case _:
                if isinstance(file := given.get("export"), Path):
                    write_bank(library.bank(scope, on_trial=True), file)
                    note(f"Wrote {file}")
                return Listing(scope, tuple(library.entries(scope)))
    return Listing(scope, changes=tuple(changes))


@render.register
def _listing(listing: Listing) -> RenderableType:
    if listing.skills is None:
        rows = [
            {"skill": c.name, "version": c.version, "time (UTC)": c.time, "change": c.reason}
            for c in listing.changes
        ]
        return table(f"Changes in {listing.scope}", rows, "change") if rows else "Nothing changed."
    rows = [
        {
            "skill": entry.skill.name,
            "status": entry.status,
            "scored tasks": entry.tasks,
            "mean score": "" if entry.score is None else number(entry.score),
            "summary": f"{entry.skill.summary}\n({entry.reason})",
        }
        for entry in listing.skills
    ]
    empty = [] if rows else [text(f"The scope {listing.scope} has no skills.")]
    return Group(table(f"Skills in {listing.scope}", rows, "summary"), *empty)

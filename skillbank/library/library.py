"""The library: skills by scope, each live, on trial or retired, with every change kept."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Literal, Self, SupportsFloat, TypeAlias, get_args

from ...envs.info import excerpt
from ...traces.errors import CosplayError, InputError, unknown
from ..files import read_bank
from ..skill import Bank, Sensor, Skill
from . import changes
from .changes import State
from .meaning import Meaning
from .record import Record, Row, Slot
from .shelf import Offer, Shelf
from .traffic import Traffic

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore

FILE, DEFAULT_SCOPE = "library.sqlite", "default"
RETIRED = "retired by a person"

Status: TypeAlias = Literal["live", "on trial", "retired"]
_STATUSES: dict[Slot, Status] = {"live": "live", "trial": "on trial"}


@dataclass(frozen=True, slots=True)
class Entry:
    """A skill, with the `reason` for its status and the `time` of that, in UTC.

    `tasks` counts the scored tasks that were given it since then, and `score` is their mean.
    `similarity` is to the query, in a search.
    """

    skill: Skill
    status: Status
    reason: str
    time: str
    tasks: int = 0
    score: float | None = None
    similarity: float | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """What was done to the skill or sensor of this `name`, in which version of its scope."""

    version: int
    time: str
    name: str
    reason: str


@dataclass(slots=True)
class _Scope:
    """The latest row of each slot, up to the change numbered `seen`, and what they hold."""

    state: dict[tuple[str, Slot], Row] = field(default_factory=dict)
    seen: int = 0
    shelf: Shelf = field(default_factory=lambda: Shelf((), ()))


class Library:
    """Opens the library in `folder`, or makes it. Threads and processes may share one.

    `embedder` is any model that fastembed knows, or "lexical", and is fixed by the first skill that
    is added. With a `url`, searches go to that Qdrant server.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, url: str | None = None, embedder: str | None = None
    ) -> None:
        if "://" in os.fspath(folder) or Path(folder).is_file():
            raise InputError(
                "A library is a folder. Name one, and give any Qdrant server as `url`, and any "
                "bank's file to `add`."
            )
        self.folder, self._url = Path(folder), url
        self._record = Record(self.folder / FILE)
        self.meaning, self.traffic = Meaning(self._record, embedder, url), Traffic(self._record)
        self._scopes, self._lock = dict[str, _Scope](), RLock()

    def add(
        self,
        skills: Bank | Skill | str | os.PathLike[str],
        scope: str = DEFAULT_SCOPE,
        *,
        live: bool | None = None,
    ) -> list[Change]:
        """Add or replace skills, by name, with their sensors. Others stay, and rank below new ones.

        Unless `live` is given, a skill is live if it is proven or a person's, and else on trial.
        """
        bank = Bank(skills=(skills,)) if isinstance(skills, Skill) else skills
        bank = bank if isinstance(bank, Bank) else read_bank(bank)
        self.meaning.embed(bank.skills)
        return self._change(scope, lambda state: changes.added(bank, state, live))

    def approve(self, name: str, scope: str = DEFAULT_SCOPE) -> list[Change]:
        """Make a skill live that is on trial or retired."""
        entries = [entry for entry in self.entries(scope) if entry.skill.name == name]
        if not entries:
            raise self._unknown(name, scope)
        newest = min(entries, key=lambda entry: entry.status != "on trial").skill
        return self._change(scope, lambda state: changes.made_live(newest, state, "approved"))

    def retire(self, name: str, scope: str = DEFAULT_SCOPE) -> list[Change]:
        """Stop giving a skill, live or on trial, or stop running the sensor of that name."""
        if all(name != held for held, _ in self._current(scope).state):
            raise self._unknown(name, scope)
        return self._change(
            scope, lambda state: changes.emptied(name, get_args(Slot), state, RETIRED)
        )

    def roll_back(self, version: int, scope: str = DEFAULT_SCOPE) -> list[Change]:
        """Make the scope as it was at that version. This is a change too, and can be undone."""
        if version not in range((latest := self._record.version(scope)) + 1):
            raise InputError(f"There is no version {version}. Name one from 0 to {latest}.")
        rows = (row for row in self._record.rows(scope) if row.version <= version)
        then, reason = {(r.name, r.slot): r for r in rows}, f"rolled back to version {version}"

        def undone(state: State) -> Iterator[Row]:
            for key, row in state.items():
                old = then.get(key) or replace(row, body=None)
                if (old.body, old.rank) != (row.body, row.rank) and (old.body or row.body):
                    yield replace(old, reason=reason)

        return self._change(scope, undone)

    def score(
        self, task: object, score: SupportsFloat, feedback: str = "", scope: str = DEFAULT_SCOPE
    ) -> None:
        """Record how a served task went. `task` is its `task_id`, or else its `thread_id`."""
        if not isinstance(score, SupportsFloat) or not math.isfinite(score):
            raise InputError(f"The score is {score!r:.60}. Give a number, such as 1 or 0.")
        self.traffic.score(scope, str(task), float(score), excerpt(feedback or ""))

    def review(self, scope: str = DEFAULT_SCOPE, *, promote: bool = True) -> list[Change]:
        """Rule on each skill by the scores so far. Without `promote`, a person must approve."""

        def rulings(state: State) -> Iterator[Row]:
            idle_since = self.traffic.idle_since(scope)
            for versions in self.shelf(scope).versions.values():
                # One ruling for a name at a time, since each alters the other.
                for offer in versions:
                    draws = self.traffic.draws(offer.number)
                    if rows := list(changes.ruled(offer, draws, state, promote, idle_since)):
                        yield from rows
                        break

        return self._change(scope, rulings)

    def bank(self, scope: str = DEFAULT_SCOPE, *, on_trial: bool = False) -> Bank:
        """The live skills. With `on_trial` also those, each in place of any live version."""
        shelf, skills = self.shelf(scope), dict[str, Skill]()
        for offer in shelf.offers:
            if on_trial if offer.on_trial else offer.skill.name not in skills:
                skills[offer.skill.name] = offer.skill
        version = self._record.version(scope)
        return Bank(version=version, sensors=shelf.sensors, skills=tuple(skills.values()))

    def entries(self, scope: str = DEFAULT_SCOPE) -> list[Entry]:
        """Every skill in priority order, and then the last version of each that is retired."""
        rows = [row for row in self._record.rows(scope) if row.slot != "sensor"]
        shelf, scores = self.shelf(scope), self.traffic.scores(scope)
        by_number, last = {row.number: row for row in rows}, {row.name: row for row in rows}
        held = [
            Entry(o.skill, _STATUSES[row.slot], row.reason, row.time, *scores.get(o.number, ()))
            for o in shelf.offers
            if (row := by_number.get(o.number))
        ]
        bodies = {row.name: row.body for row in rows if row.body and row.name not in shelf.versions}
        return held + [
            Entry(Skill.model_validate_json(body), "retired", last[name].reason, last[name].time)
            for name, body in bodies.items()
        ]

    def search(self, query: str, scope: str = DEFAULT_SCOPE, limit: int = 10) -> list[Entry]:
        """The skills, live or on trial, that are nearest in meaning."""
        with self._lock:
            shelf, state = self.shelf(scope), dict(self._current(scope).state)
        found = []
        for name, similarity in self.meaning.nearest(scope, shelf, query, limit).items():
            offer = shelf.versions[name][-1]
            row = state[name, "trial" if offer.on_trial else "live"]
            entry = Entry(offer.skill, _STATUSES[row.slot], row.reason, row.time)
            found.append(replace(entry, similarity=similarity))
        return found

    def history(self, scope: str = DEFAULT_SCOPE) -> list[Change]:
        return _told(self._record.rows(scope))

    def scopes(self) -> list[str]:
        return [row[0] for row in self._record.all("SELECT DISTINCT scope FROM changes ORDER BY 1")]

    @property
    def store(self) -> "BaseStore":
        """The library as a LangGraph store."""
        from .langgraph_store import LibraryStore

        return LibraryStore(self)

    def shelf(self, scope: str) -> Shelf:
        """What agents are served now. It is the same object until the scope changes."""
        return self._current(scope).shelf

    def close(self) -> None:
        self.meaning.close()
        self._record.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _current(self, scope: str) -> _Scope:
        if not isinstance(scope, str) or not scope:
            raise InputError(f"The scope is {scope!r:.60}. Name a task or a tenant with a string.")
        with self._lock:
            own = self._scopes.get(scope) or _Scope()
            if rows := self._record.rows(scope, own.seen):
                own.state |= {(row.name, row.slot): row for row in rows}
                own.seen, own.shelf = rows[-1].number, _shelf(own.state, own.shelf)
                self._scopes[scope] = own
            return own

    def _change(self, scope: str, make: Callable[[State], Iterable[Row]]) -> list[Change]:
        """The rows are made while no other process can write, so they rest on the latest state."""
        with self._lock, self._record.writing():
            own = self._current(scope)
            seen, rows = own.seen, list(make(own.state))
            self._record.append(scope, rows)
        try:
            if self._url:
                self.meaning.index(scope, self.shelf(scope))
        except CosplayError as error:
            logging.getLogger("cosplay").warning("The change is saved, but not sent. %s", error)
        version = self._record.rows(scope, seen)[:1] if rows else []
        return [replace(c, version=r.version, time=r.time) for r in version for c in _told(rows)]

    def _unknown(self, name: str, scope: str) -> InputError:
        names = [entry.skill.name for entry in self.entries(scope)]
        if not names or len(names) > 50:
            return InputError(f"The scope {scope!r} has no skill {name!r}. Check both names.")
        return unknown("skill", name, names)


def _shelf(state: State, old: Shelf) -> Shelf:
    """A version on trial comes just before the live one. Only changed skills are parsed."""
    parsed = {offer.number: offer for offer in old.offers}
    rows = sorted(state.values(), key=lambda row: (row.rank, row.slot == "live"))
    offers = [
        parsed.get(r.number)
        or Offer(r.number, Skill.model_validate_json(r.body), r.slot == "trial")
        for r in rows
        if r.body and r.slot != "sensor"
    ]
    sensors = [Sensor.model_validate_json(r.body) for r in rows if r.body and r.slot == "sensor"]
    return Shelf(offers, sensors)


def _told(rows: Iterable[Row]) -> list[Change]:
    return list(dict.fromkeys(Change(row.version, row.time, row.name, row.reason) for row in rows))

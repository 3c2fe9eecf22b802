"""A library as a LangGraph store. A namespace is a scope split at each `/`, and a key is a name."""

import asyncio
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
)
from pydantic import ValidationError

from ...traces.errors import InputError
from ...traces.storage import explain
from ..skill import Skill
from .library import Entry, Library

FILTERED = 1_000
"""A search with a filter looks among so many of the nearest skills."""


class LibraryStore(BaseStore):
    """A value has a skill's fields and its `status`. Retired skills are left out.

    An agent may write to its store, so a skill that is put goes on trial, and has no evidence.
    """

    def __init__(self, library: Library) -> None:
        self._library = library

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return [self._do(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await asyncio.to_thread(self.batch, list(ops))

    def _do(self, op: Op) -> Result:
        match op:
            case GetOp():
                return next(
                    (i for i in self._items("/".join(op.namespace)) if i.key == op.key), None
                )
            case SearchOp():
                return self._search(op)
            case ListNamespacesOp():
                wanted = op.match_conditions or ()
                fit = (n for n in self._namespaces() if all(_matches(n, each) for each in wanted))
                return sorted({namespace[: op.max_depth] for namespace in fit})[op.offset :][
                    : op.limit
                ]
        self._put(op)
        return None

    def _put(self, op: PutOp) -> None:
        scope = "/".join(op.namespace)
        if op.value is None:
            if op.key in self._library.shelf(scope).versions:
                self._library.retire(op.key, scope)
            return
        fields = {
            key: value for key, value in op.value.items() if key not in ("status", "evidence")
        }
        try:
            skill = Skill.model_validate(fields | {"name": op.key, "origin": "model"})
        except ValidationError as error:
            raise InputError(f"This store holds only skills. {explain(error)}") from None
        self._library.add(skill, scope, live=False)

    def _search(self, op: SearchOp) -> list[SearchItem]:
        prefix, wanted = op.namespace_prefix, op.filter or {}
        if any(isinstance(value, dict) for value in wanted.values()):
            raise InputError(
                "This store filters by equal values. Write one like {'status': 'live'}"
            )
        limit = max(FILTERED * bool(wanted), op.offset + op.limit)
        items = [
            item
            for namespace in self._namespaces()
            if namespace[: len(prefix)] == prefix
            for item in self._items("/".join(namespace), op.query, limit)
            if all(item.value.get(key) == value for key, value in wanted.items())
        ]
        return sorted(items, key=lambda item: -(item.score or 0))[op.offset :][: op.limit]

    def _namespaces(self) -> list[tuple[str, ...]]:
        return [tuple(scope.split("/")) for scope in self._library.scopes()]

    def _items(self, scope: str, query: str | None = None, limit: int = 0) -> list[SearchItem]:
        """One for each name: the live version, if there is one."""
        library, chosen = self._library, dict[str, Entry]()
        for entry in library.search(query, scope, limit) if query else library.entries(scope):
            if entry.status == "live" or (
                entry.status == "on trial" and entry.skill.name not in chosen
            ):
                chosen[entry.skill.name] = entry
        return [_item(scope, entry) for entry in chosen.values()]


def _item(scope: str, entry: Entry) -> SearchItem:
    value: dict[str, Any] = entry.skill.model_dump(mode="json") | {"status": entry.status}
    time = datetime.fromisoformat(entry.time).replace(tzinfo=UTC)
    return SearchItem(
        tuple(scope.split("/")), entry.skill.name, value, time, time, entry.similarity
    )


def _matches(namespace: tuple[str, ...], condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(namespace[::step], condition.path[::step], strict=False)
    return len(namespace) >= len(condition.path) and all(b in ("*", a) for a, b in pairs)

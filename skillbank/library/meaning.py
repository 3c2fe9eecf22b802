"""Finds a library's skills by meaning, in Qdrant: embedded in this process, or on a server.

The library's file keeps each vector, so Qdrant can always be filled again. Embedded Qdrant admits
one process to a folder and filters slowly, so each process has its own in memory, with a collection
for each scope. A server has one lasting collection for the library, filtered by scope.
"""

import json
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property, lru_cache
from threading import RLock
from typing import TYPE_CHECKING
from uuid import NAMESPACE_URL, uuid4, uuid5

import numpy as np

from ...llm.embedders import MINILM, Encoder, load_encoder
from ...traces.errors import CosplayError, InputError
from ...traces.secrets import redacted
from ..skill import Skill
from ..store import description
from .record import Record
from .shelf import Offer, Shelf

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

TIMEOUT, BATCH, LONGEST_QUERY = 5, 256, 400
REST = 60
"""The seconds for which agents do not wait for a server that has failed."""


class Meaning:
    """Any thread may use it."""

    def __init__(self, record: Record, embedder: str | None, url: str | None) -> None:
        self._record, self._url, self._lock = record, url, RLock()
        self._embedder = self._setting("embedder") or embedder or MINILM
        if embedder not in (None, self._embedder):
            raise InputError(
                f"{record.path.parent} was embedded with {self._embedder}, not {embedder}. "
                "Leave out `embedder`, or add its skills to a new library."
            )
        self._indexed: dict[str, tuple[Shelf, dict[str, int]]] = {}
        self._failed_at = -math.inf
        self._query: Callable[[str], list[float]] = lru_cache(1024)(self._embedded)

    @property
    def is_resting(self) -> bool:
        return time.monotonic() < self._failed_at + REST

    def embed(self, skills: Sequence[Skill]) -> None:
        """Keep a vector for each. This comes before a change, which should not hold others up."""
        known = "SELECT 1 FROM vectors WHERE text = ?"
        texts = [
            t for t in dict.fromkeys(map(description, skills)) if not self._record.one(known, t)
        ]
        for start in range(0, len(texts), BATCH):
            vectors = self._encode(batch := texts[start : start + BATCH])
            with self._record.writing():
                for setting in (("embedder", self._embedder), ("id", uuid4().hex)):
                    self._record.all("INSERT OR IGNORE INTO settings VALUES (?, ?)", *setting)
                for text, vector in zip(batch, vectors, strict=True):
                    values = text, _unit(vector).tobytes()
                    self._record.all("INSERT OR IGNORE INTO vectors VALUES (?, ?)", *values)

    def nearest(self, scope: str, shelf: Shelf, query: str, limit: int) -> dict[str, float]:
        """The names of the scope's skills that are nearest, each with its cosine similarity."""
        from qdrant_client.models import FieldCondition, Filter, MatchValue

        if not shelf.offers:
            return {}
        vector = self._query(query[:LONGEST_QUERY])
        own = Filter(must=[FieldCondition(key="scope", match=MatchValue(value=scope))])
        if self._indexed.get(scope, (None,))[0] is not shelf:
            self.index(scope, shelf)
        with self._using(), nullcontext() if self._url else self._lock:
            found = self._client.query_points(
                self._collection(scope),
                query=vector,
                query_filter=own if self._url else None,
                limit=limit,
                with_payload=["name"],
            )
        hits = ((str((hit.payload or {}).get("name")), hit.score) for hit in found.points)
        return {name: score for name, score in hits if name in shelf.versions}

    def index(self, scope: str, shelf: Shelf) -> None:
        """Make Qdrant hold the shelf: a point for each name, whose id never changes."""
        from qdrant_client.models import PointIdsList, PointStruct

        asked_at = time.monotonic()
        with self._lock, self._using():
            if self._failed_at > asked_at:  # While this thread waited for the lock.
                raise TimeoutError
            indexed, held = self._indexed.get(scope, (None, {}))
            if indexed is shelf or not self._setting("id"):
                return
            collection = self._collection(scope)
            held = held if indexed else self._opened(scope, collection)
            offers = {name: own[-1] for name, own in shelf.versions.items()}
            new = [offer for name, offer in offers.items() if held.get(name) != offer.number]
            for start in range(0, len(new), BATCH):
                points = [
                    PointStruct(
                        id=_id(scope, offer.skill.name),
                        vector=self._vector(description(offer.skill)),
                        payload=self._payload(scope, offer),
                    )
                    for offer in new[start : start + BATCH]
                ]
                self._client.upsert(collection, points)
            if gone := held.keys() - offers.keys():
                self._client.delete(collection, PointIdsList(points=[_id(scope, n) for n in gone]))
            self._indexed[scope] = shelf, {name: offer.number for name, offer in offers.items()}

    def close(self) -> None:
        if "_client" in vars(self):
            self._client.close()

    @cached_property
    def _client(self) -> "QdrantClient":
        from qdrant_client import QdrantClient

        if not self._url:
            return QdrantClient(":memory:")
        key = os.environ.get("QDRANT_API_KEY")
        return QdrantClient(self._url, api_key=key, timeout=TIMEOUT, check_compatibility=False)

    @cached_property
    def _encode(self) -> Encoder:
        return load_encoder(self._embedder)

    def _embedded(self, text: str) -> list[float]:
        return list(_unit(self._encode([text])[0]).tolist())

    def _vector(self, text: str) -> list[float]:
        stored = self._record.one("SELECT vector FROM vectors WHERE text = ?", text)
        return list(np.frombuffer(stored, np.float32).tolist()) if stored else self._embedded(text)

    def _payload(self, scope: str, offer: Offer) -> dict[str, object]:
        """A server also gets the whole skill, for other programs to read."""
        brief: dict[str, object] = {
            "scope": scope,
            "name": offer.skill.name,
            "number": offer.number,
        }
        if not self._url:
            return brief
        return brief | {"on_trial": offer.on_trial, "skill": offer.skill.model_dump(mode="json")}

    def _collection(self, scope: str) -> str:
        return f"cosplay-library-{self._setting('id')}" if self._url else _id(scope, "")

    def _opened(self, scope: str, collection: str) -> dict[str, int]:
        """Make the collection if it is missing. Returns the number of each skill that it holds."""
        from qdrant_client import models

        if not self._client.collection_exists(collection):
            size = self._record.one("SELECT length(vector) / 4 FROM vectors LIMIT 1")
            shape = models.VectorParams(size=size, distance=models.Distance.DOT)
            self._client.create_collection(collection, shape)
            if self._url:
                keyword = models.PayloadSchemaType.KEYWORD
                self._client.create_payload_index(collection, "scope", keyword)
        own = models.FieldCondition(key="scope", match=models.MatchValue(value=scope))
        held, offset = dict[str, int](), None
        while True:
            points, offset = self._client.scroll(
                collection,
                models.Filter(must=[own]),
                limit=4 * BATCH,
                offset=offset,
                with_payload=["name", "number"],
            )
            held |= {p.payload["name"]: p.payload["number"] for p in points if p.payload}
            if offset is None:
                return held

    def _setting(self, name: str) -> str | None:
        value: str | None = self._record.one("SELECT value FROM settings WHERE name = ?", name)
        return value

    @contextmanager
    def _using(self) -> Iterator[None]:
        """After a fault, what Qdrant holds is looked up anew."""
        try:
            yield
        except CosplayError:
            raise
        except Exception as error:
            self._indexed, self._failed_at = {}, time.monotonic()
            kind = type(getattr(error, "source", error)).__name__
            raise CosplayError(
                f"Cannot use Qdrant at {redacted(self._url or 'memory')} ({kind}). "
                "Check the server and QDRANT_API_KEY, or leave out `url`."
            ) from error


def _id(scope: str, name: str) -> str:
    return str(uuid5(NAMESPACE_URL, json.dumps([scope, name])))


def _unit(vector: Sequence[float]) -> "np.typing.NDArray[np.float32]":
    """Of length 1, so that a dot product, which Qdrant computes faster, is the cosine."""
    array = np.array(vector, np.float32)
    return np.divide(array, np.linalg.norm(array) or 1, dtype=np.float32)

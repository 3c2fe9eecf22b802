"""The live skills, in Qdrant, and their retrieval.

Each bank has a collection named after its content, so the store is only ever an index of the
saved banks, and is built again on first use. Retrieval is always in this process. A server gets a
copy of the live bank for other programs to query, and no run depends on the server once begun.
"""

import asyncio
import math
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..llm.embedders import Embedder
from ..traces.errors import RunStoppedError
from ..traces.records import Facts
from .server_copy import ServerCopy
from .skill import Bank, Skill

# The paper's weights. Its applicability term is a filter here, since preconditions are exact.
RELEVANCE, PASS_RATE, EXPLORATION = 0.4, 0.3, 0.15
UNKNOWN_PASS_RATE = 0.5


class SkillStore:
    """Use it from one thread: embedded Qdrant is not thread-safe."""

    def __init__(
        self,
        embedder: Embedder,
        location: Path | str | None = None,
        *,
        owner: str = "cosplay",
        api_key: str | None = None,
    ) -> None:
        """`location` is a folder, a server's URL, or None for memory.

        Collections are prefixed with `owner`, and no others are ever touched.
        """
        from qdrant_client import QdrantClient

        self._embed, self._prefix = embedder, f"{owner}-"
        self._folder = location if isinstance(location, Path) else None
        self._server = ServerCopy(location, api_key) if isinstance(location, str) else None
        self._indexed = set[str]()
        self._latest: tuple[Bank, str] | None = None
        self._indexing = asyncio.Lock()
        if self._folder is None:
            self._client = QdrantClient(":memory:")
            return
        # What is there may be half written or untrusted, and Qdrant would unpickle it.
        shutil.rmtree(self._folder, ignore_errors=True)
        with self._using():
            self._folder.unlink(missing_ok=True)
            self._client = QdrantClient(path=str(self._folder))

    async def retrieve(
        self, bank: Bank, query: str, facts: Facts, uses: Mapping[str, int], limit: int
    ) -> list[Skill]:
        """The best skills whose preconditions hold, in priority order.

        The applicable skill of highest priority is always among them. `uses` counts earlier
        selections, so that seldom-tried skills get a bonus.
        """
        applicable = list(bank.applicable(facts))
        if len(applicable) <= limit:
            return applicable
        similarity = await self.similarities(bank, query)
        first, *others = applicable
        others.sort(key=lambda skill: -_merit(skill, similarity[skill.name], uses))
        return [skill for skill in applicable if skill is first or skill in others[: limit - 1]]

    async def similarities(self, bank: Bank, query: str) -> dict[str, float]:
        """The cosine similarity of each skill to the query, by the skill's name."""
        collection, vector = await self._index(bank), await self._embed(query)
        with self._using():
            found = self._client.query_points(
                collection, query=vector, limit=len(bank.skills), with_payload=False
            )
        return {bank.skills[int(hit.id)].name: hit.score for hit in found.points}

    async def publish(self, bank: Bank) -> None:
        """Make this the only bank in the store."""
        live, self._latest = await self._index(bank) if bank.skills else None, None
        with self._using():
            for collection in self._client.get_collections().collections:
                if collection.name.startswith(self._prefix) and collection.name != live:
                    self._client.delete_collection(collection.name)
                    self._indexed.discard(collection.name)
        if self._server:
            await self._server.update(self._client, self._prefix, live)

    def close(self) -> None:
        self._client.close()

    async def _index(self, bank: Bank) -> str:
        from qdrant_client.models import Distance, PointStruct, VectorParams

        if self._latest and self._latest[0] is bank:
            return self._latest[1]
        name = self._prefix + bank.digest()
        async with self._indexing:
            if name not in self._indexed:
                vectors = [await self._embed(description(skill)) for skill in bank.skills]
                points = [
                    PointStruct(id=rank, vector=vectors[rank], payload=s.model_dump(mode="json"))
                    for rank, s in enumerate(bank.skills)
                ]
                shape = VectorParams(size=len(vectors[0]), distance=Distance.COSINE)
                with self._using():
                    self._client.create_collection(name, shape)
                    self._client.upsert(name, points)
                self._indexed.add(name)
        self._latest = bank, name
        return name

    @contextmanager
    def _using(self) -> Iterator[None]:
        """A fault of the store is no fault of the episode that meets it, so it stops the run."""
        try:
            yield
        except Exception as error:
            raise RunStoppedError(
                f"Qdrant failed in {self._folder or 'memory'} ({type(error).__name__}: {error}). "
                "Check that there is space."
            ) from error


def description(skill: Skill) -> str:
    prose = dict.fromkeys([skill.summary, *(step.say for step in skill.plan if not skill.mined)])
    return " ".join([*prose, *map(str, skill.requires), *map(str, skill.ensures)])


def _merit(skill: Skill, relevance: float, uses: Mapping[str, int]) -> float:
    pass_rate = skill.evidence.pass_rate
    novelty = math.sqrt(math.log(sum(uses.values()) + 1) / (uses.get(skill.name, 0) + 1))
    return (
        RELEVANCE * relevance
        + PASS_RATE * (UNKNOWN_PASS_RATE if pass_rate is None else pass_rate)
        + EXPLORATION * novelty
    )

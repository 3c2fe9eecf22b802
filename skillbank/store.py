"""The live skills, in Qdrant, and their retrieval.

Each bank has a collection named after its content, so the store is only ever an index of the
saved banks: whatever is missing or half written is built again on first use.
"""

import asyncio
import math
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

from ..llm.embedders import Embedder
from ..traces.errors import CosplayError
from ..traces.records import Facts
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
        self._indexed: set[str] = set()
        self._indexing = asyncio.Lock()
        if isinstance(location, Path):
            self._client = QdrantClient(path=str(location))
            return
        self._client = QdrantClient(
            location or ":memory:", api_key=api_key, check_compatibility=False
        )
        try:
            self._client.get_collections()
        except Exception as error:
            raise CosplayError(
                f"Cannot use Qdrant at {location} ({type(error).__name__}). "
                "Check the server and QDRANT_API_KEY, or leave out qdrant_url."
            ) from error

    async def retrieve(
        self, bank: Bank, query: str, facts: Facts, uses: Mapping[str, int], limit: int
    ) -> list[Skill]:
        """The best skills whose preconditions hold, in priority order.

        The applicable skill of highest priority is always among them. `uses` counts earlier
        selections, so that seldom-tried skills get a bonus.
        """
        from qdrant_client.models import Filter, HasIdCondition

        applicable = [rank for rank, skill in enumerate(bank.skills) if skill.applies(facts)]
        if not applicable:
            return []
        hits = self._client.query_points(
            await self._index(bank),
            query=await self._embed(query),
            query_filter=Filter(must=[HasIdCondition(has_id=list(applicable))]),
            limit=len(applicable),
        ).points
        skills = {int(hit.id): Skill.model_validate(hit.payload) for hit in hits}
        merit = {int(hit.id): _merit(skills[int(hit.id)], hit.score, uses) for hit in hits}
        first, *others = applicable
        others.sort(key=lambda rank: -merit[rank])
        return [skills[rank] for rank in sorted([first, *others[: limit - 1]])]

    async def publish(self, bank: Bank) -> None:
        """Make this the only bank in the store."""
        live = await self._index(bank) if bank.skills else None
        for collection in self._client.get_collections().collections:
            if collection.name.startswith(self._prefix) and collection.name != live:
                self._client.delete_collection(collection.name)
                self._indexed.discard(collection.name)

    def close(self) -> None:
        self._client.close()

    async def _index(self, bank: Bank) -> str:
        from qdrant_client.models import Distance, PointStruct, VectorParams

        name = self._prefix + sha256(bank.model_dump_json().encode()).hexdigest()[:16]
        async with self._indexing:
            if name in self._indexed:
                return name
            vectors = [await self._embed(_description(skill)) for skill in bank.skills]
            points = [
                PointStruct(id=rank, vector=vectors[rank], payload=skill.model_dump(mode="json"))
                for rank, skill in enumerate(bank.skills)
            ]
            if self._client.collection_exists(name):
                self._client.delete_collection(name)
            shape = VectorParams(size=len(vectors[0]), distance=Distance.COSINE)
            self._client.create_collection(name, shape)
            self._client.upsert(name, points)
            self._indexed.add(name)
        return name


def _description(skill: Skill) -> str:
    return " ".join([skill.summary, *map(str, skill.requires), *map(str, skill.ensures)])


def _merit(skill: Skill, relevance: float, uses: Mapping[str, int]) -> float:
    pass_rate = skill.evidence.pass_rate
    novelty = math.sqrt(math.log(sum(uses.values()) + 1) / (uses.get(skill.name, 0) + 1))
    return (
        RELEVANCE * relevance
        + PASS_RATE * (UNKNOWN_PASS_RATE if pass_rate is None else pass_rate)
        + EXPLORATION * novelty
    )

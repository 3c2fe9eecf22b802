"""Keeps a copy of the live bank on a Qdrant server. A slow or failing server stops no run."""

import logging
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from ..traces.errors import CosplayError

if TYPE_CHECKING:
    from qdrant_client import QdrantClient

TIMEOUT = 30
"""Seconds, for each call."""

log = logging.getLogger(__name__)


class ServerCopy:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._url, self._api_key = url, api_key
        self._begun = False
        self._copied: str | None = None

    async def update(self, source: "QdrantClient", prefix: str, live: str | None) -> None:
        """Make `live` the server's only collection with the prefix.

        A wrong address or key is an error the first time. The next update repairs any other fault.
        """
        first, self._begun = not self._begun, True
        try:
            await self._copy(source, prefix, live)
        except Exception as error:
            self._copied, kind = None, type(getattr(error, "source", error)).__name__
            if first and not _is_passing(error):
                raise CosplayError(
                    f"Cannot use Qdrant at {self._url} ({kind}). "
                    "Check the server and QDRANT_API_KEY, or leave out qdrant_url."
                ) from error
            log.warning(
                "The bank's copy at %s is out of date (%s). The run does not need that copy, and "
                "sends it again after the next round or when it is resumed.",
                *(self._url, kind),
            )

    async def _copy(self, source: "QdrantClient", prefix: str, live: str | None) -> None:
        from qdrant_client import AsyncQdrantClient
        from qdrant_client.models import PointStruct

        server = AsyncQdrantClient(
            self._url, api_key=self._api_key, timeout=TIMEOUT, check_compatibility=False
        )
        async with AsyncExitStack() as stack:
            stack.push_async_callback(server.close)
            names = {each.name for each in (await server.get_collections()).collections}
            if live and (live != self._copied or live not in names):
                if live in names:  # It may be half written, or have another embedder's vectors.
                    await server.delete_collection(live)
                shape = source.get_collection(live).config.params.vectors
                records, _ = source.scroll(live, limit=source.count(live).count, with_vectors=True)
                points = [PointStruct(id=r.id, vector=r.vector, payload=r.payload) for r in records]
                await server.create_collection(live, shape)
                await server.upsert(live, points)
            self._copied = live
            for name in names - {live}:
                if name.startswith(prefix):
                    await server.delete_collection(name)


def _is_passing(error: Exception) -> bool:
    """Whether the server is there, and is only slow or busy."""
    status = getattr(error, "status_code", None) or 0
    kind = type(getattr(error, "source", error)).__name__
    busy = kind in ("ReadTimeout", "WriteTimeout", "ResourceExhaustedResponse")
    return busy or status in (408, 429) or status >= 500

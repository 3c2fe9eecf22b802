"""Text embeddings for retrieval, computed in this process. Neither kind needs torch."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias
from zlib import crc32

from ..traces.errors import InputError

Embedder: TypeAlias = Callable[[str], Awaitable[list[float]]]

MINILM = "Xenova/all-MiniLM-L6-v2"
LEXICAL = "lexical"
REMEMBERED = 4096


def load_embedder(name: str) -> Embedder:
    """`lexical`, which needs no download, or any model that fastembed knows."""
    return _lexical if name == LEXICAL else cached(_fastembed(name))


def cached(embed: Embedder) -> Embedder:
    vectors: dict[str, list[float]] = {}

    async def recall(text: str) -> list[float]:
        vector = vectors.pop(text, None) or await embed(text)
        vectors[text] = vector
        if len(vectors) > REMEMBERED:
            del vectors[next(iter(vectors))]
        return vector

    return recall


async def _lexical(text: str, size: int = 256) -> list[float]:
    """A hashed bag of words."""
    vector = [0.0] * size
    for word in re.findall(r"[^\W_]+", text.lower()):
        vector[crc32(word.encode()) % size] += 1
    return vector


def _fastembed(name: str) -> Embedder:
    import onnxruntime
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub.constants import HF_HUB_CACHE
    from loguru import logger

    onnxruntime.disable_telemetry_events()
    logger.disable("fastembed")  # It logs each retry of a download, and then raises anyway.
    if all(known["model"] != MINILM for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MINILM, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=MINILM), dim=384
        )
    try:
        # One thread: the texts are short, and idle ONNX threads spin against the language model's.
        model = TextEmbedding(name, cache_dir=str(Path(HF_HUB_CACHE)), threads=1)
    except Exception as error:
        raise InputError(
            f"Cannot load the embedder {name}. Check its name and your connection to "
            f"huggingface.co, or pass --embedder {LEXICAL}, which needs no download."
        ) from error

    aside = ThreadPoolExecutor(1)  # So that other episodes go on meanwhile.

    async def embed(text: str) -> list[float]:
        [vector] = await asyncio.wrap_future(aside.submit(list, model.embed([text])))
        return list(vector.tolist())

    return embed

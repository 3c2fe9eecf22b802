"""Text embeddings for retrieval, computed in this process. Neither kind needs torch."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeAlias
from zlib import crc32

from ..traces.errors import InputError

Embedder: TypeAlias = Callable[[str], Awaitable[list[float]]]
Encoder: TypeAlias = Callable[[Sequence[str]], list[list[float]]]
"""Embeds many texts, and blocks meanwhile."""

MINILM = "Xenova/all-MiniLM-L6-v2"
LEXICAL = "lexical"
REMEMBERED = 4096


def load_encoder(name: str) -> Encoder:
    """`lexical`, which needs no download, or any model that fastembed knows."""
    return (lambda texts: [*map(_lexical, texts)]) if name == LEXICAL else _fastembed(name)


def load_embedder(name: str) -> Embedder:
    encode, aside = load_encoder(name), ThreadPoolExecutor(1)  # So that other episodes go on.

    async def at_once(text: str) -> list[float]:
        return encode([text])[0]

    async def in_a_thread(text: str) -> list[float]:
        return (await asyncio.wrap_future(aside.submit(encode, [text])))[0]

    return at_once if name == LEXICAL else cached(in_a_thread)


def cached(embed: Embedder) -> Embedder:
    vectors: dict[str, list[float]] = {}

    async def recall(text: str) -> list[float]:
        vector = vectors.pop(text, None) or await embed(text)
        vectors[text] = vector
        if len(vectors) > REMEMBERED:
            del vectors[next(iter(vectors))]
        return vector

    return recall


def _lexical(text: str, size: int = 256) -> list[float]:
    """A hashed bag of words."""
    vector = [0.0] * size
    for word in re.findall(r"[^\W_]+", text.lower()):
        vector[crc32(word.encode()) % size] += 1
    return vector


def _fastembed(name: str) -> Encoder:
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
    return lambda texts: [vector.tolist() for vector in model.embed(texts, batch_size=32)]

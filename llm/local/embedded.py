"""A transformers model in this process. Calls from concurrent episodes are batched."""

import asyncio
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...traces.records import Tokens
from ..model import ModelError, Reply, Request
from ..thoughts import without_thoughts
from .decoding import Decoder, Ids, choose, score, write
from .engine import Engine
from .template import Template
from .weights import load_weights

BATCH_TOKENS = 4096
_PAUSE, _LONGEST_WAIT = 0.004, 0.25


@dataclass(frozen=True, slots=True)
class _Waiting:
    adapter: Path | None
    prompt: Ids
    decoder: Decoder
    result: asyncio.Future[list[Tokens]]


class Embedded:
    def __init__(self, name: str) -> None:
        self.base = name
        model, self._tokenizer = load_weights(name)
        self._context: int = model.config.max_position_embeddings
        ends = np.ravel(model.generation_config.eos_token_id or []).tolist()
        self._stops = {self._tokenizer.eos_token_id, *ends}
        self._template = Template(self._tokenizer)
        self._engine = Engine(model)
        self._queue: list[_Waiting] = []
        self._worker: asyncio.Task[None] | None = None

    async def complete(self, request: Request) -> list[Reply]:
        prompt = self._template.prompt(
            request.prompt, bool(request.thinking and not request.forced)
        )
        room = self._context - len(prompt)
        if room <= 0:
            raise ModelError(
                f"A prompt has {len(prompt)} tokens and {self.base} reads {self._context}. "
                "Use --style brief, or a model with a longer context."
            )
        sampling = (request.samples, request.temperature, np.random.default_rng(request.seed))
        texts = self._template.options(request.forced) if request.forced else {}
        if texts:
            planned = next((ids for ids, text in texts.items() if text == request.planned), None)
            decoder = choose(prompt, list(texts), *sampling, planned)
        else:
            decoder = write(prompt, self._stops, min(request.max_tokens, room), *sampling)

        return [
            Reply(
                texts.get(tokens.reply) or self._decode(tokens.reply),
                len(prompt),
                len(tokens.reply),
                cut_off=tokens.reply[-1] not in self._stops,
                tokens=tokens,
            )
            for tokens in await self._run(request.adapter, prompt, decoder)
        ]

    async def log_probs(self, tokens: Tokens, adapter: Path | None) -> list[float]:
        found: list[float] = []
        await self._run(adapter, tokens.prompt, score(tokens, found))
        return found

    async def _run(self, adapter: Path | None, prompt: Ids, decoder: Decoder) -> list[Tokens]:
        waiting = _Waiting(adapter, prompt, decoder, asyncio.Future())
        self._queue.append(waiting)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._serve())
        return await waiting.result

    async def _serve(self) -> None:
        while self._queue:
            await _until_idle()
            batch = self._next_batch()
            prompts, decoders = [w.prompt for w in batch], [w.decoder for w in batch]
            running = asyncio.to_thread(self._engine.run, batch[0].adapter, prompts, decoders)
            [outcome] = await asyncio.gather(running, return_exceptions=True)
            for index, waiting in enumerate(batch):
                if waiting.result.cancelled():
                    continue
                if isinstance(outcome, BaseException):
                    waiting.result.set_exception(outcome)
                else:
                    waiting.result.set_result(outcome[index])

    def _next_batch(self) -> list[_Waiting]:
        """The oldest call, and as many others on its adapter as fit."""
        batch, later, tokens = self._queue[:1], [], len(self._queue[0].prompt)
        for waiting in self._queue[1:]:
            if waiting.adapter == batch[0].adapter and tokens + len(waiting.prompt) <= BATCH_TOKENS:
                batch.append(waiting)
                tokens += len(waiting.prompt)
            else:
                later.append(waiting)
        self._queue = later
        return batch

    def _decode(self, reply: Ids) -> str:
        # Special tokens stay, since some models mark their thoughts with them.
        return without_thoughts(self._tokenizer.decode([t for t in reply if t not in self._stops]))


async def _until_idle() -> None:
    """Let a batch fill: wait until the event loop is idle, so every episode has made its call."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        used = time.thread_time()
        await asyncio.sleep(_PAUSE)
        if time.thread_time() - used < _PAUSE / 8:
            return

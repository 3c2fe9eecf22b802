"""A transformers model in this process. Calls from concurrent episodes are batched."""

import asyncio
import re
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..traces.records import Prompt, Tokens
from .decoding import Decoder, Ids, choose, write
from .engine import Engine
from .model import ModelError, Reply, Request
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
        self.name = name
        model, self._tokenizer = load_weights(name)
        self.parameters: int = model.num_parameters()
        self._context: int = model.config.max_position_embeddings
        ends = np.ravel(model.generation_config.eos_token_id or []).tolist()
        self._stops = {self._tokenizer.eos_token_id, *ends}
        self._control = re.compile("|".join(map(re.escape, self._tokenizer.get_added_vocab())))
        self._engine = Engine(model)
        self._queue: list[_Waiting] = []
        self._worker: asyncio.Task[None] | None = None

    async def complete(self, request: Request) -> list[Reply]:
        prompt = self._encode(request.prompt)
        room = self._context - len(prompt)
        if room <= 0:
            raise ModelError(
                f"A prompt has {len(prompt)} tokens and {self.name} reads {self._context}. "
                "Use --style brief, or a model with a longer context."
            )
        sampling = (request.samples, request.temperature, np.random.default_rng(request.seed))
        texts = self._options(request.choices) if request.choices else {}
        if texts:
            decoder = choose(prompt, list(texts), *sampling)
        else:
            decoder = write(prompt, self._stops, min(request.max_tokens, room), *sampling)

        waiting = _Waiting(request.adapter, prompt, decoder, asyncio.Future())
        self._queue.append(waiting)
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._serve())
        return [
            Reply(
                texts.get(tokens.reply) or self._decode(tokens.reply),
                len(prompt),
                len(tokens.reply),
                cut_off=tokens.reply[-1] not in self._stops,
                tokens=tokens,
            )
            for tokens in await waiting.result
        ]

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

    def _encode(self, prompt: Prompt) -> Ids:
        messages = [
            {"role": "system", "content": self._defuse(prompt.system)},
            {"role": "user", "content": self._defuse(prompt.user)},
        ]
        text = self._tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _options(self, choices: tuple[str, ...]) -> dict[Ids, str]:
        texts = [self._defuse(choice) for choice in choices]
        encoded = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        end = self._tokenizer.eos_token_id
        return {(*ids, end): choice for ids, choice in zip(encoded, choices, strict=True)}

    def _decode(self, reply: Ids) -> str:
        return str(self._tokenizer.decode(reply, skip_special_tokens=True)).strip()

    def _defuse(self, text: str) -> str:
        """Break up control tokens, so that a game's or a player's text stays text."""
        return self._control.sub(lambda found: f"{found[0][:1]} {found[0][1:]}", text)


async def _until_idle() -> None:
    """Wait until every other episode is waiting too, which shows as an event loop at rest."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < deadline:
        used = time.thread_time()
        await asyncio.sleep(_PAUSE)
        if time.thread_time() - used < _PAUSE / 8:
            return

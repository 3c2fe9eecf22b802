"""Runs a batch of decoders through one model, caching the prefixes that their prompts share."""

from collections import OrderedDict
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from peft import PeftModel
from transformers import DynamicCache

from ...traces.errors import InputError
from ...traces.records import Tokens
from ..adapters import weights_in
from .decoding import Decoder, Ids, Query
from .threads import Threads
from .tree import TokenTree, uses_long_rope

MAX_ADAPTERS = 8
REMEMBERED = 8192
"""So many hidden states are kept for the forks of constrained replies, which often come again."""


class Engine:
    """Not thread-safe. An adapter's folder must never change once it has been used."""

    _hidden: list[torch.Tensor]

    def __init__(self, model: Any) -> None:
        self._model, self._decoder = model, model.get_decoder()
        for layer in self._decoder.modules() if model.device.type == "cpu" else ():
            if isinstance(layer, torch.nn.Linear):  # Stored by column, it multiplies faster.
                layer.weight.data = layer.weight.data.T.contiguous().T
        # The argument's name depends on the version of transformers.
        arguments = signature(self._decoder.forward).parameters
        self._cache_argument = "cache" if "cache" in arguments else "past_key_values"
        self._threads = Threads()
        self._peft: Any = None
        self._loaded: dict[Path, str] = {}
        self._loads = 0
        self._adapter: Path | None = None
        self._forks = OrderedDict[tuple[Path | None, int, int], torch.Tensor]()
        self._forget()

    def run(
        self, adapter: Path | None, prompts: Sequence[Ids], decoders: Sequence[Decoder]
    ) -> list[list[Tokens]]:
        try:
            with self._using(adapter), torch.no_grad():
                self._keep(prompts)
                return self._decode(decoders)
        except BaseException:
            self._forget()  # The tree may now be ahead of the cache.
            raise

    def _decode(self, decoders: Sequence[Decoder]) -> list[list[Tokens]]:
        results: dict[int, list[Tokens]] = {}
        answers: dict[int, Any] = dict.fromkeys(range(len(decoders)))
        while answers:
            asked: dict[int, list[Query]] = {}
            for index, answer in answers.items():
                try:
                    asked[index] = decoders[index].send(answer)
                except StopIteration as finished:
                    results[index] = finished.value
            logits = iter(self._logits([query for batch in asked.values() for query in batch]))
            answers = {index: [next(logits) for _ in batch] for index, batch in asked.items()}
        return [results[index] for index in range(len(decoders))]

    def _logits(self, queries: Sequence[Query]) -> list[NDArray[np.float64]]:
        ends, config = dict[int, int](), self._model.config
        keys = [(self._adapter, len(prefix), hash(prefix)) for prefix, _ in queries]
        states = {n: self._forks[key] for n, key in enumerate(keys) if key in self._forks}
        for long in (False, True):
            known = len(self._tree)
            for index, (prefix, _) in enumerate(queries):
                if index not in states and uses_long_rope(config, prefix) == long:
                    ends[index] = self._tree.add(prefix)[-1]
            if len(self._tree) > known:
                self._read(start=known)
        states |= {index: self._hidden[end] for index, end in ends.items()}
        for index in (index for index, (_, tokens) in enumerate(queries) if tokens is not None):
            if index in ends:  # A copy, or it would hold the memory of its whole pass.
                self._forks[keys[index]] = states[index].clone()
            self._forks.move_to_end(keys[index])
        while len(self._forks) > REMEMBERED:
            self._forks.popitem(last=False)
        head = self._model.get_output_embeddings().weight
        logits = [
            (head if tokens is None else head[list(tokens)]) @ states[index]
            for index, (_, tokens) in enumerate(queries)
        ]
        return [row.cpu().double().numpy() for row in logits]

    def _read(self, start: int) -> None:
        self._threads.adjust()
        inputs = self._tree.inputs(self._model.device, self._model.dtype, start)
        output = self._decoder(**inputs, **{self._cache_argument: self._cache}, use_cache=True)
        self._hidden.extend(output.last_hidden_state[0])

    def _keep(self, prompts: Sequence[Ids]) -> None:
        kept = self._tree.prune(prompts)
        if not kept:
            self._forget()
        if not kept or kept == list(range(len(self._hidden))):
            return
        self._hidden = [self._hidden[node] for node in kept]
        for layer in self._cache.layers:
            layer.keys, layer.values = layer.keys[:, :, kept], layer.values[:, :, kept]

    def _forget(self) -> None:
        self._tree = TokenTree(self._model.config)
        self._cache: Any = DynamicCache()
        self._hidden = []

    def _using(self, adapter: Path | None) -> AbstractContextManager[Any]:
        if adapter != self._adapter:
            self._forget()
            if adapter:
                name = self._loaded.get(adapter) or self._load(adapter)
                self._peft.set_adapter(name, inference_mode=True)
            self._adapter = adapter
        return self._peft.disable_adapter() if self._peft and not adapter else nullcontext()

    def _load(self, adapter: Path) -> str:
        weights_in(adapter)
        self._loads += 1
        name = f"adapter_{self._loads}"
        try:
            if self._peft:
                self._peft.load_adapter(str(adapter), name)
            else:
                self._peft = PeftModel.from_pretrained(self._model, str(adapter), name)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0][:200]
            raise InputError(
                f"Cannot load the adapter {adapter} ({cause}). Restore it, or start a new run."
            ) from error
        self._loaded[adapter] = name
        if len(self._loaded) > MAX_ADAPTERS:
            self._peft.set_adapter(name, inference_mode=True)
            self._peft.delete_adapter(self._loaded.pop(next(iter(self._loaded))))
        return name

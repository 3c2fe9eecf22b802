"""Token sequences packed into one tree, so that a shared prefix goes through the model once.

Each token attends to its ancestors alone and sits at its own depth, so the results equal those of
running each sequence separately.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

# The families that have a sliding window. Any other ignores that setting.
_EVERY_LAYER_SLIDES = ("mistral", "phi3")
_SOME_LAYERS_SLIDE = ("qwen2", "qwen3", "smollm3")


def uses_long_rope(config: Any, tokens: Sequence[int]) -> bool:
    """Whether the model encodes this sequence's positions with LongRoPE's long factors.

    The model decides that for a whole pass. So a sequence that uses them shares neither a prefix
    nor a pass with a sequence that does not.
    """
    rope = config.rope_parameters
    return rope["rope_type"] == "longrope" and len(tokens) > int(
        rope["original_max_position_embeddings"]
    )


class TokenTree:
    def __init__(self, config: Any) -> None:
        self._config = config
        # Keyed by (parent, token), in the order of the nodes' numbers. Parents come first.
        self._nodes: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def add(self, tokens: Sequence[int]) -> list[int]:
        """The node of each token of the sequence."""
        return self._grow(self._root(tokens), tokens)

    def prune(self, sequences: Iterable[Sequence[int]]) -> list[int]:
        """Keep only prefixes of these sequences. Returns the old number of each node kept."""
        old, self._nodes = self._nodes, {}
        kept: dict[int, None] = {}
        for tokens in sequences:
            node, shared = self._root(tokens), 0
            while shared < len(tokens) and (node, tokens[shared]) in old:
                node = old[node, tokens[shared]]
                kept[node] = None
                shared += 1
            self._grow(self._root(tokens), tokens[:shared])
        return list(kept)

    def inputs(self, device: torch.device, dtype: torch.dtype, start: int = 0) -> dict[str, Any]:
        """Model inputs for the nodes from `start` on. Earlier ones must be in the model's cache."""
        parents, tokens = zip(*self._nodes, strict=True)
        sees = np.zeros((len(self) - start, len(self)), bool)
        for row, node in enumerate(range(start, len(self))):
            sees[row, node] = True
            parent = parents[node]
            if parent >= start:
                sees[row] |= sees[parent - start]
                continue
            while parent >= 0:
                sees[row, parent] = True
                parent = parents[parent]
        return {
            "input_ids": torch.tensor([tokens[start:]], device=device),
            "position_ids": torch.from_numpy(sees.sum(axis=1) - 1)[None].to(device),
            "attention_mask": self._masks(sees, device, dtype),
        }

    def _masks(self, sees: NDArray[np.bool], device: torch.device, dtype: torch.dtype) -> Any:
        """transformers uses a 4-D mask as it is given, so the sliding window is applied here."""

        def mask(seen: NDArray[np.bool]) -> torch.Tensor:
            hidden = torch.from_numpy(~seen).to(device)
            zeros = torch.zeros(seen.shape, device=device, dtype=dtype)
            return zeros.masked_fill(hidden, torch.finfo(dtype).min)[None, None]

        config, family = self._config, self._config.model_type
        if family not in (*_EVERY_LAYER_SLIDES, *_SOME_LAYERS_SLIDE) or not config.sliding_window:
            return mask(sees)
        depths = self._depths()
        near = sees & (depths > depths[-len(sees) :, None] - config.sliding_window)
        if family in _EVERY_LAYER_SLIDES:
            return mask(near)
        by_kind = {"full_attention": sees, "sliding_attention": near}
        return {kind: mask(by_kind[kind]) for kind in set(config.layer_types)}

    def _depths(self) -> NDArray[np.int64]:
        depths: list[int] = []
        for parent, _ in self._nodes:
            depths.append(depths[parent] + 1 if parent >= 0 else 0)
        return np.array(depths)

    def _root(self, tokens: Sequence[int]) -> int:
        return -2 if uses_long_rope(self._config, tokens) else -1

    def _grow(self, node: int, tokens: Iterable[int]) -> list[int]:
        nodes = self._nodes
        return [node := nodes.setdefault((node, token), len(nodes)) for token in tokens]

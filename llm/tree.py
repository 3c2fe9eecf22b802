"""Token sequences packed into one tree, so that a shared prefix goes through the model once.

Each token attends to its ancestors alone and sits at its own depth, so the results equal those of
running every sequence apart.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

_ROOT = -1


class TokenTree:
    def __init__(self) -> None:
        # Keyed by (parent, token), in the order of the nodes' numbers. Parents come first.
        self._nodes: dict[tuple[int, int], int] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def add(self, tokens: Iterable[int]) -> list[int]:
        """The node of each token of the sequence."""
        node, nodes = _ROOT, self._nodes
        return [node := nodes.setdefault((node, token), len(nodes)) for token in tokens]

    def prune(self, sequences: Iterable[Sequence[int]]) -> list[int]:
        """Keep only prefixes of these sequences. Returns the old number of each node kept."""
        old, self._nodes = self._nodes, {}
        kept: dict[int, None] = {}
        for tokens in sequences:
            node, shared = _ROOT, 0
            while shared < len(tokens) and (node, tokens[shared]) in old:
                node = old[node, tokens[shared]]
                kept[node] = None
                shared += 1
            self.add(tokens[:shared])
        return list(kept)

    def inputs(
        self, device: torch.device, dtype: torch.dtype, start: int = 0
    ) -> dict[str, torch.Tensor]:
        """Model inputs for the nodes from `start` on. Earlier ones must be in the model's cache."""
        parents, tokens = zip(*self._nodes, strict=True)
        sees = np.zeros((len(self) - start, len(self)), bool)
        for row, node in enumerate(range(start, len(self))):
            sees[row, node] = True
            parent = parents[node]
            if parent >= start:
                sees[row] |= sees[parent - start]
                continue
            while parent != _ROOT:
                sees[row, parent] = True
                parent = parents[parent]
        hidden = torch.from_numpy(~sees).to(device)
        mask = torch.zeros(sees.shape, device=device, dtype=dtype)
        return {
            "input_ids": torch.tensor([tokens[start:]], device=device),
            "position_ids": torch.from_numpy(sees.sum(axis=1) - 1)[None].to(device),
            "attention_mask": mask.masked_fill(hidden, torch.finfo(dtype).min)[None, None],
        }

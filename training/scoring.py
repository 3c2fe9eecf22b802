"""Log-probabilities of logged replies, under the same constraint that they were sampled under."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils.rnn import pad_sequence
from torch.utils.checkpoint import checkpoint

from ..llm.local.decoding import Ids
from ..llm.local.tree import TokenTree, uses_long_rope
from ..traces.records import Group, Tokens
from . import distributed
from .plan import PASS_TOKENS

LOGIT_ROWS = 512
"""Logits exist for this many tokens at a time. A long group's would outweigh an 8B model."""


def token_log_probs(model: Any, replies: Sequence[Tokens]) -> tuple[torch.Tensor, torch.Tensor]:
    """The log-probability and the entropy at each token, as two zero-padded matrices.

    Shared prefixes are computed once. A forced token is certain, so it costs no logits, and the
    forced tail of a reply is never read at all.
    """
    config, places, states, chosen, supports = _bare(model).config, [], [], [], []
    for rows in _passes(replies, config):
        tree, nodes = TokenTree(config), []
        for row in rows:
            tokens = replies[row]
            path = tree.add(_read(tokens))
            for position in _free(tokens):
                places.append((row, position))
                nodes.append(path[len(tokens.prompt) + position - 1])
                chosen.append(tokens.reply[position])
                supports.append(tokens.allowed[position] if tokens.allowed else ())
        states.append(_last_hidden_state(model, tree)[nodes])

    head, hidden = _bare(model).get_output_embeddings().weight, torch.cat(states)
    spans = [slice(n, n + LOGIT_ROWS) for n in range(0, len(chosen) or 1, LOGIT_ROWS)]
    parts = [
        checkpoint(_picked, head, hidden[span], chosen[span], supports[span], use_reentrant=False)
        for span in spans
    ]
    picked, entropy = (torch.cat(column) for column in zip(*parts, strict=True))
    blank = pad_sequence([picked.new_zeros(len(t.reply)) for t in replies], batch_first=True)
    where = torch.tensor(places, device=head.device, dtype=torch.long).reshape(-1, 2).unbind(dim=1)
    return blank.index_put(where, picked), blank.index_put(where, entropy)


def likelihoods(model: Any, groups: Sequence[Group]) -> list[torch.Tensor]:
    """For each group, the log-probability of each whole answer."""
    replies = [[answer.tokens for answer in group.answers] for group in groups]
    with torch.no_grad():
        return distributed.map_sharded(
            lambda each: token_log_probs(model, each)[0].sum(dim=1).cpu(), replies
        )


def expected_reward(
    groups: Sequence[Group], now: Sequence[torch.Tensor], sampled: Sequence[torch.Tensor]
) -> float | None:
    """The mean reward, from the answers' likelihoods now and when they were sampled.

    Distinct answers are weighted by their probability. Independent samples came in proportion to
    it already, so they are weighted by how it has changed.
    """
    values = [
        float((new if group.distinct else new - old).softmax(dim=0) @ rewards)
        for group, new, old in zip(groups, now, sampled, strict=True)
        for rewards in [torch.tensor([float(answer.reward) for answer in group.answers])]
    ]
    return fmean(values) if values else None


def _free(tokens: Tokens) -> list[int]:
    """The positions in the reply at which the model had a choice."""
    allowed = tokens.allowed or [()] * len(tokens.reply)
    return [position for position, support in enumerate(allowed) if len(support) != 1]


def _read(tokens: Tokens) -> Ids:
    """What the model must read to make its last choice."""
    return tokens.prompt + tokens.reply[: max(_free(tokens), default=0)]


def _passes(replies: Sequence[Tokens], config: Any) -> Iterator[list[int]]:
    by_rope: dict[bool, dict[Ids, list[int]]] = {}
    for row, tokens in enumerate(replies):
        by_prompt = by_rope.setdefault(uses_long_rope(config, _read(tokens)), {})
        by_prompt.setdefault(tokens.prompt, []).append(row)
    for by_prompt in by_rope.values():
        rows, size = list[int](), 0
        for prompt, sharing in by_prompt.items():
            length = len(prompt) + sum(len(replies[row].reply) for row in sharing)
            if rows and size + length > PASS_TOKENS:
                yield rows
                rows, size = [], 0
            rows, size = rows + sharing, size + length
        yield rows


def _last_hidden_state(model: Any, tree: TokenTree) -> torch.Tensor:
    """Taken on its way to the logits, so that the trainer's wrappers of the model all apply."""
    found: list[torch.Tensor] = []
    bare = _bare(model)
    with bare.get_decoder().register_forward_hook(lambda *call: found.append(call[-1][0])):
        model(**tree.inputs(bare.device, bare.dtype), logits_to_keep=1, use_cache=False)
    return found[0][0]


def _bare(model: Any) -> Any:
    return model.module if isinstance(model, DistributedDataParallel) else model


def _picked(
    head: torch.Tensor, hidden: torch.Tensor, chosen: list[int], supports: list[Ids]
) -> tuple[torch.Tensor, torch.Tensor]:
    logits = (hidden.to(head.dtype) @ head.T).float()
    barred = torch.zeros_like(logits, dtype=torch.bool)
    for index, support in enumerate(supports):
        if support:
            barred[index] = True
            barred[index, list(support)] = False
    log_probs = logits.masked_fill(barred, -torch.inf).log_softmax(dim=-1)
    entropy = torch.special.entr(log_probs.detach().exp()).sum(dim=-1)
    return log_probs[range(len(chosen)), chosen], entropy

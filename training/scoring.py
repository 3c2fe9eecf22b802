"""Log-probabilities of logged replies, under the same constraint that they were sampled under."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from ..llm.tree import TokenTree
from ..traces.records import Group, Tokens

GROUPS_PER_PASS = 4


def token_log_probs(model: Any, replies: Sequence[Tokens]) -> tuple[torch.Tensor, torch.Tensor]:
    """The log-probability and the entropy at each token, as two zero-padded matrices.

    Shared prefixes are computed once. A forced token is certain, so it costs no logits, and the
    forced tail of a reply is never read at all.
    """
    tree = TokenTree()
    places, nodes, chosen, supports = [], [], [], []
    for row, tokens in enumerate(replies):
        allowed = tokens.allowed or [()] * len(tokens.reply)
        free = [position for position, support in enumerate(allowed) if len(support) != 1]
        path = tree.add(tokens.prompt + tokens.reply[: max(free, default=0)])
        for position in free:
            places.append((row, position))
            nodes.append(path[len(tokens.prompt) + position - 1])
            chosen.append(tokens.reply[position])
            supports.append(allowed[position])

    weight = next(model.parameters())
    device = weight.device
    logits = model(
        **tree.inputs(device, weight.dtype),
        logits_to_keep=torch.tensor(nodes, device=device, dtype=torch.long),
        use_cache=False,
    ).logits[0]
    barred = torch.zeros_like(logits, dtype=torch.bool)
    for index, support in enumerate(supports):
        if support:
            barred[index] = True
            barred[index, list(support)] = False
    log_probs = logits.float().masked_fill(barred, -torch.inf).log_softmax(dim=-1)
    picked = log_probs[range(len(chosen)), chosen]
    entropy = torch.special.entr(log_probs.detach().exp()).sum(dim=-1)

    blank = pad_sequence([picked.new_zeros(len(t.reply)) for t in replies], batch_first=True)
    where = torch.tensor(places, device=device, dtype=torch.long).reshape(-1, 2).unbind(dim=1)
    return blank.index_put(where, picked), blank.index_put(where, entropy)


def expected_reward(model: Any, groups: Sequence[Group]) -> float | None:
    """The mean reward, with each of a group's distinct answers weighted by its probability."""
    values = []
    for start in range(0, len(groups), GROUPS_PER_PASS):
        batch = [
            list({answer.tokens.reply: answer for answer in group.answers}.values())
            for group in groups[start : start + GROUPS_PER_PASS]
        ]
        with torch.no_grad():
            log_probs, _ = token_log_probs(model, [a.tokens for group in batch for a in group])
        totals = log_probs.sum(dim=1).cpu().split([len(group) for group in batch])
        for answers, total in zip(batch, totals, strict=True):
            values.append(float(total.softmax(dim=0) @ torch.tensor([a.reward for a in answers])))
    return sum(values) / len(values) if values else None

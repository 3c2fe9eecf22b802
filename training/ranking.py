"""What a group of distinct answers teaches, as opposed to a group of independent samples.

Samples come in proportion to their probability, so a mistake that the model no longer makes drops
out of GRPO's gradient. Distinct answers include the runners-up however unlikely they are, and
plain advantages would keep reinforcing what is already learned, at the expense of what is not.
"""

from dataclasses import replace
from itertools import takewhile

import torch

from ..traces.records import Answer, Group, Tokens


def truncated(group: Group) -> Group:
    """Cut each answer after the token that sets it apart, since no other answer tests the rest."""

    def cut(answer: Answer) -> Answer:
        tokens = answer.tokens
        rivals = [other.tokens for other in group.answers if other.tokens.reply != tokens.reply]
        end = 1 + max((_shared(tokens, rival) for rival in rivals), default=len(tokens.reply))
        allowed = tokens.allowed and tokens.allowed[:end]
        return replace(answer, tokens=Tokens(tokens.prompt, tokens.reply[:end], allowed))

    return replace(group, answers=tuple(map(cut, group.answers)))


def advantages(
    rewards: torch.Tensor, log_probs: torch.Tensor, groups: torch.Tensor
) -> torch.Tensor:
    """By answer: its mean lead over the answers of its group, as in GRPO, but weighted.

    A pair counts by twice the chance that the model would pick the worse of the two. That is 1 for
    a model with no preference, and falls to 0 as it learns their order.
    """
    rivals = groups[:, None] == groups
    leads = (rewards[:, None] - rewards) * rivals
    mistaken = torch.sigmoid(-leads.sign() * (log_probs[:, None] - log_probs))
    return (2 * mistaken * leads).sum(dim=1) / rivals.sum(dim=1)


def _shared(one: Tokens, other: Tokens) -> int:
    pairs = zip(one.reply, other.reply, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))

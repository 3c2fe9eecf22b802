import pytest

pytest.importorskip("trl")

import torch

from cosplay.traces.records import Answer, Group, Prompt, Tokens
from cosplay.training import ranking

REWARDS = torch.tensor([3.0, 10.0, 1.0, 20.0, 2.0])
GROUPS = torch.tensor([0, 1, 0, 1, 0])


def test_a_model_with_no_preference_gets_the_advantages_of_plain_grpo():
    found = ranking.advantages(REWARDS, torch.zeros(5), GROUPS)
    assert found.tolist() == pytest.approx([1, -5, -1, 5, 0])


def test_an_order_that_is_learned_is_left_alone_and_a_wrong_one_counts_double():
    log_probs = torch.tensor([0.0, 0.0, -60.0, -30.0, -30.0])
    found = ranking.advantages(REWARDS, log_probs, GROUPS)
    assert found.tolist() == pytest.approx([0, -10, 0, 10, 0], abs=1e-6)


@pytest.mark.parametrize("constrained", [True, False])
def test_an_answer_ends_where_it_parts_from_its_nearest_rival(constrained):
    replies = [(1, 2, 3, 9), (1, 2, 4, 9), (5, 6, 7, 9), (5, 6, 7, 9)]
    answers = [
        Answer("", Tokens((0,), reply, tuple((t, 8) for t in reply) if constrained else None), 0)
        for reply in replies
    ]
    group = ranking.truncated(Group("action", Prompt("", ""), tuple(answers), None, held_out=False))
    tokens = [answer.tokens for answer in group.answers]
    assert [each.reply for each in tokens] == [(1, 2, 3), (1, 2, 4), (5,), (5,)]
    assert tokens[-1].allowed == (((5, 8),) if constrained else None)

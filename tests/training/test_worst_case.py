"""`check --train` scores as many tokens as it says, and as a run ever could."""

import pytest

pytest.importorskip("trl")

from doors import quick
from lessons import game
from trl import SFTTrainer

from cosplay.evals import EvolveConfig, check
from cosplay.training import scoring


@pytest.fixture
def checked(tiny_model, tmp_path, monkeypatch):
    """What a check says, the tokens read and scored in each GRPO pass, and SFT's first batch."""
    read, scored, taught = [], [], []
    hidden, log_probs = scoring._last_hidden_state, scoring.token_log_probs
    loss = SFTTrainer.compute_loss

    def reading(model, tree):
        read.append(len(tree))
        return hidden(model, tree)

    def counting(model, replies):
        matrices = log_probs(model, replies)
        scored.append((matrices[0] < 0).sum(dim=1).tolist())
        return matrices

    def teaching(trainer, model, inputs, **more):
        taught.append((tuple(inputs["input_ids"].shape), int((inputs["labels"] >= 0).sum())))
        return loss(trainer, model, inputs, **more)

    monkeypatch.setattr(scoring, "_last_hidden_state", reading)
    monkeypatch.setattr("cosplay.training.grpo.token_log_probs", counting)
    monkeypatch.setattr(SFTTrainer, "compute_loss", teaching)
    monkeypatch.chdir(tmp_path)

    def run(**settings):
        plain = quick(model=f"hf:{tiny_model}", style="brief", max_prompt_tokens=300)
        plain["training"] = {"groups_per_step": 1}
        checkup = check(EvolveConfig.read(plain | settings), train=True)
        assert [finding.ok for finding in checkup.training] == [True, True, None, True]
        grpo, sft = (finding.says.partition(";")[0] for finding in checkup.training[:2])
        return (grpo, read[0], scored[0]), (sft, *taught[0])

    return run


def test_every_token_that_it_reports_is_scored(checked):
    grpo, sft = checked()
    assert grpo == ("4 replies of 128 tokens to 300 of prompt", 300 + 4 * 127, [128] * 4)
    assert sft == ("a reply of 128 tokens to 300 of prompt", (4, 428), 4 * 128)


def test_short_groups_fill_a_pass(checked):
    grpo, _ = checked(training={"groups_per_step": 3})
    assert grpo[1:] == (3 * (300 + 4 * 127), [128] * 12)


@pytest.mark.parametrize(
    "settings",
    [{"training": {"whole_episodes": True, "groups_per_step": 1}}, {"game": game("Live")}],
)
def test_whole_episodes_share_no_prompt(checked, settings):
    grpo, _ = checked(**settings)
    assert grpo == ("4 replies of 128 tokens to 300 of prompt each", 4 * (300 + 127), [128] * 4)


def test_a_teacher_that_may_say_more_sets_the_longest_lesson(checked, tiny_model):
    teacher = {"model": f"hf:{tiny_model}", "max_tokens": 40}
    grpo, sft = checked(style="full", max_tokens=8, teacher=teacher, max_prompt_tokens=4090)
    assert grpo == ("4 replies of 8 tokens to 4088 of prompt", 4088 + 4 * 7, [8] * 4)
    assert sft == ("a reply of 40 tokens to 4056 of prompt", (1, 4096), 40)

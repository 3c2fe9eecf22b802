import asyncio
from dataclasses import replace

import pytest

pytest.importorskip("trl")

import torch
from safetensors.torch import load_file
from transformers import TrainerCallback
from trl.trainer.grpo_trainer import GRPOTrainer

from cosplay.llm.loading import load_embedded
from cosplay.llm.model import Request
from cosplay.traces.records import Answer, Group, Prompt
from cosplay.traces.storage import save
from cosplay.training import ranking, trainer
from cosplay.training.adapter import TrainableAdapter
from cosplay.training.grpo import DistinctGroupTrainer, LoggedGroupTrainer
from cosplay.training.plan import Training, TrainingJob

CHOICES = ("go left", "go right", "hold", "go round again")
SETTINGS = Training(group_size=4, groups_per_step=2, learning_rate=5e-3, rank=4)


class StockTrainer(LoggedGroupTrainer):
    _get_per_token_logps_and_entropies = GRPOTrainer._get_per_token_logps_and_entropies


class Gradients(TrainerCallback):
    def on_pre_optimizer_step(self, *_, model, **__):
        grads = [weight.grad.flatten() for weight in model.parameters() if weight.requires_grad]
        self.values = torch.cat(grads)


@pytest.fixture(scope="module")
def model(tiny_model):
    return load_embedded(str(tiny_model))


def prompt(number):
    return Prompt("Play well.", f"Turn {number}" + "." * (number % 3))


def sampled(model, count, rewarded="hold", **request):
    """Groups in which one answer earns 1 and the others nothing. Every fifth is held out."""
    groups = []
    for number in range(count):
        asked = replace(Request(prompt(number), number, CHOICES, 4, temperature=1), **request)
        replies = asyncio.run(model.complete(asked))
        answers = tuple(Answer(r.text, r.tokens, float(r.text == rewarded)) for r in replies)
        groups.append(Group("action", prompt(number), answers, None, number % 5 == 4))
    return groups


def paying(group, rewards):
    answers = (replace(a, reward=r) for a, r in zip(group.answers, rewards, strict=False))
    return replace(group, answers=tuple(answers))


def job(base, groups, run, start=None, settings=SETTINGS, role="action"):
    """A job on these groups, which makes the version after `start`."""
    rounds = ((start or 0) + 1,)
    made = TrainingJob(role, "grpo", str(base), rounds, start, settings, 0).located(run)
    sampler = start and made.start_adapter.name
    save(made.logs[0], [replace(g, adapter=sampler) for g in groups], list[Group])
    return made


def weights(run, version=1):
    return run / f"adapters/action-{version:03}/adapter_model.safetensors"


def train(*arguments, advance=lambda units: None, **more):
    [report] = trainer.train_here([job(*arguments, **more)], advance)
    return report


def share(model, adapter, choice):
    """How often the model plays the choice on prompts that no group had."""

    async def play():
        requests = (Request(prompt(n), n, CHOICES, 1, 1, adapter=adapter) for n in range(100, 300))
        return await asyncio.gather(*map(model.complete, requests))

    return sum(reply.text == choice for [reply] in asyncio.run(play())) / 200


@pytest.mark.parametrize("constrained", [True, False])
def test_the_gradients_are_those_of_stock_trl(model, tiny_model, tmp_path, constrained):
    groups = sampled(model, 2) if constrained else sampled(model, 2, choices=None, max_tokens=5)
    groups = [paying(group, [1, 0, -2, 0.5]) for group in groups]
    assert all((a.tokens.allowed is not None) == constrained for g in groups for a in g.answers)

    def gradients(kind):
        adapter = TrainableAdapter(job(tiny_model, groups, tmp_path))
        for name, weight in adapter.model.named_parameters():
            if "lora_B" in name:  # Not the usual zero start, at which half of the gradients vanish.
                torch.nn.init.normal_(weight, std=0.1)
        one = kind(adapter, groups)
        one.args.max_grad_norm = 0  # Clipping would hide a difference of scale.
        one.add_callback(recorded := Gradients())
        one.train()
        return recorded.values

    ours, stock = gradients(LoggedGroupTrainer), gradients(StockTrainer)
    assert stock.norm() > 0.01
    assert (ours - stock).norm() < 1e-4 * stock.norm()


def test_distinct_answers_stop_pulling_once_their_order_is_learned(model, tiny_model, tmp_path):
    groups = sampled(model, 2)
    train(tiny_model, groups * 30, tmp_path)

    def pull(rewarded):
        paid = [paying(g, [float(a.text == rewarded) for a in g.answers]) for g in groups]
        norms = []
        for kind in (DistinctGroupTrainer, LoggedGroupTrainer):
            adapter = TrainableAdapter(job(tiny_model, paid, tmp_path, start=1))
            one = kind(adapter, list(map(ranking.truncated, paid)))
            one.args.max_grad_norm = 0
            one.add_callback(recorded := Gradients())
            one.train()
            norms.append(recorded.values.norm())
        return norms[0] / norms[1]

    assert pull("hold") < 0.7 < pull("go right")


@pytest.mark.parametrize("rewarded", ["hold", "go right"])
def test_the_rewarded_answer_becomes_more_likely(model, tiny_model, tmp_path, rewarded):
    done, out = [], weights(tmp_path).parent
    report = train(tiny_model, sampled(model, 30, rewarded), tmp_path, advance=done.append)
    assert (report.seen, report.used, report.skipped) == (30, 24, {"held out": 6})
    assert report.published
    assert report.after > report.before + 0.2
    assert share(model, out, rewarded) > share(model, None, rewarded) + 0.2
    assert sum(done) == trainer.STEPS
    assert list(out.parent.iterdir()) == [out]


def test_long_groups_take_a_pass_each_and_logits_come_in_pieces(
    model, tiny_model, tmp_path, monkeypatch
):
    groups = [paying(g, [1, 0, -2, 0.5]) for g in sampled(model, 4, choices=None, max_tokens=5)]
    train(tiny_model, groups, tmp_path / "whole")
    for module in ("scoring", "grpo"):
        monkeypatch.setattr(f"cosplay.training.{module}.PASS_TOKENS", 1)
    monkeypatch.setattr("cosplay.training.scoring.LOGIT_ROWS", 3)
    train(tiny_model, groups, tmp_path / "pieces")
    whole, pieces = (load_file(weights(tmp_path / n)) for n in ("whole", "pieces"))
    assert all(torch.allclose(whole[key], pieces[key], atol=1e-4) for key in whole)


def test_clipping_holds_several_epochs_near_the_weights_that_sampled(model, tiny_model, tmp_path):
    def gain(name, **settings):
        plan = SETTINGS.model_copy(
            update={"epochs": 4, "kl": 1e-4, "learning_rate": 1e-3} | settings
        )
        report = train(tiny_model, sampled(model, 10), tmp_path / name, settings=plan)
        return report.after - report.before

    assert 0 < gain("clipped", clip=0.05) < 0.7 * gain("free")


def test_a_bank_adapter_waits_for_enough_groups_of_its_present_version(model, tiny_model, tmp_path):
    groups, plan = sampled(model, 4), SETTINGS.model_copy(update={"fewest_groups": 5})
    waiting = job(tiny_model, groups, tmp_path, None, plan, "curator")
    assert trainer.untrained(waiting).skipped == {"waiting for more": 4}
    assert trainer.untrained(doubled := replace(waiting, rounds=(1, 1))).used == 8
    assert trainer.untrained(replace(doubled, start=2)).skipped == {"stale": 8}


def test_groups_that_teach_nothing_are_counted_and_nothing_is_published(
    model, tiny_model, tmp_path
):
    [group] = sampled(model, 1)
    groups = [paying(group, rewards) for rewards in ([2] * 4, [0] * 4, [1], [])]
    report = train(tiny_model, groups, tmp_path)
    assert report.skipped == {"tied": 3, "no reply": 1}
    assert (report.seen, report.used, report.published) == (4, 0, False)
    assert not any(tmp_path.glob("adapters/*"))


@pytest.mark.parametrize(("count", "used", "skipped"), [(1, 1, {}), (3, 2, {"partial batch": 1})])
def test_small_groups_and_odd_batches_are_accounted_for(
    model, tiny_model, tmp_path, count, used, skipped
):
    groups = [paying(group, [1, 0]) for group in sampled(model, count)]
    report = train(tiny_model, groups, tmp_path)
    assert (report.used, report.skipped, report.published) == (used, skipped, True)
    assert report.before is report.after is None


def test_weights_that_blew_up_are_not_published(model, tiny_model, tmp_path):
    reckless = SETTINGS.model_copy(update={"learning_rate": 1e30})
    report = train(tiny_model, sampled(model, 10), tmp_path, settings=reckless)
    assert not report.published
    assert not any(tmp_path.glob("adapters/*"))


def test_training_goes_on_from_an_earlier_adapter_and_leaves_it_alone(model, tiny_model, tmp_path):
    groups, first, second = sampled(model, 10), weights(tmp_path), weights(tmp_path, 2)
    earlier = train(tiny_model, groups, tmp_path)
    saved = first.read_bytes()
    later = train(tiny_model, groups, tmp_path, start=1)
    assert later.before == pytest.approx(earlier.after, abs=1e-5)
    assert later.after > later.before > earlier.before
    assert first.read_bytes() == saved
    old, new = load_file(first), load_file(second)
    assert old.keys() == new.keys()

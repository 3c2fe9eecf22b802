"""What torch, TRL, PEFT and accelerate do only on some GPUs, each forced on the CPU."""

import asyncio
import os
import subprocess
import sys
from dataclasses import replace
from random import Random
from types import SimpleNamespace

import pytest

pytest.importorskip("trl")

import torch
from safetensors.torch import load_file
from transformers import TrainingArguments
from trl import GRPOConfig, SFTConfig

from cosplay.llm.loading import load_embedded
from cosplay.llm.local.weights import load_weights
from cosplay.traces.errors import InputError
from cosplay.traces.records import Answer, Group, Lesson, Prompt, Tokens
from cosplay.traces.storage import save
from cosplay.training import trainer
from cosplay.training.plan import Training, TrainingJob
from cosplay.training.scoring import token_log_probs

PLAN = Training(learning_rate=5e-3, sft_learning_rate=5e-3, sft_batch=2, sft_epochs=1, rank=4)
PAPER = {"kl": 0.05, "clip": 0.2, "epochs": 2, "bf16": True, "gradient_checkpointing": True}


def group(seed, distinct):
    rng = Random(seed)

    def answer(length):
        reply = (5, *rng.choices(range(200), k=length - 1))
        allowed = tuple((token, 201) for token in reply) if distinct else None
        return Answer("", Tokens((1, 2, seed), reply, allowed), length / 70)

    answers = tuple(map(answer, (3, 70, 9, 20)))
    return Group("action", Prompt("", ""), answers, None, seed == 0, distinct)


def job(base, run, kind, start=None, **settings):
    method, plan = "sft" if kind == "lessons" else "grpo", PLAN.model_copy(update=settings)
    rounds = ((start or 0) + 1,)
    made = TrainingJob("action", method, str(base), rounds, start, plan, 0).located(run)
    if kind == "lessons":  # An odd number, so that the last step is padded.
        lessons = [Lesson("action", Prompt("", "x" * n), "up" * n, n == 1) for n in range(1, 5)]
        save(made.logs[0], lessons, list[Lesson])
    else:
        sampler = start and made.start_adapter.name
        groups = [replace(group(seed, kind == "distinct"), adapter=sampler) for seed in range(3)]
        save(made.logs[0], groups, list[Group])
    return made


def trained(*arguments, **settings):
    [report] = trainer.train_here([one := job(*arguments, **settings)], lambda units: None)
    assert report.published
    weights = load_file(one.out / "adapter_model.safetensors")
    return torch.cat([weights[name].flatten() for name in sorted(weights)])


def on_an_h100(monkeypatch):
    """TRL's configs see such a card once transformers has set itself up on the CPU."""
    for kind in (GRPOConfig, SFTConfig):

        def post_init(config, original=kind.__post_init__, setup=TrainingArguments.__post_init__):
            with pytest.MonkeyPatch.context() as patch:

                def then_change_the_card(config):
                    setup(config)
                    patch.setattr(TrainingArguments, "device", torch.device("cuda"))
                    patch.setattr("torch.version.cuda", "13.0")
                    patch.setattr("torch.cuda.get_device_capability", lambda device: (9, 0))

                patch.setattr(TrainingArguments, "__post_init__", then_change_the_card)
                original(config)

        monkeypatch.setattr(kind, "__post_init__", post_init)
        assert kind(use_cpu=True, bf16=False).pad_to_multiple_of == "auto"


@pytest.mark.parametrize(
    ("kind", "settings"),
    [("samples", {}), ("samples", PAPER), ("distinct", {}), ("lessons", {})],
)
def test_an_h100_trains_the_same_adapter(tiny_model, tmp_path, monkeypatch, kind, settings):
    expected = trained(tiny_model, tmp_path / "cpu", kind, **settings)
    on_an_h100(monkeypatch)
    assert torch.equal(trained(tiny_model, tmp_path / "h100", kind, **settings), expected)


def test_sft_learns_the_same_when_trl_scores_taught_tokens_alone_as_on_cuda(
    tiny_model, tmp_path, monkeypatch
):
    expected = trained(tiny_model, tmp_path / "cpu", "lessons")
    monkeypatch.setattr("trl.trainer.utils._use_triton", lambda device: True)
    assert torch.allclose(trained(tiny_model, tmp_path / "cuda", "lessons"), expected, atol=1e-4)


@pytest.mark.parametrize("load", [load_embedded, load_weights])
def test_cudnn_attention_is_off_for_play_and_training(tiny_model, load):
    torch.backends.cuda.enable_cudnn_sdp(True)
    load(str(tiny_model))
    assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.mem_efficient_sdp_enabled()


@pytest.mark.parametrize(
    ("generation", "bf16", "dtype"),
    [
        (7, None, torch.float32),
        (7, True, torch.float32),
        (8, None, torch.bfloat16),
        (9, True, torch.bfloat16),
        (9, False, torch.float32),
    ],
)
def test_bf16_is_never_emulated_on_a_gpu(tiny_model, monkeypatch, generation, bf16, dtype):
    """A T4 and a V100 are of generation 7, an A100 of 8 and an H100 of 9."""
    network = load_weights(str(tiny_model))[0]
    card = SimpleNamespace(major=generation)
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.current_device", lambda: 0)
    monkeypatch.setattr("torch.cuda.get_device_properties", lambda device: card)
    monkeypatch.setattr("torch.cuda._check_bf16_tensor_supported", lambda device: True)
    monkeypatch.setattr(type(network), "to", lambda model, device: model)
    assert torch.cuda.is_bf16_supported()
    assert load_weights(str(tiny_model), bf16)[0].dtype == dtype


def test_in_bf16_held_out_groups_are_measured_alike_before_and_after(tiny_model, tmp_path):
    first = job(tiny_model, tmp_path, "lessons", bf16=True)
    second = job(tiny_model, tmp_path, "lessons", start=1, bf16=True)
    earlier, later = trainer.train_here([first, second], lambda units: None)
    assert earlier.after == later.before


def test_an_earlier_adapter_is_not_read_onto_the_first_gpu(tiny_model, tmp_path, monkeypatch):
    trained(tiny_model, tmp_path, "samples")
    monkeypatch.setattr("peft.peft_model.infer_device", lambda: "cuda")
    trained(tiny_model, tmp_path, "samples", start=1)


def test_scores_are_made_on_the_models_device(tiny_model):
    network = load_weights(str(tiny_model))[0].to("meta")
    replies = [answer.tokens for answer in group(1, distinct=True).answers]
    for matrix in token_log_probs(network, replies):
        assert (matrix.device.type, matrix.shape) == ("meta", (4, 70))


def test_one_of_two_rtx_4090s_can_train_on_an_old_driver(tmp_path):
    smi = tmp_path / "nvidia-smi"
    smi.write_text(
        '#!/bin/sh\ncase "$*" in *driver*) echo 535.54.03;;\n'
        '*) printf "2, NVIDIA GeForce RTX 4090\\n%.0s" 1 2;; esac\n'
    )
    smi.chmod(0o755)
    script = """
import accelerate, torch
from cosplay.training import distributed
assert not accelerate.utils.check_cuda_p2p_ib_support()
accelerate.PartialState.default_device = torch.device("cuda")
distributed.join(None, 0, 1)
assert accelerate.PartialState().device.type == "cuda"
"""
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | path, check=True)


def test_a_gpu_that_is_not_there_is_refused_and_not_replaced_by_the_cpu(
    tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    absent = job(tiny_model, tmp_path, "samples", gpus=(1,))
    with pytest.raises(InputError, match=r"gpus = \[1\]: this machine's last GPU is 0. Set gpus"):
        asyncio.run(trainer.train_in_children([absent], print, tmp_path / "log"))

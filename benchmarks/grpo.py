"""The processor time of GRPO on a Tetris group: our trainer against stock TRL, and their gradients.

    OMP_NUM_THREADS=1 python benchmarks/grpo.py [STEPS]

The groups are sampled and scored as in the default run. The two trainers take turns at each step,
from the same weights. Both read the logged answers, so neither spends any time on sampling.
Both read whole answers and use plain advantages, so that their gradients can be compared.
"""

import asyncio
import os
import sys
from itertools import count, islice
from random import Random

import numpy as np
import torch
from decoding import BANK, MODEL, episode
from transformers import PrinterCallback, TrainerCallback
from trl.trainer.grpo_trainer import GRPOTrainer

from cosplay.agents.sampler import Sampler
from cosplay.llm.local.embedded import Embedded
from cosplay.runtime.config.presets import PRESETS
from cosplay.training.adapter import TrainableAdapter
from cosplay.training.data.decision_points import logged
from cosplay.training.data.groups import Scoring, action_group, reward_scale
from cosplay.training.grpo import LoggedGroupTrainer
from cosplay.training.plan import Training, TrainingJob

PLAN = Training(**PRESETS["small"]["training"])


class StockTrainer(LoggedGroupTrainer):
    """Keeps of ours only what hands TRL the logged answers and their constraint."""

    _get_per_token_logps_and_entropies = GRPOTrainer._get_per_token_logps_and_entropies
    _generate_and_score_completions = GRPOTrainer._generate_and_score_completions


class Gradients(TrainerCallback):
    def on_pre_optimizer_step(self, *_, model, **__):
        grads = [weight.grad.flatten() for weight in model.parameters() if weight.requires_grad]
        self.values = torch.cat(grads)


def groups():
    """Untied groups, each from an episode of its own."""
    sampler = Sampler(Embedded(MODEL), "brief")
    for seed in count():
        played = episode(seed)
        scale, point = reward_scale([played]), Random(seed).choice(logged([played]))
        scoring = Scoring(BANK, "random", scale, PLAN.following_reward, PLAN.horizon, PLAN.futures)
        group = asyncio.run(action_group(sampler, point, scoring, PLAN.group_size, seed))
        if len({answer.reward for answer in group.answers}) > 1:
            yield group


def step(kind, batch):
    """The user and system seconds that one optimizer step takes, and its gradient."""
    adapter = TrainableAdapter(TrainingJob("action", "grpo", MODEL, (1,), None, PLAN, seed=0))
    for name, weight in adapter.model.named_parameters():
        if "lora_B" in name:  # Not the usual zero start, at which half of the gradients vanish.
            torch.nn.init.normal_(weight, std=0.01)
    trainer = kind(adapter, batch)
    trainer.args.max_grad_norm = 0  # Clipping would hide a difference of scale.
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(recorded := Gradients())
    start = os.times()[:2]
    trainer.train()
    return np.subtract(os.times()[:2], start), recorded.values


def main(steps=4):
    kinds = {"ours": LoggedGroupTrainer, "stock TRL": StockTrainer}
    warm_up, *sampled = islice(groups(), 1 + steps * PLAN.groups_per_step)
    for kind in kinds.values():
        step(kind, [warm_up])
    tokens = [answer.tokens for group in sampled for answer in group.answers]
    print(
        f"{len(sampled)} groups of {PLAN.group_size}, with a mean of "
        f"{sum(len(t.prompt) for t in tokens) / len(tokens):.0f} prompt tokens and "
        f"{sum(len(t.reply) for t in tokens) / len(tokens):.0f} in an answer. "
        f"Torch threads: {torch.get_num_threads()}."
    )
    print("| Step | Our share of the time | Largest gradient | Largest difference |")
    total = np.zeros((len(kinds), 2))
    for number in range(steps):
        turn = (-1) ** number  # They take turns to go first.
        taken = [step(kind, sampled[number::steps]) for kind in [*kinds.values()][::turn]][::turn]
        seconds, (ours, stock) = zip(*taken, strict=True)
        total += seconds
        print(
            f"| {number + 1} | {sum(seconds[0]) / sum(seconds[1]):.2f} | {stock.abs().max():.1e} | "
            f"{(ours - stock).abs().max():.1e} |"
        )
    for name, (user, system) in zip(kinds, total / len(sampled), strict=True):
        print(f"{name}: {user + system:.2f} s a group, of which {system:.2f} in the kernel")
    # What the kernel charges for fresh memory differs much between machines.
    print(
        f"Ours takes {total[0].sum() / total[1].sum():.2f} of the time, "
        f"or {total[0, 0] / total[1, 0]:.2f} without the kernel's."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""GRPO on logged groups, through TRL. It reads nothing but the groups, and plays no game."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import torch
from datasets import Dataset
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from ..traces.records import Answer, Group, Tokens
from . import distributed, ranking
from .adapter import TrainableAdapter
from .batches import BatchSchedule
from .plan import PASS_TOKENS, AdapterReport, TrainingJob
from .scoring import expected_reward, likelihoods, token_log_probs
from .splits import split_groups

_SAMPLING_MASK = 5  # Its place in the tuple that GRPOTrainer._generate returns.
_PADDING = Answer("", Tokens((0,), (0,), ((0,),)), 0.0)


def train(job: TrainingJob, advance: Callable[[float], None]) -> AdapterReport:
    """`advance` is given each further share of the work that is done."""
    usable, held_out, report = split_groups(job)
    if not usable:
        return report
    adapter = TrainableAdapter(job)
    sampled = likelihoods(adapter.model, held_out)
    report = replace(report, before=expected_reward(held_out, sampled, sampled))
    kind = DistinctGroupTrainer if all(group.distinct for group in usable) else LoggedGroupTrainer
    if not adapter.learn(kind(adapter, usable), advance):
        return report
    after = expected_reward(held_out, likelihoods(adapter.model, held_out), sampled)
    return replace(report, after=after, published=True)


class LoggedGroupTrainer(GRPOTrainer):
    """TRL's trainer, with its rollouts read from logs and each shared prefix scored once."""

    def __init__(self, adapter: TrainableAdapter, groups: Sequence[Group]) -> None:
        os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
        self._settings = settings = adapter.job.settings
        size, longest = settings.group_size, max(map(_length, groups))
        self._schedule = schedule = BatchSchedule.of(
            len(groups),
            settings.groups_per_step,
            PASS_TOKENS // longest,
            settings.epochs,
            distributed.world_size(),
            adapter.job.seed,
        )
        # A group with fewer answers repeats them.
        self._answers = {str(n): [*islice(cycle(g.answers), size)] for n, g in enumerate(groups)}
        super().__init__(
            adapter.model,
            reward_funcs=_logged_reward,
            processing_class=adapter.tokenizer,
            train_dataset=Dataset.from_dict({"prompt": list(map(str, schedule.rows))}),
            rollout_func=self._replay,
            args=GRPOConfig(
                **adapter.arguments(longest),
                **schedule.arguments(rows_each=size),
                shuffle_dataset=False,
                num_generations=size,
                steps_per_generation=1,  # Or TRL would spread a group's answers over passes.
                learning_rate=settings.learning_rate,
                lr_scheduler_type="constant",
                loss_type="dapo",
                beta=settings.kl,
                epsilon=settings.clip or 0.2,
                temperature=1.0,
                # Rewards have one scale per game, and normalising would magnify a near tie.
                scale_rewards="none",
            ),
        )

    def _replay(self, keys: list[str], trainer: GRPOTrainer) -> dict[str, Any]:
        size = self._settings.group_size  # Each key arrives so many times in a row.
        answers = [a for key in keys[::size] for a in self._answers.get(key, [_PADDING] * size)]
        allowed = [answer.tokens.allowed for answer in answers]
        self._allowed = allowed if all(allowed) else None
        return {
            "prompt_ids": [list(answer.tokens.prompt) for answer in answers],
            "completion_ids": [list(answer.tokens.reply) for answer in answers],
            "logprobs": None,
            "env_mask": [[int(a is not _PADDING)] * len(a.tokens.reply) for a in answers],
            "logged": [answer.reward for answer in answers],
        }

    def _generate(self, prompts: list[Any]) -> tuple[Any, ...]:
        # TRL can normalise over the tokens that were allowed, but takes them only from vLLM.
        output = list(super()._generate(prompts))
        output[_SAMPLING_MASK] = self._allowed
        return tuple(output)

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        batch = super()._generate_and_score_completions(inputs)
        # TRL counts the tokens of one pass, so a group's weight would depend on the others in it.
        step = self._schedule.steps[self.state.global_step]
        tokens = sum(len(answer.tokens.reply) for n in step for answer in self._answers[str(n)])
        batch["num_items_in_batch"] = torch.tensor(tokens / self._schedule.passes)
        # TRL takes the present weights for those that sampled, so it would never clip.
        if self._settings.clip:
            batch["old_per_token_logps"] = batch["ref_per_token_logps"]
        return batch

    def _get_per_token_logps_and_entropies(
        self,
        model: Any,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        logits_to_keep: int,
        *_: Any,
        sampling_mask: torch.Tensor | None = None,
        **__: Any,
    ) -> tuple[torch.Tensor, torch.Tensor, None]:
        replies, cut = [], -logits_to_keep
        for row, (ids, real) in enumerate(zip(input_ids, attention_mask.bool(), strict=True)):
            prompt, reply = ids[:cut][real[:cut]].tolist(), ids[cut:][real[cut:]].tolist()
            allowed = None
            if sampling_mask is not None:
                supports = sampling_mask[row, : len(reply)]
                allowed = tuple(tuple(tokens[tokens >= 0].tolist()) for tokens in supports)
            replies.append(Tokens(tuple(prompt), tuple(reply), allowed))
        return (*token_log_probs(model, replies), None)


class DistinctGroupTrainer(LoggedGroupTrainer):
    """For groups of distinct answers, with the advantages of `ranking`.

    TRL scores a batch, then calls `_compute_loss`, which makes the forward pass before it reads
    the advantages. `_batch` is held between those two, so that the pass can reweight them.
    """

    def __init__(self, adapter: TrainableAdapter, groups: Sequence[Group]) -> None:
        super().__init__(adapter, [ranking.truncated(group) for group in groups])
        self._batch: dict[str, Any] | None = None

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        batch = super()._generate_and_score_completions(inputs)
        rows = torch.arange(len(inputs), device=batch["advantages"].device)
        return batch | {"groups": rows // self._settings.group_size}  # TRL shuffles the rows.

    def _compute_loss(self, model: Any, inputs: Any) -> Any:
        self._batch = dict(inputs)
        return super()._compute_loss(model, self._batch)  # type: ignore[no-untyped-call]

    def _get_per_token_logps_and_entropies(self, *arguments: Any, **more: Any) -> Any:
        scored = super()._get_per_token_logps_and_entropies(*arguments, **more)
        if batch := self._batch:
            log_probs, self._batch = scored[0].detach().sum(dim=1), None
            batch["advantages"] = ranking.advantages(
                batch["advantages"], log_probs, batch["groups"]
            )
        return scored


def _length(group: Group) -> int:
    prompts = {answer.tokens.prompt for answer in group.answers}
    return sum(map(len, [*prompts, *(answer.tokens.reply for answer in group.answers)]))


def _logged_reward(logged: list[float], **_: Any) -> list[float | None]:
    return list(logged)

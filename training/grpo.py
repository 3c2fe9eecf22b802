"""GRPO on logged groups, through TRL. It reads nothing but the groups, and plays no game.

An adapter is published only if its weights changed and are finite.
"""

import os
import shutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import PrinterCallback, TrainerCallback, set_seed
from trl.trainer.grpo_config import GRPOConfig
from trl.trainer.grpo_trainer import GRPOTrainer

from ..llm.weights import load_weights
from ..traces.records import Group, Role, Tokens
from .plan import AdapterReport, Training, triage
from .scoring import expected_reward, token_log_probs

_PROJECTIONS = r".*\.(q|k|v|o|qkv|gate|up|gate_up)_proj"
_SAMPLING_MASK = 5  # Its place in the tuple that GRPOTrainer._generate returns.


def train_adapter(
    base: str,
    role: Role,
    groups: Sequence[Group],
    settings: Training,
    *,
    start: Path | None,
    out: Path,
    seed: int,
    advance: Callable[[int], None] = lambda groups: None,
) -> AdapterReport:
    """One pass over fresh groups, from the adapter at `start` or a new one, saved to `out`."""
    usable, held_out, skipped = triage(groups, settings.groups_per_step)
    report = AdapterReport(role, len(groups), len(usable), skipped)
    advance(len(groups) - len(usable))
    if not usable:
        return report

    set_seed(seed)
    model, tokenizer = load_weights(base)
    if start:
        model = PeftModel.from_pretrained(model, start, is_trainable=True)
    else:
        lora = LoraConfig(
            task_type="CAUSAL_LM",
            r=settings.rank,
            lora_alpha=2 * settings.rank,
            target_modules=_PROJECTIONS,
        )
        model = get_peft_model(model, lora)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    initial = [weight.detach().clone() for weight in weights]
    before = expected_reward(model.eval(), held_out)

    with TemporaryDirectory() as scratch:
        trainer = LoggedGroupTrainer(model, tokenizer, usable, settings, scratch, seed)
        trainer.add_callback(_OnStep(lambda: advance(min(settings.groups_per_step, len(usable)))))
        trainer.train()

    finite = all(weight.isfinite().all() for weight in weights)
    if not finite or all(map(torch.equal, weights, initial)):
        return replace(report, before=before)
    after = expected_reward(model.eval(), held_out)
    _save(model, out)
    return replace(report, before=before, after=after, published=True)


class LoggedGroupTrainer(GRPOTrainer):
    """TRL's trainer, with its rollouts read from logs and each shared prefix scored once."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        groups: Sequence[Group],
        settings: Training,
        scratch: str,
        seed: int,
    ) -> None:
        os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
        # The one spelling that every supported version of transformers accepts.
        warnings.filterwarnings("ignore", "`gradient_checkpointing` is deprecated")
        self._groups, self._size = groups, settings.group_size
        super().__init__(
            model,
            reward_funcs=_logged_reward,
            processing_class=tokenizer,
            train_dataset=Dataset.from_dict({"prompt": [str(row) for row in range(len(groups))]}),
            rollout_func=self._replay,
            args=GRPOConfig(
                output_dir=scratch,
                seed=seed,
                num_train_epochs=1,
                num_generations=self._size,
                per_device_train_batch_size=min(settings.groups_per_step, len(groups)) * self._size,
                learning_rate=settings.learning_rate,
                lr_scheduler_type="constant",
                loss_type="dapo",
                beta=0.0,
                temperature=1.0,
                # Rewards have one scale per game, so a near tie must not be blown up to a lesson.
                scale_rewards="none",
                use_cpu=model.device.type == "cpu",
                bf16=model.dtype == torch.bfloat16,
                gradient_checkpointing=model.device.type == "cuda",
                dataloader_pin_memory=False,
                save_strategy="no",
                logging_strategy="no",
                report_to="none",
                disable_tqdm=True,
            ),
        )
        self.remove_callback(PrinterCallback)

    def _replay(self, keys: list[str], trainer: GRPOTrainer) -> dict[str, Any]:
        # Each key arrives `size` times in a row. A group with fewer answers repeats them.
        groups = [self._groups[int(key)] for key in keys[:: self._size]]
        answers = [a for group in groups for a in islice(cycle(group.answers), self._size)]
        allowed = [answer.tokens.allowed for answer in answers]
        self._allowed = allowed if all(allowed) else None
        return {
            "prompt_ids": [list(answer.tokens.prompt) for answer in answers],
            "completion_ids": [list(answer.tokens.reply) for answer in answers],
            "logprobs": None,
            "logged": [answer.reward for answer in answers],
        }

    def _generate(self, prompts: list[Any]) -> tuple[Any, ...]:
        # TRL can normalise over the tokens that were allowed, but takes them only from vLLM.
        output = list(super()._generate(prompts))
        output[_SAMPLING_MASK] = self._allowed
        return tuple(output)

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


class _OnStep(TrainerCallback):
    def __init__(self, notify: Callable[[], None]) -> None:
        self._notify = notify

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._notify()


def _logged_reward(logged: list[float], **_: Any) -> list[float | None]:
    return list(logged)


def _save(model: Any, out: Path) -> None:
    """The folder appears whole or not at all."""
    draft = out.with_name(f".{out.name}.part")
    model.save_pretrained(draft, selected_adapters=["default"], save_embedding_layers=False)
    (draft / "README.md").unlink(missing_ok=True)  # PEFT's blank model card.
    shutil.rmtree(out, ignore_errors=True)
    draft.rename(out)

"""The cold start: supervised fine-tuning on a teacher's logged replies, through TRL."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import datasets
import torch
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from ..llm.template import Template
from ..traces.records import Tokens
from .apprentice import Apprentice
from .plan import AdapterReport, Course, sort_lessons
from .scoring import PASS_TOKENS, token_log_probs

MOST_MEASURED = 128
_UNTAUGHT = -100


def train(course: Course, advance: Callable[[float], None]) -> AdapterReport:
    """`advance` is given each further share of the work that is done."""
    *lessons, report = sort_lessons(course)
    apprentice = Apprentice(course)
    template, config = Template(apprentice.tokenizer), apprentice.model.config
    encoded = (
        [template.exchange(x.prompt, x.reply, course.thinking) for x in xs] for xs in lessons
    )
    usable, held_out = (
        [t for t in ts if _length(t) <= config.max_position_embeddings] for ts in encoded
    )
    if too_long := report.used - len(usable):
        report = replace(report, used=len(usable), skipped=report.skipped | {"too long": too_long})
    report = replace(report, before=_fluency(apprentice.model, held_out))
    if not usable or not apprentice.learn(_trainer(apprentice, usable), advance):
        return report
    return replace(report, after=_fluency(apprentice.model, held_out), published=True)


def _trainer(apprentice: Apprentice, lessons: Sequence[Tokens]) -> SFTTrainer:
    settings, longest = apprentice.course.settings, max(map(_length, lessons))
    batch = settings.sft_batch
    per_pass = max(
        n for n in range(1, batch + 1) if batch % n == 0 and (n - 1) * longest < PASS_TOKENS // 2
    )
    rows = {
        "input_ids": [[*t.prompt, *t.reply] for t in lessons],
        "labels": [[*(_UNTAUGHT for _ in t.prompt), *t.reply] for t in lessons],
    }
    return SFTTrainer(
        apprentice.model,
        processing_class=apprentice.tokenizer,
        train_dataset=datasets.Dataset.from_dict(rows),
        args=SFTConfig(
            **apprentice.arguments(longest),
            num_train_epochs=settings.sft_epochs,
            per_device_train_batch_size=per_pass,
            gradient_accumulation_steps=batch // per_pass,
            learning_rate=settings.sft_learning_rate,
            max_length=None,  # By default, a long prompt's lesson is dropped without a word.
            dataset_kwargs={"skip_prepare_dataset": True},
        ),
    )


def _fluency(model: Any, lessons: Sequence[Tokens]) -> float | None:
    """The mean log-probability of a reply's tokens."""
    with torch.no_grad():
        each = [float(token_log_probs(model, [t])[0].mean()) for t in lessons[:MOST_MEASURED]]
    return fmean(each) if each else None


def _length(tokens: Tokens) -> int:
    return len(tokens.prompt) + len(tokens.reply)

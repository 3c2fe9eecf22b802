"""The cold start: supervised fine-tuning on a teacher's logged replies, through TRL."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil
from statistics import fmean
from typing import Any

import datasets
import torch
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from ..llm.local.template import Template
from ..traces.records import Tokens
from . import distributed
from .adapter import Apprentice
from .batches import Timetable
from .plan import AdapterReport, Course
from .scoring import PASS_TOKENS, token_log_probs
from .splits import sort_lessons

MOST_MEASURED = 128
_UNTAUGHT = -100
_BLANK = Tokens((0, 0), ())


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
    timetable = Timetable.of(
        len(lessons),
        settings.sft_batch,
        ceil(PASS_TOKENS / 2 / longest),
        settings.sft_epochs,
        distributed.size(),
        apprentice.course.seed,
    )
    dealt = [_BLANK if row is None else lessons[row] for row in timetable.rows]
    rows = {
        "input_ids": [[*t.prompt, *t.reply] for t in dealt],
        "labels": [[*(_UNTAUGHT for _ in t.prompt), *t.reply] for t in dealt],
    }
    return SFTTrainer(
        apprentice.model,
        processing_class=apprentice.tokenizer,
        train_dataset=datasets.Dataset.from_dict(rows),
        args=SFTConfig(
            **apprentice.arguments(longest),
            **timetable.arguments(),
            train_sampling_strategy="sequential",
            learning_rate=settings.sft_learning_rate,
            max_length=None,  # By default, a long prompt's lesson is dropped without a word.
            dataset_kwargs={"skip_prepare_dataset": True},
        ),
    )


def _fluency(model: Any, lessons: Sequence[Tokens]) -> float | None:
    """The mean log-probability of a reply's tokens."""
    with torch.no_grad():
        measured = lessons[:MOST_MEASURED]
        each = distributed.divided(lambda t: float(token_log_probs(model, [t])[0].mean()), measured)
    return fmean(each) if each else None


def _length(tokens: Tokens) -> int:
    return len(tokens.prompt) + len(tokens.reply)

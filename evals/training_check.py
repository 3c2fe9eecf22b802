"""One worst-case training step, served and compared with the trainer's own reading of it."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory, gettempdir
from typing import get_args

from ..graphs.config import EvolveConfig
from ..graphs.progress import Progress
from ..graphs.training import train_courses
from ..llm.loading import Loader
from ..llm.model import Request, Trainable
from ..llm.probes import QUESTION, Finding
from ..llm.template import Template
from ..llm.vllm import Vllm
from ..traces.records import Answer, Group, Lesson, Prompt, Tokens
from ..traces.storage import save
from ..training.plan import Course, Method, Training

BRIEF_REPLY = 128
AGREEMENT = 0.2
# The rate of SFT is far above any run's, so that one step outweighs rounding.
_ONE_STEP = {
    "fewest_groups": 1,
    "epochs": 1,
    "sft_epochs": 1,
    "sft_batch": 2,
    "sft_learning_rate": 1e-3,
}


async def try_training(
    settings: EvolveConfig, loader: Loader, progress: Progress
) -> tuple[Finding, ...]:
    from ..llm.weights import load_tokenizer

    role, base = next(iter(settings.bases.items()))
    model = await loader.model(settings.part(role).source)
    assert isinstance(model, Trainable)
    served = [each for _, each in loader.loaded if isinstance(each, Vllm)]
    prompt, reply = _longest(settings, base)
    [said] = await model.complete(Request(QUESTION, 0, max_tokens=1))
    assert said.tokens
    worst = _worst_case(said.tokens.prompt, prompt, reply, settings.training)
    # No model is sure of this reply, so any model's belief in it can be seen to move.
    short = Lesson(role, QUESTION, "Plover quince, forty-one.", held_out=False)
    lessons = [
        short,
        replace(short, prompt=Prompt("", "7" * (prompt * 3 // 4))),
        replace(short, held_out=True),
    ]
    plan = settings.training.model_copy(update=_ONE_STEP)
    with TemporaryDirectory(prefix=".check-", dir=".") as name:  # Where a server can see it.
        scratch, started = Path(name).resolve(), time.monotonic()
        save(scratch / "grpo.json", [Group(role, QUESTION, worst, None, False)], list[Group])
        save(scratch / "sft.json", lessons, list[Lesson])
        courses = [
            Course(
                method, method, base, (scratch / f"{method}.json",), plan, None, scratch / method, 0
            )
            for method in get_args(Method)
        ]
        log = Path(gettempdir(), f"cosplay{scratch.name}.log")
        grpo, sft = await train_courses(courses, "Check", progress, log, served)
        seconds, peak = time.monotonic() - started, max(grpo.peak_bytes or 0, sft.peak_bytes or 0)
        steps = (
            Finding(
                "a GRPO step",
                f"{len(worst)} replies of {reply} tokens to {prompt} of prompt",
                grpo.published,
            ),
            Finding("an SFT step", f"both in {seconds:.0f} s, with loading", sft.published),
            Finding("the trainer's peak memory", f"{peak / 2**30:.1f} GiB" if peak else "unknown"),
        )
        if not grpo.published or sft.before is None or sft.after is None:
            return steps
        tokens = Template(load_tokenizer(base)).exchange(short.prompt, short.reply, thinking=False)
        plain, _, taught = [
            fmean(await model.log_probs(tokens, a)) for a in (None, *(c.out for c in courses))
        ]
    served_gain, gain = taught - plain, sft.after - sft.before
    says = (
        f"a token's log-probability rose by {served_gain:.3f} as served, and {gain:.3f} as trained"
    )
    return (*steps, Finding("the swap", says, abs(served_gain - gain) < AGREEMENT * gain))


def _longest(settings: EvolveConfig, base: str) -> tuple[int, int]:
    """The tokens in the longest prompt and reply that the model has room for."""
    from ..llm.weights import read_config

    context = settings.vllm.context_tokens or read_config(base).max_position_embeddings
    parts = [settings.part(role) for role in settings.bases]
    reply = max(BRIEF_REPLY if part.style == "brief" else part.max_tokens or 1 for part in parts)
    reply = min(reply, context // 2)
    return min(settings.max_prompt_tokens, context - reply), reply


def _worst_case(
    vocabulary: Sequence[int], prompt: int, reply: int, plan: Training
) -> tuple[Answer, ...]:
    """Replies that share nothing but their prompt, and in a group of episodes not even that."""
    rng, answers = Random(0), list[Answer]()
    for rank in range(plan.group_size):
        if rank == 0 or plan.whole_episodes:
            asked = tuple(rng.choices(vocabulary, k=prompt))
        answers.append(Answer("", Tokens(asked, tuple(rng.choices(vocabulary, k=reply))), rank))
    return tuple(answers)

"""Takes worst-case training steps, then compares a served adapter with the trainer's reading."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory, gettempdir

from ..graphs.training import train_adapters
from ..llm.api.probes import QUESTION, Finding
from ..llm.loading import Loader
from ..llm.local.template import Template
from ..llm.model import Trainable
from ..llm.vllm.model import Vllm
from ..runtime.config.settings import EvolveConfig
from ..runtime.progress import Progress
from ..traces.records import Group, Lesson, Tokens
from ..traces.storage import save
from ..training.plan import Method, TrainingJob
from .worst_case import BRIEF_REPLY as BRIEF_REPLY
from .worst_case import worst_groups, worst_lessons

AGREEMENT = 0.2
_METHODS: dict[str, Method] = {"grpo": "grpo", "sft": "sft", "swap": "sft"}
# GRPO's second step is the first that also holds the optimizer's state. The rate of SFT is far
# above any run's, so that one step outweighs rounding.
_FEW_STEPS = {"fewest_groups": 1, "epochs": 2, "sft_epochs": 1, "sft_learning_rate": 1e-3}


async def try_training(
    settings: EvolveConfig, loader: Loader, progress: Progress
) -> tuple[Finding, ...]:
    from ..llm.local.weights import count_parameters, load_tokenizer

    sizes = {base: count_parameters(base) for base in set(settings.bases.values())}
    role, base = max(settings.bases.items(), key=lambda item: sizes[item[1]])
    model = await loader.model(settings.part(role).source)
    assert isinstance(model, Trainable)
    served = [each for _, each in loader.loaded if isinstance(each, Vllm)]
    template = Template(load_tokenizer(base))
    groups = worst_groups(settings, role, template)
    lessons = worst_lessons(settings, role, template)
    # No model is sure of this reply, so any model's belief in it can be seen to move.
    short = Lesson(role, QUESTION, "Plover quince, forty-one.", held_out=False)
    plan = settings.training.model_copy(update=_FEW_STEPS)
    with TemporaryDirectory(prefix=".check-", dir=".") as name:  # Where a server can see it.
        scratch, started = Path(name).resolve(), time.monotonic()
        jobs = [
            TrainingJob(name, method, base, (1,), None, plan, 0).located(scratch)
            for name, method in _METHODS.items()
        ]
        save(jobs[0].logs[0], groups, list[Group])
        save(jobs[1].logs[0], lessons, list[Lesson])
        save(jobs[2].logs[0], [short, replace(short, held_out=True)], list[Lesson])
        log = Path(gettempdir(), f"cosplay{scratch.name}.log")
        grpo, sft, swap = await train_adapters(jobs, "Check", progress, log, served)
        seconds, peak = time.monotonic() - started, max(grpo.peak_bytes or 0, sft.peak_bytes or 0)
        answers = [answer.tokens for answer in groups[0].answers]
        taught = template.exchange(lessons[0].prompt, lessons[0].reply, thinking=False)
        steps = (
            Finding("a GRPO step", _lengths(answers), grpo.published),
            Finding(
                "an SFT step",
                f"{_lengths([taught])}; both in {seconds:.0f} s, with loading",
                sft.published and swap.published,
            ),
            Finding("the trainer's peak memory", f"{peak / 2**30:.1f} GiB" if peak else "unknown"),
        )
        if not grpo.published or swap.before is None or swap.after is None:
            return steps
        tokens = template.exchange(short.prompt, short.reply, thinking=False)
        plain, _, adapted = [
            fmean(await model.log_probs(tokens, adapter))
            for adapter in (None, jobs[0].out, jobs[2].out)
        ]
    served_gain, gain = adapted - plain, swap.after - swap.before
    says = (
        f"a token's log-probability rose by {served_gain:.3f} as served, and {gain:.3f} as trained"
    )
    return (*steps, Finding("the swap", says, abs(served_gain - gain) < AGREEMENT * gain))


def _lengths(replies: Sequence[Tokens]) -> str:
    count = f"{len(replies)} replies" if len(replies) > 1 else "a reply"
    apart = " each" if len({tokens.prompt for tokens in replies}) > 1 else ""
    return f"{count} of {len(replies[0].reply)} tokens to {len(replies[0].prompt)} of prompt{apart}"

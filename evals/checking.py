"""Tries a config's models, and if asked its training, before a run depends on them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory, gettempdir
from typing import get_args

from ..graphs.cast import ledger_for, loading
from ..graphs.config import EvolveConfig
from ..graphs.progress import Progress
from ..graphs.schooling import train_courses
from ..graphs.settling import parts_of, settled
from ..graphs.sync import run_sync
from ..llm.loading import Loader
from ..llm.model import Request, Trainable
from ..llm.names import EMBEDDED, prefix_of
from ..llm.probes import QUESTION, Finding, probe
from ..llm.providers import is_remote_embedder
from ..llm.template import Template
from ..llm.vllm import Vllm
from ..traces.errors import InputError
from ..traces.records import Answer, Group, Lesson, Prompt, Tokens
from ..traces.storage import save
from ..training.plan import Course, Method, Training

BRIEF_REPLY = 128
AGREEMENT = 0.2
# The rate of SFT is far above any run's, so that one step outweighs rounding.
_ONE_STEP = {"epochs": 1, "sft_epochs": 1, "sft_batch": 2, "sft_learning_rate": 1e-3}


@dataclass(frozen=True, slots=True)
class Checked:
    model: str
    roles: tuple[str, ...]
    findings: tuple[Finding, ...]


@dataclass(frozen=True, slots=True)
class Checkup:
    models: tuple[Checked, ...]
    training: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        findings = [*(f for model in self.models for f in model.findings), *self.training]
        return all(finding.ok is not False for finding in findings)


def check(
    config: EvolveConfig, *, train: bool = False, progress: Progress | None = None
) -> Checkup:
    """Probe each model. With `train`, also take one worst-case training step, and serve it."""
    # Probing needs no trainer on this machine, and trying one needs it whatever the run would do.
    wanted = config.with_preset()
    elsewhere = not train and bool(wanted.bases)
    settings = settled(wanted.model_copy(update={"train_elsewhere": elsewhere}))
    return run_sync(_check(settings, train, progress or Progress()))


async def _check(settings: EvolveConfig, train: bool, progress: Progress) -> Checkup:
    parts = parts_of(settings)
    if not parts:
        raise InputError("There is no model to check. Name one with --model.")
    if train and not settings.bases:
        raise InputError("--train needs a model to train. Name one as vllm:NAME or hf:NAME.")
    checked = []
    async with loading([settings], progress) as loader:
        for name, part in parts.items():
            roles = tuple(other for other in parts if parts[other].source == part.source)
            if name == roles[0]:
                model = await loader.model(part.source)
                progress.stage(f"Probing {part.name}")
                cap = BRIEF_REPLY if part.style == "brief" else part.max_tokens or 1
                request = Request(
                    QUESTION, 0, None, 1, settings.temperature, cap, thinking=part.thinking
                )
                # An embedded model never cuts a prompt, and would take long to read one.
                longest = 0 if prefix_of(part.model) == EMBEDDED else settings.prompt_tokens
                findings = [found async for found in probe(model, request, longest)]
                if part.style == "brief":  # Its answers are constrained, so this does it no harm.
                    findings = [f for f in findings if f.subject != "a plain question"]
                checked.append(Checked(part.name, roles, tuple(findings)))
        if is_remote_embedder(settings.embedder, settings.embedder_base_url):
            embed = loader.embedder(
                settings.embedder, settings.embedder_base_url, ledger_for(settings)
            )
            found = Finding("embeds", f"in {len(await embed('a skill'))} dimensions", True)
            checked.append(Checked(settings.embedder, ("embedder",), (found,)))
        return Checkup(tuple(checked), await _train(settings, loader, progress) if train else ())


async def _train(settings: EvolveConfig, loader: Loader, progress: Progress) -> tuple[Finding, ...]:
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

    context = settings.vllm.context or read_config(base).max_position_embeddings
    parts = [settings.part(role) for role in settings.bases]
    reply = max(BRIEF_REPLY if part.style == "brief" else part.max_tokens or 1 for part in parts)
    reply = min(reply, context // 2)
    return min(settings.prompt_tokens, context - reply), reply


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

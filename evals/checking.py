"""Tries a config's models, and if asked its training, before a run depends on them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory, gettempdir

from ..graphs.cast import ledger_for, loading, parts_of
from ..graphs.config import EvolveConfig
from ..graphs.progress import Progress
from ..graphs.running import prepared
from ..graphs.schooling import taken
from ..graphs.sync import run_sync
from ..llm.loading import Loader
from ..llm.model import Request, Trainable
from ..llm.names import EMBEDDED, prefix_of
from ..llm.probes import QUESTION, Finding, probe
from ..llm.providers import PROVIDERS
from ..llm.vllm import Vllm
from ..traces.errors import InputError
from ..traces.records import Answer, Group, Tokens
from ..traces.storage import save
from ..training.plan import Course

BRIEF_REPLY = 128
AGREEMENT = 0.05
# Far above any run's, so that one step moves the model by more than rounding does.
LEARNING_RATE = 1e-3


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
    return run_sync(_check(prepared(config), train, progress or Progress()))


async def _check(settings: EvolveConfig, train: bool, progress: Progress) -> Checkup:
    parts = parts_of(settings)
    if not parts:
        raise InputError("There is no model to check. Name one with --model.")
    if train and not settings.bases:
        raise InputError("--train needs a model to train. Name one as vllm:NAME or hf:NAME.")
    checked = []
    async with loading(
        [settings.model_copy(update={"train_elsewhere": False})], progress
    ) as loader:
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
        if settings.embedder_base_url or prefix_of(settings.embedder) in PROVIDERS:
            embed = loader.embedder(
                settings.embedder, settings.embedder_base_url, ledger_for(settings)
            )
            found = Finding("embeds", f"in {len(await embed('a skill'))} dimensions", True)
            checked.append(Checked(settings.embedder, ("embedder",), (found,)))
        return Checkup(tuple(checked), await _train(settings, loader, progress) if train else ())


async def _train(settings: EvolveConfig, loader: Loader, progress: Progress) -> tuple[Finding, ...]:
    role, base = next(iter(settings.bases.items()))
    model = await loader.model(settings.part(role).source)
    assert isinstance(model, Trainable)
    served = [each for _, each in loader.loaded if isinstance(each, Vllm)]
    replies = await model.complete(Request(QUESTION, 0, samples=2, numbered=2, terse=True))
    pair = [replace(reply.tokens, allowed=None) for reply in replies if reply.tokens]
    lengths = _longest(settings, base)
    worst = _worst_case(pair[0].prompt, *lengths, settings.training.group_size)
    groups = [
        Group(role, QUESTION, _ranked(worst), None, held_out=False),
        Group(role, QUESTION, _ranked(pair), None, held_out=True),
    ]
    one_step = {"epochs": 1, "fewest_groups": 1, "learning_rate": LEARNING_RATE}
    with TemporaryDirectory(prefix=".check-", dir=".") as scratch:  # Where a server can see it.
        source, adapter = Path(scratch, "groups.json").resolve(), Path(scratch, "check").resolve()
        save(source, groups, list[Group])
        plan = settings.training.model_copy(update=one_step)
        course = Course(role, "grpo", base, (source,), plan, None, adapter, settings.seed)
        started, log = time.monotonic(), Path(gettempdir(), f"cosplay{Path(scratch).name}.log")
        [report] = await taken([course], "Check", progress, log, served)
        step = Finding(
            "one step",
            f"{len(worst)} replies of {lengths[1]} tokens to a prompt of {lengths[0]}, "
            f"in {time.monotonic() - started:.0f} s with loading",
            report.published,
        )
        if report.after is None:
            return step, Finding("the adapter", "did not change, or is not finite", False)
        before, after = [[sum(await model.log_probs(t, a)) for t in pair] for a in (None, adapter)]
    chance = 1 / (1 + math.exp(min(after[0] - after[1], 700)))
    peak = f"{report.peak_bytes / 2**30:.1f} GiB" if report.peak_bytes else "unknown"
    moved = max(abs(old - new) for old, new in zip(before, after, strict=True))
    return (
        step,
        Finding("the trainer's peak memory", peak),
        Finding("the swap", f"moved a reply's log-probability by {moved:.2g}", moved > 0),
        Finding(
            "server and trainer",
            f"give an answer a chance of {chance:.3f} and {report.after:.3f}",
            abs(chance - report.after) < AGREEMENT,
        ),
    )


def _longest(settings: EvolveConfig, base: str) -> tuple[int, int]:
    """The tokens in the longest prompt and reply that the model has room for."""
    from ..llm.weights import read_config

    context = settings.vllm.context or read_config(base).max_position_embeddings
    parts = [settings.part(role) for role in settings.bases]
    reply = max(BRIEF_REPLY if part.style == "brief" else part.max_tokens or 1 for part in parts)
    reply = min(reply, context // 2)
    return min(settings.prompt_tokens, context - reply), reply


def _worst_case(vocabulary: Sequence[int], prompt: int, reply: int, size: int) -> list[Tokens]:
    """Replies that share nothing but their prompt."""
    rng = Random(0)
    shared = tuple(rng.choices(vocabulary, k=prompt))
    return [Tokens(shared, tuple(rng.choices(vocabulary, k=reply))) for _ in range(size)]


def _ranked(replies: Sequence[Tokens]) -> tuple[Answer, ...]:
    return tuple(Answer("", tokens, float(rank)) for rank, tokens in enumerate(replies))

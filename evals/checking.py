"""Tries a config's models, and if asked its training, before a run depends on them."""

from dataclasses import dataclass

from ..llm.api.probes import QUESTION, Finding, probe
from ..llm.api.providers import is_remote_embedder
from ..llm.model import Request
from ..llm.names import EMBEDDED, prefix_of
from ..runtime.budget import ledger_for
from ..runtime.config.parts import parts_of
from ..runtime.config.resolving import layered, resolved
from ..runtime.config.settings import EvolveConfig
from ..runtime.play.models import loading
from ..runtime.progress import Progress
from ..runtime.sync import run_sync
from ..traces.errors import InputError
from .config import EvalConfig, completed
from .training_check import BRIEF_REPLY, try_training


@dataclass(frozen=True, slots=True)
class Checked:
    model: str
    roles: tuple[str, ...]
    findings: tuple[Finding, ...]


@dataclass(frozen=True, slots=True)
class Checkup:
    models: tuple[Checked, ...]
    training: tuple[Finding, ...]
    ok: bool


def check(
    config: EvolveConfig | EvalConfig, *, train: bool = False, progress: Progress | None = None
) -> Checkup:
    """Probe each model. With `train`, also take one worst-case training step, and serve it."""
    if isinstance(config, EvalConfig):
        config = layered(EvolveConfig(game=config.game), completed([config])[0].given())
    # Probing needs no trainer on this machine, and trying one needs it whatever the run would do.
    wanted = layered(config)
    elsewhere = not train and bool(wanted.bases)
    settings = resolved(wanted.model_copy(update={"train_elsewhere": elsewhere}))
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
                longest = max(parts[role].max_prompt_tokens or 0 for role in roles)
                if prefix_of(part.model) == EMBEDDED:  # It never cuts a prompt, and reads slowly.
                    longest = 0
                findings = [found async for found in probe(model, request, longest)]
                if part.style == "brief":  # Its answers are constrained, so this does it no harm.
                    findings = [f for f in findings if f.subject != "a plain question"]
                checked.append(Checked(part.name, roles, tuple(findings)))
        if is_remote_embedder(settings.embedder, settings.embedder_base_url):
            embed = loader.embedder(
                settings.embedder,
                settings.embedder_base_url,
                ledger_for(settings),
                settings.embedder_key_variable,
            )
            found = Finding("embeds", f"in {len(await embed('a skill'))} dimensions", True)
            checked.append(Checked(settings.embedder, ("embedder",), (found,)))
        training = await try_training(settings, loader, progress) if train else ()
    every = [*(finding for model in checked for finding in model.findings), *training]
    return Checkup(tuple(checked), training, ok=all(finding.ok is not False for finding in every))

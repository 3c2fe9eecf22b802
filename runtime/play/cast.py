"""Who plays which role and seat: from settings to loaded models, each on its own account."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

from ...agents.sampler import Sampler, Samplers
from ...llm.callbacks import Observed
from ...llm.ledger import Ledger
from ...llm.loading import Loader, Source
from ...llm.metered import Metered
from ...llm.model import Model
from ...llm.names import weights_of
from ...traces.records import DECISION_ROLES, Usage
from ..config.resolving import account_of, parts_of, seated, style_of
from ..config.settings import EvolveConfig, Settings
from ..progress import Progress

Hire: TypeAlias = Callable[[Source], Awaitable[Model]]


@dataclass(frozen=True, slots=True)
class Cast:
    """The voices of the agent, of a teacher that is a model, and of the seats that have one.

    `models` has the model behind each account.
    """

    agent: Samplers
    teacher: Samplers
    opponents: Mapping[str, Samplers]
    models: Mapping[str, Model]
    ledger: Ledger


@asynccontextmanager
async def loading(configs: Sequence[Settings], progress: Progress) -> AsyncIterator[Loader]:
    """A loader for these configs. The first says how to serve."""
    first, rank = configs[0], max(config.rank for config in configs)
    trains_here = isinstance(first, EvolveConfig) and first.bases and not first.train_elsewhere
    gpus = first.training.gpus if isinstance(first, EvolveConfig) and trains_here else ()
    async with AsyncExitStack() as stack:
        yield Loader(stack, progress.stage, first.timeout, first.vllm, rank, gpus)


async def casting(settings: Settings, hire: Hire, ledger: Ledger) -> Cast:
    parts, models, samplers = parts_of(settings), {}, {}
    for account, part in parts.items():
        assert part.max_tokens
        models[account] = await hire(part.source)
        # A LangChain model tells the callbacks itself.
        shown = (
            Observed(models[account], account, part.name)
            if isinstance(part.model, str)
            else models[account]
        )
        samplers[account] = Sampler(
            Metered(shown, ledger, Usage(account, part.name)),
            part.style or style_of(part),
            settings.temperature,
            part.max_tokens,
            settings.max_prompt_tokens,
            part.thinking,
            settings.clip_prompts,
            may_think=not weights_of(part.model) if part.thinking is None else part.thinking,
        )
    agent = {role: samplers[role] for role in settings.cast_roles if role in samplers}
    teacher = {}
    if "teacher" in samplers:  # It answers the prompts that its student will be given.
        teacher = {role: replace(samplers["teacher"], style=agent[role].style) for role in agent}
    opponents = {
        seat: dict.fromkeys(DECISION_ROLES, samplers[account_of(seat)])
        for seat in seated(settings)
        if account_of(seat) in samplers
    }
    return Cast(agent, teacher, opponents, models, ledger)

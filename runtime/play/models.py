"""From settings to loaded models, each of which is metered on its own account."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from ...agents.sampler import Sampler
from ...llm.callbacks import Observed
from ...llm.ledger import Ledger
from ...llm.loading import Loader, Source
from ...llm.metered import Metered
from ...llm.model import Model
from ...llm.names import weights_of
from ...traces.records import Usage
from ..config.models import Part
from ..config.resolving import parts_of, style_of
from ..config.settings import EvolveConfig, Settings
from ..progress import Progress


@asynccontextmanager
async def loading(configs: Sequence[Settings], progress: Progress) -> AsyncIterator[Loader]:
    """A loader for these configs. The first says how to serve."""
    first, rank = configs[0], max(config.rank for config in configs)
    trains_here = isinstance(first, EvolveConfig) and first.bases and not first.train_elsewhere
    gpus = first.training.gpus if isinstance(first, EvolveConfig) and trains_here else ()
    async with AsyncExitStack() as stack:
        yield Loader(stack, progress.stage, first.timeout, first.vllm, rank, gpus)


async def models_of(
    settings: Settings, load: Callable[[Source], Awaitable[Model]]
) -> dict[str, Model]:
    """The model behind each account: a role, the teacher or an opponent."""
    return {account: await load(part.source) for account, part in parts_of(settings).items()}


def sampler_for(account: str, part: Part, model: Model, ledger: Ledger) -> Sampler:
    """The model with a completed part's settings, metered and shown to LangChain's callbacks."""
    assert part.max_tokens and part.max_prompt_tokens
    if isinstance(part.model, str):  # A LangChain model tells the callbacks itself.
        model = Observed(model, account, part.name)
    return Sampler(
        Metered(model, ledger, Usage(account, part.name)),
        part.style or style_of(part),
        max_tokens=part.max_tokens,
        max_prompt_tokens=part.max_prompt_tokens,
        thinking=part.thinking,
        may_think=not weights_of(part.model) if part.thinking is None else part.thinking,
    )

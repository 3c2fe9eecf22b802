"""What a run may spend. Unless the user sets a budget, a model that may cost money gets one."""

import math
from collections.abc import Iterator, Sequence

from ..llm.api.providers import PROVIDERS, is_remote_embedder, on_this_machine
from ..llm.api.urls import is_loopback
from ..llm.ledger import Budget, Ledger
from ..llm.names import prefix_of
from ..traces.errors import InputError
from .config.resolving import parts_of
from .config.settings import UNLIMITED, Settings
from .progress import Progress

DEFAULT_TOKENS, DEFAULT_COST = 5_000_000, 10.0


def ledger_for(*configs: Settings) -> Ledger:
    """One ledger for games that are played together."""
    budgets = {(config.budget_tokens, config.budget_cost) for config in configs}
    if len(budgets) > 1:
        raise InputError("The games of an eval share one budget. Give them all the same.")
    prices = {model: price for config in configs for model, price in config.prices.items()}
    if any(given := budgets.pop()):
        tokens, cost = (math.inf if not limit or limit == UNLIMITED else limit for limit in given)
        return Ledger(prices, Budget(float(tokens), float(cost)))
    # A model with a price is paid for even on loopback, where a proxy may stand in for it.
    accounts = [account for config in configs for account in _accounts(config)]
    paid = {(role, model) for role, model, here in accounts if not here or model in prices}
    if not paid:
        return Ledger(prices)
    cost = DEFAULT_COST if any(model in prices for _, model in paid) else math.inf
    free = frozenset((role, model) for role, model, _ in accounts) - paid
    return Ledger(prices, Budget(DEFAULT_TOKENS, cost, free))


def announce(configs: Sequence[Settings], ledger: Ledger, progress: Progress) -> None:
    """Show the budget, before the first call."""
    if statement := stated(configs[0], ledger.budget):
        progress.note(statement)


def stated(settings: Settings, budget: Budget) -> str | None:
    """The budget in a sentence, with the way to change one that the user did not set."""
    limits = [f"{budget.tokens:,.0f} tokens"] if budget.tokens < math.inf else []
    limits += [f"a cost of {budget.cost:,.10g}"] if budget.cost < math.inf else []
    if not limits:
        return None
    if settings.budget_tokens or settings.budget_cost:
        return f"The budget is {' and '.join(limits)}."
    return (
        f"The default budget is {' and '.join(limits)}. Set your own with --budget-tokens or "
        "--budget-cost, or lift it with `--budget-tokens none`."
    )


def _accounts(settings: Settings) -> Iterator[tuple[str, str, bool]]:
    """Each role and model that is metered, and whether the model runs on this machine."""
    for role, part in parts_of(settings).items():
        yield role, part.name, _is_local(part.model, part.base_url, part.key_variable)
    if is_remote_embedder(name := settings.embedder, url := settings.embedder_base_url):
        yield "embedder", name, _is_local(name, url, settings.embedder_key_variable)


def _is_local(model: object, base_url: str | None, key_variable: str | None) -> bool:
    """A server on loopback that takes a hosted provider's model or key is a proxy for it."""
    hosted = {name for name, url in PROVIDERS.items() if not is_loopback(url)}
    proxy = prefix_of(model) in hosted or key_variable in {f"{h.upper()}_API_KEY" for h in hosted}
    return not proxy and on_this_machine(model, base_url)

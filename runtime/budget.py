"""What a run may spend. Unless the user sets a budget, a model that may cost money gets one."""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Protocol

from ..envs.table import first_table
from ..llm.api.providers import PROVIDERS, is_remote_embedder, on_this_machine
from ..llm.api.urls import is_loopback
from ..llm.ledger import Budget, Ledger
from ..llm.names import prefix_of
from ..traces.errors import InputError
from .config.resolving import parts_of
from .config.settings import UNLIMITED, Settings
from .progress import Progress

DEFAULT_TOKENS, DEFAULT_COST = 5_000_000, 10.0


class Limits(Protocol):
    @property
    def budget_tokens(self) -> float | str | None: ...

    @property
    def budget_cost(self) -> float | str | None: ...


def ledger_for(*configs: Settings) -> Ledger:
    """One ledger for games that are played together."""
    budgets = {(config.budget_tokens, config.budget_cost) for config in configs}
    if len(budgets) > 1:
        raise InputError("The games of an eval share one budget. Give them all the same.")
    prices = {model: price for config in configs for model, price in config.prices.items()}
    costs = {config.game: first_table(config.spec).traits.episode_cost for config in configs}
    accounts = [account for config in configs for account in _accounts(config)]
    fees = {game: cost for game, cost in costs.items() if cost}
    return Ledger(prices, budget_for(*budgets.pop(), accounts, prices, fees), fees)


def budget_for(
    tokens: float | str | None,
    cost: float | str | None,
    accounts: Sequence[tuple[str, str, bool]],
    prices: Container[str],
    fees: Mapping[str, float],
) -> Budget:
    """The limits that were given, or else the default ones for whatever may cost money.

    `accounts` has each role and model, and whether that model runs on this machine.
    """
    if tokens or cost:
        # Tokens do not count an episode's fee, so a limit on tokens alone leaves this one in place.
        cost = cost or (DEFAULT_COST if any(fees.values()) and tokens != UNLIMITED else None)
        most_tokens, most_cost = (
            float(n if n and n != UNLIMITED else "inf") for n in (tokens, cost)
        )
        return Budget(most_tokens, most_cost)
    # A model with a price is paid for even on loopback, where a proxy may stand in for it.
    paid = {(role, model) for role, model, here in accounts if not here or model in prices}
    priced = any(fees.values()) or any(model in prices for _, model in paid)
    free = frozenset((role, model) for role, model, _ in accounts) - paid
    return Budget(DEFAULT_TOKENS if paid else math.inf, DEFAULT_COST if priced else math.inf, free)


def announce(configs: Sequence[Limits], ledger: Ledger, progress: Progress) -> None:
    """Show the budget, before the first call."""
    if statement := stated(configs[0], ledger.budget):
        progress.note(statement)


def stated(settings: Limits, budget: Budget) -> str | None:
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
        yield role, part.name, is_local(part.model, part.base_url, part.key_variable)
    if is_remote_embedder(name := settings.embedder, url := settings.embedder_base_url):
        yield "embedder", name, is_local(name, url, settings.embedder_key_variable)


def is_local(model: object, base_url: str | None, key_variable: str | None) -> bool:
    """A server on loopback that takes a hosted provider's model or key is a proxy for it."""
    hosted = {name for name, url in PROVIDERS.items() if not is_loopback(url)}
    proxy = prefix_of(model) in hosted or key_variable in {f"{h.upper()}_API_KEY" for h in hosted}
    return not proxy and on_this_machine(model, base_url)

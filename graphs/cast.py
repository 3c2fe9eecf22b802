"""Who plays which role and seat: from settings to loaded models, each on its own account."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar, get_args

from ..agents.baselines import Baseline
from ..agents.voice import Voice, Voices
from ..agents.wording import Style
from ..envs.table import first_table
from ..llm.ledger import Ledger, Metered
from ..llm.loading import Loader, Source, require_torch
from ..llm.model import Model
from ..llm.names import EMBEDDED, NO_MODEL, prefix_of, weights_of
from ..traces.errors import InputError, unknown
from ..traces.records import DECISION_ROLES, Usage
from .config import FOLLOWER, EvolveConfig, Settings
from .parts import Part
from .presets import Preset
from .progress import Progress

SMALL_MODEL = 1_000_000_000
OTHER_SEATS = "*"
BASELINES: tuple[Baseline, ...] = get_args(Baseline)

S = TypeVar("S", bound=Settings)
Hire: TypeAlias = Callable[[Source], Awaitable[Model]]


@dataclass(frozen=True, slots=True)
class Cast:
    """The voices of the agent, of a teacher that is a model, and of the seats that have one.

    `models` has the model behind each account.
    """

    agent: Voices
    teacher: Voices
    opponents: Mapping[str, Voices]
    models: Mapping[str, Model]
    ledger: Ledger


def settled(config: S) -> S:
    """The config with its preset and each role's style filled in, which depend on the models."""
    _check_seats(config := config.with_preset())
    roles = {
        role: {"style": _style_of(part)}
        for role, part in config.roles.items()
        if part.model and role in config.cast_roles and "style" not in config.model_fields_set
    }
    preset: Preset = "standard"
    if (action := config.part("action")).model == NO_MODEL:
        preset = "model-free"
    elif not config.preset and _is_small(action):
        preset = "small"
    config = config.over({"roles": roles}).with_preset(preset)
    _check_prices(config)
    if isinstance(config, EvolveConfig):
        _check_training(config)
    return config


def ledger_for(settings: Settings) -> Ledger:
    return Ledger(settings.prices, settings.budget_tokens, settings.budget_cost)


@asynccontextmanager
async def loading(configs: Sequence[Settings], progress: Progress) -> AsyncIterator[Loader]:
    """A loader for these configs. The first says how to serve."""
    first, rank = configs[0], max(config.rank for config in configs)
    trains_here = isinstance(first, EvolveConfig) and first.bases and not first.train_elsewhere
    gpu = first.training.gpu if isinstance(first, EvolveConfig) and trains_here else None
    async with AsyncExitStack() as stack:
        yield Loader(stack, progress.stage, first.timeout, first.vllm, rank, gpu)


async def casting(settings: Settings, hire: Hire, ledger: Ledger) -> Cast:
    parts, models, voices = parts_of(settings), {}, {}
    for account, part in parts.items():
        assert part.max_tokens
        models[account] = await hire(part.source)
        voices[account] = Voice(
            Metered(models[account], ledger, Usage(account, part.name)),
            part.style or _style_of(part),
            settings.temperature,
            part.max_tokens,
            settings.prompt_tokens,
            part.thinking,
        )
    agent = {role: voices[role] for role in settings.cast_roles if role in voices}
    teacher = {}
    if "teacher" in voices:  # It answers the prompts that its student will be given.
        teacher = {role: replace(voices["teacher"], style=agent[role].style) for role in agent}
    opponents = {
        seat: dict.fromkeys(DECISION_ROLES, voices[_account(seat)])
        for seat in seated(settings)
        if _account(seat) in voices
    }
    return Cast(agent, teacher, opponents, models, ledger)


def seated(settings: Settings) -> dict[str, Part]:
    """The opponents that were named, by seat as the game spells it, or as `OTHER_SEATS`."""
    parts = {}
    if opponent := settings.opponent:
        url = settings.opponent_base_url or opponent.base_url
        parts[OTHER_SEATS] = opponent.model_copy(update={"base_url": url})
    if settings.seats:
        seats = {_folded(seat): seat for seat in first_table(settings.spec).seats}
        for name, part in settings.seats.items():
            if _folded(name) not in seats:
                raise unknown("seat", name, seats.values())
            parts[seats[_folded(name)]] = part
    return {seat: settings.completed(part) for seat, part in parts.items()}


def parts_of(settings: Settings) -> dict[str, Part]:
    """Every part that a model plays, by the name of its account."""
    parts: dict[str, Part] = {role: settings.part(role) for role in settings.cast_roles}
    parts |= {_account(seat): part for seat, part in seated(settings).items()}
    if isinstance(settings, EvolveConfig) and settings.teacher:
        parts["teacher"] = settings.completed(settings.teacher)
    plain = (NO_MODEL, FOLLOWER, "self", *BASELINES)
    return {name: part for name, part in parts.items() if part.model not in plain}


def _check_seats(settings: Settings) -> None:
    if not settings.opponent and not settings.seats:
        return
    game = first_table(settings.spec).traits
    if len(game.seats) == 1:
        raise InputError(f"{game.name} has one seat. Leave out --opponent and --seat.")
    plain = BASELINES if settings.seats else (*BASELINES, "self")
    for part in seated(settings).values():
        name = part.model
        if name == "greedy" and not game.has_greedy:
            raise InputError(f"{game.name} has no greedy rule. Use --opponent random.")
        placed = not isinstance(name, str) or ":" in name or part.base_url
        if name not in plain and (not placed or name in ("self", NO_MODEL)):
            others = ["PROVIDER:MODEL", "hf:MODEL", "MODEL@URL"]
            raise unknown("opponent", str(name), [*plain, *others])


def _check_prices(settings: Settings) -> None:
    used = {part.name for part in parts_of(settings).values()}
    if settings.budget_cost and (
        unpriced := [m for m in used - settings.prices.keys() if not weights_of(m)]
    ):
        raise InputError(
            f"A cost budget needs the price of {min(unpriced)}. Give it for a million prompt and "
            f"reply tokens, as in --price {min(unpriced)}=1.25,10"
        )


def _check_training(config: EvolveConfig) -> None:
    if not config.bases and (config.teacher or config.train_elsewhere):
        raise InputError(
            f"{'--teacher' if config.teacher else '--train-elsewhere'} needs a model to train. "
            "Name one as vllm:NAME or hf:NAME, and leave out --no-train."
        )
    if config.teacher and "action" not in config.bases:
        raise InputError("--teacher needs the action role to be trained. Give it such a model.")
    for base in set() if config.train_elsewhere else set(config.bases.values()):
        require_torch(f"Training {base}, which --no-train leaves out,")
        from ..llm.weights import read_config

        read_config(base)


def _style_of(part: Part) -> Style:
    return "brief" if _is_small(part) else "full"


def _is_small(part: Part) -> bool:
    if prefix_of(part.model) != EMBEDDED:
        return False
    require_torch(f"The embedded model {weights_of(part.model)}")
    from ..llm.weights import count_parameters

    return count_parameters(str(weights_of(part.model))) < SMALL_MODEL


def _account(seat: str) -> str:
    return "opponent" if seat == OTHER_SEATS else f"opponent {seat}"


def _folded(seat: str) -> str:
    return seat.casefold().replace("-", "_")

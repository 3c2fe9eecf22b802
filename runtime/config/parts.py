"""Who plays each role and seat under some settings."""

from typing import get_args

from ...agents.baselines.rules import Baseline
from ...agents.wording import Style
from ...envs.table import first_table
from ...llm.loading import require_torch
from ...llm.names import EMBEDDED, NO_MODEL, prefix_of, weights_of
from ...traces.errors import unknown
from ...traces.text import folded
from .models import Part
from .settings import EvolveConfig, Settings

SMALL_MODEL = 1_000_000_000
OTHER_SEATS = "*"
BASELINES: tuple[Baseline, ...] = get_args(Baseline)


def seated(settings: Settings) -> dict[str, Part]:
    """The opponents that were named, by seat as the game spells it, or as `OTHER_SEATS`."""
    parts = {OTHER_SEATS: settings.opponent} if settings.opponent else {}
    for name, part in settings.seats.items():
        seats = {folded(seat): seat for seat in first_table(settings.spec).seats}
        if folded(name) not in seats:
            raise unknown("seat", name, seats.values())
        parts[seats[folded(name)]] = part
    return {seat: p if p.is_rule else settings.completed(p) for seat, p in parts.items()}


def parts_of(settings: Settings) -> dict[str, Part]:
    """Every part that a model plays, by the name under which its tokens are counted."""
    parts: dict[str, Part] = {role: settings.part(role) for role in settings.cast_roles}
    parts |= {account_of(seat): p for seat, p in seated(settings).items() if not p.is_rule}
    if isinstance(settings, EvolveConfig) and settings.teacher and not settings.teacher.is_rule:
        parts["teacher"] = settings.completed(settings.teacher)
    return {name: part for name, part in parts.items() if part.model != NO_MODEL}


def account_of(seat: str) -> str:
    return "opponent" if seat == OTHER_SEATS else f"opponent {seat}"


def style_of(part: Part) -> Style:
    """The style of prompt that suits the part's model: brief for a small embedded one."""
    if prefix_of(part.model) != EMBEDDED:
        return "full"
    require_torch(f"The embedded model {weights_of(part.model)}")
    from ...llm.local.weights import count_parameters

    return "brief" if count_parameters(str(weights_of(part.model))) < SMALL_MODEL else "full"

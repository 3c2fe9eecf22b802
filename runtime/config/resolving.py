"""Resolves a config into the frozen settings of a job.

Each layer overrides those before it:

1. the defaults in `settings.py`;
2. the preset, which is named or else chosen to suit the `action` role's model;
3. the agent's own defaults;
4. the sizes that suit the game, and each role's own defaults: the style that suits its model, and
   then the writer's;
5. the saved run that is resumed or evaluated, without what `inheritance.py` withholds;
6. what was given. In Python that is keyword arguments. A command makes it from the environment,
   the config file, a suite and the flags, in that order.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

from ...envs.pace import measured_step_cost
from ...envs.registry import reload_files
from ...envs.table import SLOW_STEP, first_table
from ...llm.names import NO_MODEL
from ...skillbank.search.policy import FEWEST_SEEDS
from ...traces.errors import InputError
from .agents import DEFAULTS, agent_name
from .checks import check_job, check_players
from .layering import merged
from .models import WRITER
from .parts import BASELINES, OTHER_SEATS, account_of, parts_of, seated, style_of
from .presets import preset_for
from .settings import Settings

__all__ = [
    "BASELINES",
    "OTHER_SEATS",
    "account_of",
    "layered",
    "parts_of",
    "resolved",
    "seated",
    "style_of",
]

S = TypeVar("S", bound=Settings)


def resolved(config: S, saved: Mapping[str, Any] = {}) -> S:
    """Fill in and check a config. Resolving the result again changes nothing."""
    reload_files()
    check_players(draft := layered(config, saved))
    suiting = _suiting_models(draft) | _suiting_game(draft)
    check_job(settings := layered(config, saved, suiting))
    return settings


def layered(config: S, saved: Mapping[str, Any] = {}, suiting: Mapping[str, Any] = {}) -> S:
    """Lay the layers over each other, unchecked. `suiting` has the defaults that models decide."""
    given = config.given()
    writer = given.pop("writer", None)
    if writer:
        own = given.setdefault("roles", {}).get("contract", {})
        if writer.get("model") and own.get("model"):
            raise InputError("--writer and the contract role both name a model. Leave one out.")
        given["roles"]["contract"] = own | writer
    preset = config.preset or saved.get("preset") or suiting.get("preset")
    layers = [
        preset_for(preset, config.game),
        DEFAULTS.get(agent_name(config.agent), {}),
        suiting,
        {"roles": {"contract": WRITER}} if writer else {},
        saved,
        given | {"preset": preset},
    ]
    known = type(config).model_fields  # A preset or an agent also has settings of other commands.
    return config.read({key: value for key, value in merged(*layers).items() if key in known})


def _suiting_game(draft: Settings) -> dict[str, Any]:
    """Test each listed task once. Validate little if the game is slow, or has few tasks for it."""
    game = first_table(draft.spec).traits
    sizes: dict[str, Any] = {"test_episodes": max(game.tasks.test, 2)} if game.tasks else {}
    if not (game.text_world or game.tasks):
        return sizes
    if not (draft.step_cost or game.states_cost or game.episode_cost):
        sizes["step_cost"] = measured_step_cost(draft.spec)
    if draft.part("action").model == NO_MODEL:
        is_slow = (draft.step_cost or sizes.get("step_cost") or game.step_cost) > SLOW_STEP
        usual = FEWEST_SEEDS if is_slow else preset_for("model-free", "")["validation_episodes"]
        most = game.tasks.count("validate") if game.tasks else usual
        sizes["validation_episodes"] = max(min(usual, most), 2)
    return sizes


def _suiting_models(draft: Settings) -> dict[str, Any]:
    """Choose the preset, and a style for each role that has a model of its own."""
    action, preset = draft.part("action"), "standard"
    if action.model == NO_MODEL:
        preset = "model-free"
    elif not draft.preset and style_of(action) == "brief":
        preset = "small"
    roles = {
        role: {"style": style_of(part)}
        for role, part in draft.roles.items()
        if part.model and role in draft.cast_roles and "style" not in draft.model_fields_set
    }
    return {"preset": preset, "roles": roles}

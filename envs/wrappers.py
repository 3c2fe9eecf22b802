"""Ordinary PettingZoo and Gymnasium environments as games.

Every description is a function of one seat's observation, so it reveals nothing beyond that.
"""

import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self, TypedDict, Unpack

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.utils import EzPickle
from pettingzoo import AECEnv

from ..traces.errors import InputError, unknown
from ..traces.records import Fact, Facts
from .base import Game, Info, MoveInfo, copy_attributes
from .info import MAX_TEXT, GameError, read_facts

MAX_DEFAULT_FACTS = 16


class Description(TypedDict, total=False):
    """How to put an environment into words. The functions take an observation, and an action."""

    name: str
    rules: str
    win_or_lose: bool
    text: Callable[[Any], str]
    facts: Callable[[Any], Facts]
    move_text: Callable[[Any, int], str]
    move_facts: Callable[[Any, int], Facts]


def from_pettingzoo(env: AECEnv, **description: Unpack[Description]) -> Game:
    """A game from an AEC environment with discrete actions, which may have an action mask."""
    if not isinstance(env, AECEnv):
        raise InputError(
            f"from_pettingzoo got a {type(env).__name__}. Pass an AEC environment; "
            "`pettingzoo.utils.parallel_to_aec` makes one from a parallel environment."
        )
    spaces = {str(agent): env.action_space(agent) for agent in env.possible_agents}
    return _FromPettingZoo(env, spaces, {"name": str(env.unwrapped), **description})


def from_gymnasium(env: gymnasium.Env[Any, Any], **description: Unpack[Description]) -> Game:
    """A one-seat game from an environment with discrete actions, which may have an action mask."""
    if not isinstance(env, gymnasium.Env):
        raise InputError(
            f"from_gymnasium got a {type(env).__name__}. Pass what `gymnasium.make` returns."
        )
    name = env.spec.id if env.spec else type(env.unwrapped).__name__
    return _FromGymnasium(env, {"player": env.action_space}, {"name": name, **description})


class _Adapter(Game):
    """Action `n` is the environment's `n`th, whatever number its action space starts from."""

    def __init__(self, env: Any, spaces: Mapping[str, Any], description: Description) -> None:
        for key in description:
            if key not in Description.__annotations__:
                raise unknown("adapter argument", key, Description.__annotations__)
        for space in spaces.values():
            if not isinstance(space, Discrete):
                raise InputError(
                    f"The action space is {space}, and moves must be countable. "
                    "Wrap the environment so that its action space is Discrete."
                )
        self._choices = {seat: range(s.start, s.start + s.n) for seat, s in spaces.items()}
        super().__init__(list(spaces), actions=max(map(len, self._choices.values())))
        self.env, self._description = env, description
        self._last_seen: dict[str, tuple[Any, Mapping[str, Any]]] = {}
        self.metadata = {
            "name": description["name"],
            "rules": description.get("rules", ""),
            "win_or_lose": description.get("win_or_lose", False),
            "render_modes": ["ansi"],
            "breakdown": ["seat"] if len(spaces) > 1 else [],
        }

    def describe(self, seat: str) -> Info:
        if seat not in self._last_seen:  # A possible agent that never joined the game.
            return {"text": "", "facts": {}, "moves": []}
        observation, info = self._last_seen[seat]
        mask = info.get("action_mask")
        if isinstance(observation, Mapping) and "action_mask" in observation:
            rest = dict(observation)
            mask = rest.pop("action_mask")
            observation = rest["observation"] if rest.keys() == {"observation"} else rest
        # Otherwise NumPy prints only the corners of a large array, in the user's own text too.
        with np.printoptions(threshold=sys.maxsize, linewidth=sys.maxsize):
            text = self._description.get("text", _default_text)(observation)
            facts = self._description.get("facts", _default_facts)(observation)
            moves = self._moves(seat, observation, mask) if seat == self.to_move() else []
        if len(self.possible_agents) > 1 and isinstance(text, str):
            text = f"Your seat is {seat}. The seats are {', '.join(self.possible_agents)}.\n{text}"
            facts = {"seat": seat, **read_facts(facts)}
        return {"text": text, "facts": facts, "moves": moves}

    def close(self) -> None:
        self.env.close()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # EzPickle would copy a game in progress as a new one, without complaint.
        core = self.env.unwrapped
        if isinstance(core, EzPickle) and not hasattr(core, "__deepcopy__"):
            copy_attributes(core, memo)
        return super().__deepcopy__(memo)

    def _moves(self, seat: str, observation: Any, mask: Sequence[int] | None) -> list[MoveInfo]:
        text = self._description.get("move_text", _default_move_text)
        facts = self._description.get("move_facts", _default_move_facts)
        return [
            {"action": n, "text": text(observation, action), "facts": facts(observation, action)}
            for n, action in enumerate(self._choices[seat])
            if mask is None or mask[n]
        ]


class _FromPettingZoo(_Adapter):
    def begin(self, seed: int) -> None:
        self.env.reset(seed=seed)
        self._last_seen = {}
        self._find_mover()

    def to_move(self) -> str | None:
        return str(self.env.agent_selection) if self.env.agents else None

    def advance(self, action: int) -> Mapping[str, float]:
        self.env.step(self._choices[self.agent_selection][action])
        earned = {str(agent): reward for agent, reward in self.env.rewards.items()}
        self._find_mover()
        return earned

    def _find_mover(self) -> None:
        """Step past the seats that are finished, keeping the last that each one saw."""
        for _ in range(len(self.possible_agents) + 1):
            if not self.env.agents:
                return
            observation, _reward, terminated, truncated, info = self.env.last()
            self._last_seen[str(self.env.agent_selection)] = observation, info
            if not (terminated or truncated):
                return
            self.env.step(None)
        raise GameError("A finished seat stays in `agents`. Remove it on `step(None)`.")


class _FromGymnasium(_Adapter):
    def begin(self, seed: int) -> None:
        self._last_seen["player"] = self.env.reset(seed=seed)
        self._over = False

    def reseed(self, seed: int) -> None:
        self.env.unwrapped.np_random = np.random.default_rng(seed)

    def to_move(self) -> str | None:
        return None if self._over else "player"

    def advance(self, action: int) -> Mapping[str, float]:
        seen, reward, terminated, truncated, info = self.env.step(self._choices["player"][action])
        self._last_seen["player"] = seen, info
        self._over = terminated or truncated
        return {"player": float(reward)}


def _default_text(observation: Any) -> str:
    text = str(_printable(observation))
    if len(text) > MAX_TEXT:
        raise _too_large()
    return text


def _printable(part: Any) -> Any:
    """With other libraries' arrays, which have their own ways to shorten themselves, as NumPy's."""
    if isinstance(part, Mapping):
        return {key: _printable(value) for key, value in part.items()}
    if type(part) in (list, tuple):
        return type(part)(map(_printable, part))
    if hasattr(part, "__array__") and not isinstance(part, np.generic):
        part = np.asanyarray(part)
        if part.size > MAX_TEXT:  # It could take minutes to print.
            raise _too_large()
    return part


def _too_large() -> GameError:
    return GameError(
        f"The observation takes over {MAX_TEXT:,} characters to print, which is the limit. "
        "Give the wrapper a `text` function that says what matters in it."
    )


def _default_move_text(observation: Any, action: int) -> str:
    return f"action {action}"


def _default_move_facts(observation: Any, action: int) -> Facts:
    return {"action": action}


def _default_facts(observation: Any) -> Facts:
    """Each value in the observation, under its path, unless there are too many to read."""
    facts = dict(_values(observation, ""))
    return facts if len(facts) <= MAX_DEFAULT_FACTS else {}


def _values(part: Any, path: str) -> Iterator[tuple[str, Fact]]:
    if isinstance(part, np.ndarray | np.generic):
        if part.size > MAX_DEFAULT_FACTS:
            return
        part = part.tolist()
    if isinstance(part, Mapping):
        for key, value in part.items():
            # A fact's name has to be one word to appear in a condition.
            yield from _values(value, re.sub(r"\W+", "_", f"{path}_{key}").strip("_").lower())
    elif isinstance(part, list | tuple):
        for index, value in enumerate(part):
            yield from _values(value, f"{path or 'obs'}_{index}")
    elif isinstance(part, float):
        if math.isfinite(part):
            yield path or "obs", round(part, 4)
    elif isinstance(part, int | str):
        yield path or "obs", part

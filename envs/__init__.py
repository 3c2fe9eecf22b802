"""Games behind PettingZoo. They state facts, give no advice and never call a model."""

from .adapters import from_gymnasium, from_pettingzoo
from .base import Game, Info, MoveInfo

__all__ = ["Game", "Info", "MoveInfo", "from_gymnasium", "from_pettingzoo"]

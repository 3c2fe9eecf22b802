"""Games behind PettingZoo. They state facts, give no advice and never call a model."""

from .base import Game, Info, MoveInfo

__all__ = ["Game", "Info", "MoveInfo"]

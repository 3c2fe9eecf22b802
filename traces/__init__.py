"""The shared records, the run folder, seeds and statistics."""

from .errors import BudgetSpentError, CosplayError, InputError, RunStoppedError
from .records import Answer, Choice, Episode, GameSpec, Group, Move, Step, Usage, View
from .statistics import Estimate

__all__ = [
    "Answer",
    "BudgetSpentError",
    "Choice",
    "CosplayError",
    "Episode",
    "Estimate",
    "GameSpec",
    "Group",
    "InputError",
    "Move",
    "RunStoppedError",
    "Step",
    "Usage",
    "View",
]

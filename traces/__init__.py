"""The shared records, the run folder, seeds and statistics."""

from .errors import BudgetSpentError, CosplayError, InputError, RunStoppedError
from .records import Answer, Episode, Group, Move, Step, Usage, View
from .statistics import Estimate

__all__ = [
    "Answer",
    "BudgetSpentError",
    "CosplayError",
    "Episode",
    "Estimate",
    "Group",
    "InputError",
    "Move",
    "RunStoppedError",
    "Step",
    "Usage",
    "View",
]

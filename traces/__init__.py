"""The shared records, the run folder, seeds and statistics."""

from .errors import CosplayError, InputError
from .records import Answer, Episode, Group, Move, Prompt, View
from .statistics import Estimate

__all__ = [
    "Answer",
    "CosplayError",
    "Episode",
    "Estimate",
    "Group",
    "InputError",
    "Move",
    "Prompt",
    "View",
]

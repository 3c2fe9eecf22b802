"""The shared records, the run folder, seeds and statistics."""

from .errors import CosplayError, InputError
from .records import Episode, Move, Prompt, View
from .statistics import Estimate

__all__ = ["CosplayError", "Episode", "Estimate", "InputError", "Move", "Prompt", "View"]

"""The LangGraph wiring, a run's configuration, and who sits in which seat."""

from .config import EvolveConfig
from .offline import mine
from .progress import Progress
from .reports import Run

__all__ = ["EvolveConfig", "Progress", "Run", "mine"]

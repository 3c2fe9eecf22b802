"""The result records, which are defined beside a run's other records."""

from ..runtime.results import Difference, Result, Versions

__all__ = ["Difference", "Result", "Versions"]

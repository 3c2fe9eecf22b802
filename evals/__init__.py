"""The two whole jobs, evolving and evaluating, and their results."""

from .evaluation import EvalConfig, Evaluation, aevaluate, evaluate
from .evolution import Evolution, aevolve, evolve
from .results import Result

__all__ = [
    "EvalConfig",
    "Evaluation",
    "Evolution",
    "Result",
    "aevaluate",
    "aevolve",
    "evaluate",
    "evolve",
]

"""The whole jobs, such as evolving and evaluating, and their results."""

from .checking import Checkup, check
from .evaluation import EvalConfig, Evaluation, aevaluate, evaluate
from .evolution import Evolution, aevolve, evolve
from .forecasting import Forecast, forecast
from .results import Result
from .training import Trained, train

__all__ = [
    "Checkup",
    "EvalConfig",
    "Evaluation",
    "Evolution",
    "Forecast",
    "Result",
    "Trained",
    "aevaluate",
    "aevolve",
    "check",
    "evaluate",
    "evolve",
    "forecast",
    "train",
]

"""The LangGraph wiring, a run's configuration, and who sits in which seat."""

from .coevolution import coevolution_graph
from .config import EvolveConfig
from .episode import episode_graph
from .extras import approve_changes, rewarding
from .offline import mine
from .progress import Progress
from .reports import Run
from .rewiring import with_node
from .running import open_run
from .skill_bank import skill_bank_graph
from .tasks import Learned, alearn_skills, learn_skills

__all__ = [
    "EvolveConfig",
    "Learned",
    "Progress",
    "Run",
    "alearn_skills",
    "approve_changes",
    "coevolution_graph",
    "episode_graph",
    "learn_skills",
    "mine",
    "open_run",
    "rewarding",
    "skill_bank_graph",
    "with_node",
]

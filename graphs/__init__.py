"""The graphs and their nodes: co-evolution, the learning loop and an episode."""

from ..runtime.opening import open_run
from ..runtime.play.tasks import Task, TasksFailedError
from ..runtime.progress import Progress
from ..runtime.reports import RoundReport, Run
from .coevolution import coevolution_graph
from .episode import episode_graph
from .learning import LearnedSkills, alearn, alearn_skills, learn, learn_skills
from .logs import Mined, learn_from_traffic, mine
from .optional_nodes import approve_changes, rewarding
from .rewiring import with_node
from .round_state import RoundState
from .skill_bank import skill_bank_graph

__all__ = [
    "LearnedSkills",
    "Mined",
    "Progress",
    "RoundReport",
    "RoundState",
    "Run",
    "Task",
    "TasksFailedError",
    "alearn",
    "alearn_skills",
    "approve_changes",
    "coevolution_graph",
    "episode_graph",
    "learn",
    "learn_from_traffic",
    "learn_skills",
    "mine",
    "open_run",
    "rewarding",
    "skill_bank_graph",
    "with_node",
]

"""The LangGraph wiring, a run's configuration, and who sits in which seat."""

from ..runtime.opening import open_run
from ..runtime.progress import Progress
from ..runtime.reports import RoundReport, Run
from .coevolution import coevolution_graph
from .episode import episode_graph
from .offline_mining import Mined, mine
from .optional_nodes import approve_changes, rewarding
from .rewiring import with_node
from .round_state import RoundState
from .skill_bank import skill_bank_graph
from .tool_agents import LearnedSkills, TasksFailedError, alearn_skills, learn_skills

__all__ = [
    "LearnedSkills",
    "Mined",
    "Progress",
    "RoundReport",
    "RoundState",
    "Run",
    "TasksFailedError",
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

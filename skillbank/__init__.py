"""Skills, their condition language, and how they are stored, mined and put to the test."""

from .agent_skills import export_agent_skills
from .edits import Candidate, Edit
from .files import read_bank, write_bank
from .library.library import Library
from .propose.proposers import Statistics
from .search.interfaces import Proposal, Proposer
from .skill import Bank, Check, PlanStep, Sensor, Skill

__all__ = [
    "Bank",
    "Candidate",
    "Check",
    "Edit",
    "Library",
    "PlanStep",
    "Proposal",
    "Proposer",
    "Sensor",
    "Skill",
    "Statistics",
    "export_agent_skills",
    "read_bank",
    "write_bank",
]

"""The agents' nodes and prompts, the seat that an agent plays from, and skills for other agents."""

from .coach import Coach, ContractError
from .decision import (
    DecisionState,
    check_contract,
    choose_move,
    make_move,
    recall,
    select_skill,
    set_intention,
)
from .seat import Seat

__all__ = [
    "Coach",
    "ContractError",
    "DecisionState",
    "Seat",
    "check_contract",
    "choose_move",
    "make_move",
    "recall",
    "select_skill",
    "set_intention",
]

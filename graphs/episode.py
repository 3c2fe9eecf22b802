"""The episode graph: one seat of one game, from the first move to the last."""

from langgraph.graph import StateGraph

from ..agents.decision import DecisionState, choose_move, make_move, up_to_the_move
from ..agents.seat import Seat


def episode_graph() -> StateGraph[DecisionState, Seat]:
    """check_contract, recall, select_skill, set_intention, choose_move, make_move, and again."""
    graph = up_to_the_move().add_sequence([choose_move, make_move])
    return graph.add_edge("make_move", "check_contract")

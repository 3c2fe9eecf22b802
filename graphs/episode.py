"""The episode graph: one seat of one game, from the first move to the last."""

from langgraph.graph import END, START, StateGraph

from ..agents.decision import (
    DecisionState,
    check_contract,
    choose_move,
    make_move,
    recall,
    select_skill,
    set_intention,
    what_is_due,
)
from ..agents.seat import Seat


def episode_graph() -> StateGraph[DecisionState, Seat]:
    graph = StateGraph(DecisionState, context_schema=Seat)
    graph.add_node(check_contract)
    graph.add_sequence([recall, select_skill, set_intention])
    graph.add_sequence([choose_move, make_move])
    graph.add_edge(START, "check_contract")
    graph.add_conditional_edges(
        "check_contract",
        what_is_due,
        {"a skill": "recall", "an aim": "set_intention", "a move": "choose_move", "nothing": END},
    )
    graph.add_conditional_edges(
        "set_intention", _aim_shifted, {True: "recall", False: "choose_move"}
    )
    graph.add_edge("make_move", "check_contract")
    return graph


async def _aim_shifted(state: DecisionState) -> bool:
    return state["rethink"]

"""The episode graph: one seat of one game, from the first move to the last."""

from typing import Literal

from langgraph.graph import END, START, StateGraph

from ..agents.decision import (
    DecisionState,
    check_contract,
    choose_move,
    make_move,
    observe,
    recall,
    select_skill,
    set_intention,
)
from ..agents.seat import Seat


def episode_graph() -> StateGraph[DecisionState, Seat]:
    graph = StateGraph(DecisionState, context_schema=Seat)
    graph.add_sequence([observe, check_contract])
    graph.add_sequence([recall, select_skill, set_intention])
    graph.add_sequence([choose_move, make_move])
    graph.add_edge(START, "observe")
    graph.add_conditional_edges(
        "check_contract",
        _what_is_due,
        {"a skill": "recall", "a move": "set_intention", "nothing": END},
    )
    graph.add_conditional_edges(
        "set_intention", _aim_shifted, {True: "recall", False: "choose_move"}
    )
    graph.add_edge("make_move", "observe")
    return graph


async def _what_is_due(state: DecisionState) -> Literal["a skill", "a move", "nothing"]:
    if state["over"]:
        return "nothing"
    return "a move" if state.get("pursuit") else "a skill"


async def _aim_shifted(state: DecisionState) -> bool:
    return state["rethink"]

"""The episode graph: one seat of one game, from the first move to the last."""

from collections.abc import Hashable

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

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

_DUE: dict[Hashable, str] = {
    "a skill": "recall",
    "an aim": "set_intention",
    "a move": "choose_move",
    "nothing": END,
}


def episode_graph() -> StateGraph[DecisionState, Seat]:
    graph = _up_to_the_move()
    graph.add_sequence([choose_move, make_move])
    return graph.add_edge("make_move", "check_contract")


def compact_episode_graph() -> StateGraph[DecisionState, Seat]:
    """The same agent with a move as one step, not three. Each step costs LangGraph about 0.5 ms."""
    graph = _up_to_the_move().add_node("choose_move", _move)
    return graph.add_conditional_edges("choose_move", what_is_due, _DUE)


async def _move(state: DecisionState, runtime: Runtime[Seat]) -> DecisionState:
    chosen = await choose_move(state, runtime)
    await make_move(state | chosen, runtime)
    return chosen | await check_contract(state | chosen, runtime)


def _up_to_the_move() -> StateGraph[DecisionState, Seat]:
    graph = StateGraph(DecisionState, context_schema=Seat)
    graph.add_node(check_contract)
    graph.add_sequence([recall, select_skill, set_intention])
    graph.add_edge(START, "check_contract")
    graph.add_conditional_edges("check_contract", what_is_due, _DUE)
    graph.add_conditional_edges(
        "set_intention", _aim_shifted, {True: "recall", False: "choose_move"}
    )
    return graph


async def _aim_shifted(state: DecisionState) -> bool:
    return state["rethink"]

"""The built-in agent with a critic between its choice and its move.

cosplay eval tetris --agent examples/critic.py:make --model NAME --base-url URL
"""

from langgraph.runtime import Runtime

from cosplay.agents import DecisionState, Seat
from cosplay.graphs import episode_graph, with_node


async def critic(state: DecisionState, runtime: Runtime[Seat]) -> DecisionState:
    seat = runtime.context
    if state["by"] != "model":
        return {}
    prompt = f"{seat.view}\n\nA colleague wants to play {seat.view.moves[state['move']]}. Do you?"
    move = await seat.choose("critic", prompt, seat.view.moves)
    return {} if move is None else {"move": move}


def make():
    return with_node(episode_graph(), critic, after="choose_move")

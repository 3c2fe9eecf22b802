"""ReAct (Yao et al., 2022): a thought, an action and an observation, over and over. No bank."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

from ..seat import Seat

REMEMBERED = 6


class Scratchpad(TypedDict, total=False):
    turns: list[str]
    thought: str


def react() -> StateGraph[Scratchpad, Seat]:
    graph = StateGraph(Scratchpad, context_schema=Seat)
    graph.add_sequence([observe, think, act])
    return graph.add_edge(START, "observe")


async def observe(state: Scratchpad, runtime: Runtime[Seat]) -> Scratchpad:
    turns = state.get("turns", [])
    for step in runtime.context.history(last=1):
        move = step.view.moves[step.choice.move].text
        entry = f"Thought: {state['thought']}\nAction: {move}\nObservation: reward {step.reward:g}"
        turns = [*turns, entry][-REMEMBERED:]
    return {"turns": turns}


async def think(state: Scratchpad, runtime: Runtime[Seat]) -> Scratchpad:
    seat = runtime.context
    moves = "\n".join(f"- {move}" for move in seat.view.moves)
    task = f"Legal moves:\n{moves}\n\nIn a sentence or two, think about what to do next."
    return {"thought": (await seat.write("react", f"{_context(state, seat)}\n\n{task}"))[:600]}


async def act(state: Scratchpad, runtime: Runtime[Seat]) -> Scratchpad:
    seat = runtime.context
    prompt = f"{_context(state, seat)}\n\nThought: {state['thought']}"
    move = await seat.choose("react", prompt, seat.view.moves)
    words = None
    if seat.view.speech:
        words = await seat.write("react", f"{prompt}\n\nReply with only the words that you say.")
    seat.play(move, words=words)
    return {}


def _context(state: Scratchpad, seat: Seat) -> str:
    return "\n\n".join([*state["turns"], f"Observation:\n{seat.view}"])

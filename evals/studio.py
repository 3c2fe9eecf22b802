"""The graphs that langgraph.json lists. They take settings as JSON, so a server can run them."""

from dataclasses import dataclass, field
from typing import Any

from langgraph.graph import START, StateGraph
from pydantic import TypeAdapter

from ..graphs.coevolution import coevolution_graph
from ..graphs.optional_nodes import approve_changes
from ..graphs.rewiring import with_node
from ..graphs.round_state import RoundsGraph
from ..runtime.config.settings import EvolveConfig
from ..runtime.opening import open_run
from ..runtime.reports import RoundReport, Run
from .config import EvalConfig
from .evaluation import Evaluation, aevaluate
from .studio_requests import requested_config, run_folder


@dataclass(frozen=True)
class Job:
    """A request, in which `out` is the name of a run, and its result."""

    settings: dict[str, Any] = field(default_factory=dict)
    out: str = ""
    result: Any = None


def _evolving(graph: RoundsGraph) -> StateGraph[Job]:
    rounds = graph.compile()

    async def coevolution(state: Job) -> dict[str, Any]:
        config, out = requested_config(EvolveConfig, state.settings), run_folder("out", state.out)
        async with open_run(config, out) as arena:
            await rounds.ainvoke({}, {"recursion_limit": 10**6}, context=arena)
        reports = TypeAdapter(list[RoundReport]).dump_python(Run(out).rounds, mode="json")
        return {"result": reports}

    return StateGraph(Job).add_node(coevolution).add_edge(START, "coevolution")


async def _evaluation(state: Job) -> dict[str, Any]:
    config, out = requested_config(EvalConfig, state.settings), run_folder("out", state.out)
    evaluation = await aevaluate(config, out=out)
    return {"result": TypeAdapter(Evaluation).dump_python(evaluation, mode="json")}


evolve = _evolving(coevolution_graph()).compile()
evolve_with_approval = _evolving(
    with_node(coevolution_graph(), approve_changes, after="skill_bank_agent")
).compile()
evaluate = (
    StateGraph(Job).add_node("evaluation", _evaluation).add_edge(START, "evaluation").compile()
)

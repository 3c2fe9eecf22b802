"""From an agent's name, file or graph to a graph that can be run."""

from pathlib import Path
from typing import Annotated, Any, TypeAlias

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from pydantic import PlainSerializer, PlainValidator

from ...agents.baselines.react import react
from ...agents.baselines.voyager import voyager
from ...agents.decision import default_agent
from ...agents.seat import AgentGraph
from ...envs.user_files import from_file
from ...traces.errors import InputError, described, unknown

COSPLAY = "cosplay"
PLAIN = ("follower", "random", "first", "greedy")
OBJECT = "python:"

DEFAULTS: dict[str, dict[str, Any]] = {
    "react": {"roles": {"react": {}}, "arm": ["no-bank"]},
    "voyager": {"roles": {"voyager": {}}, "practice": 8},
}
"""The settings that a built-in agent brings with it."""

_GRAPHS = {COSPLAY: default_agent, "react": react, "voyager": voyager}


def _agent(value: object) -> str | AgentGraph:
    if isinstance(value, StateGraph):
        return value.compile()
    if isinstance(value, Pregel):
        return value
    file, _, factory = (name := str(value).strip()).rpartition(":")
    if file.endswith(".py"):
        return f"{Path(file).expanduser().resolve()}:{factory}"
    if name.lower() not in (*_GRAPHS, *PLAIN) and not name.startswith(OBJECT):
        raise unknown("agent", name, [*_GRAPHS, *PLAIN, "FILE.py:FACTORY"])
    return name if name.startswith(OBJECT) else name.lower()


def agent_name(agent: str | AgentGraph) -> str:
    """What a run's files call an agent. An object goes by its name and its nodes."""
    if isinstance(agent, str):
        return agent
    return f"{OBJECT}{agent.name}({', '.join(node for node in agent.nodes if node[0] != '_')})"


def short_name(agent: str | AgentGraph) -> str:
    """What a table calls it."""
    return Path(agent).name if isinstance(agent, str) else agent.get_name()


def is_built_in(name: str) -> bool:
    return name in (*_GRAPHS, *PLAIN)


def graph_of(agent: str | AgentGraph) -> AgentGraph:
    """With no checkpointer, since a game in progress cannot be saved."""
    graph: object = agent
    if isinstance(agent, str) and agent.startswith(OBJECT):
        raise InputError(f"The agent was {agent}, an object in Python. Pass it again.")
    if isinstance(agent, str) and is_built_in(agent):
        graph = _GRAPHS.get(agent, default_agent)()
    elif isinstance(agent, str):
        file, _, name = agent.rpartition(":")
        factory = from_file(Path(file), name)
        try:
            graph = factory()
        except (Exception, SystemExit) as error:
            raise InputError(f"Cannot make {agent}: {described(error)}. Fix that line.") from error
    graph = graph.compile() if isinstance(graph, StateGraph) else graph
    if not isinstance(graph, Pregel):
        raise InputError(f"{agent} returned a {type(graph).__name__}. Return a LangGraph graph.")
    return graph.copy({"checkpointer": False})


AgentName: TypeAlias = Annotated[
    str | AgentGraph, PlainValidator(_agent), PlainSerializer(agent_name, return_type=str)
]

"""Adds a node to a graph, or replaces one, without repeating the graph's wiring."""

from collections.abc import Callable
from typing import Any, TypeVar

from langgraph.graph import StateGraph

from ..traces.errors import InputError, unknown

G = TypeVar("G", bound=StateGraph[Any, Any, Any, Any])


def with_node(
    graph: G, node: Callable[..., Any], *, after: str | None = None, instead_of: str | None = None
) -> G:
    """Change the graph and return it. A node added `after` another takes over its ways out."""
    anchor = after or instead_of
    if anchor is None or (after and instead_of):
        raise InputError("Say where the node goes, with one of `after` and `instead_of`.")
    if anchor not in graph.nodes:
        raise unknown("node", anchor, graph.nodes)
    if instead_of:
        del graph.nodes[anchor]
        graph.add_node(anchor, node)
        return graph
    known = set(graph.nodes)
    [name] = graph.add_node(node).nodes.keys() - known
    graph.edges = {(name if start == anchor else start, end) for start, end in graph.edges}
    if anchor in graph.branches:
        graph.branches[name] = graph.branches.pop(anchor)
    graph.add_edge(anchor, name)
    return graph

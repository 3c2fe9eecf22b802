"""Adds a node to a graph, or replaces one, without repeating the graph's wiring."""

from collections.abc import Callable
from typing import Any, TypeVar

from langgraph.graph import StateGraph

from ..traces.errors import InputError, unknown

G = TypeVar("G", bound=StateGraph[Any, Any, Any, Any])


def with_node(
    graph: G,
    node: Callable[..., Any],
    *,
    after: str | None = None,
    instead_of: str | None = None,
    name: str | None = None,
    route: Callable[[Any], str | None] | None = None,
) -> G:
    """Change the graph and return it. A node added `after` another takes over its ways out.

    With `route`, it is sent by `route(state)` to the node of that name, or for None on its way.
    """
    graph, anchor = builder_of(graph), after or instead_of
    if anchor is None or (after and instead_of):
        raise InputError("Say where the node goes, with one of `after` and `instead_of`.")
    if anchor not in graph.nodes:
        raise unknown("node", anchor, graph.nodes)
    if instead_of:
        del graph.nodes[anchor]
    name = instead_of or name or getattr(node, "__name__", None) or type(node).__name__
    if name in graph.nodes:
        raise InputError(f"The graph has a node called {name!r}. Give this one another `name`.")
    graph.add_node(name, node)
    if after:
        _hand_over(graph, after, name)
        graph.add_edge(after, name)
    if route:
        graph.add_node(onward := f"after_{name}", lambda state: {})
        _hand_over(graph, name, onward)
        graph.add_conditional_edges(name, lambda state: route(state) or onward)
    return graph


def builder_of(graph: G) -> G:
    """A graph that was compiled, as it was before."""
    return getattr(graph, "builder", graph)


def _hand_over(graph: StateGraph[Any, Any, Any, Any], old: str, new: str) -> None:
    graph.edges = {(new if start == old else start, end) for start, end in graph.edges}
    if old in graph.branches:
        graph.branches[new] = graph.branches.pop(old)

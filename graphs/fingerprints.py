"""Tells one edition of a user's agent from another, so that no saved episode stands for both."""

import inspect
from types import CodeType, FunctionType

from ..agents.seat import AgentGraph
from ..envs.user_files import edition
from ..traces.seeds import derive


def edition_of(agent: str | AgentGraph) -> str | None:
    """A digest that changes when a user's agent is edited: that of its file, or of its nodes."""
    if isinstance(agent, str):
        return edition(agent)
    specs = getattr(getattr(agent, "builder", None), "nodes", {}).values()
    nodes = (getattr(s.runnable, "func", None) or getattr(s.runnable, "afunc", None) for s in specs)
    return f"{derive([_essence(node, 4) for node in nodes]):08x}"


def _essence(thing: object, depth: int) -> object:
    """A function's code, with the functions and plain values that it names, to some depth."""
    if isinstance(thing, str | int | float):
        return thing
    if isinstance(thing, CodeType):
        return thing.co_code, thing.co_names, [_essence(c, depth) for c in thing.co_consts]
    if not isinstance(thing, FunctionType) or thing.__module__.startswith("cosplay.") or not depth:
        return None
    named = inspect.getclosurevars(thing)
    values = [*named.nonlocals.values(), *named.globals.values(), *(thing.__defaults__ or ())]
    return _essence(thing.__code__, depth), sorted(repr(_essence(v, depth - 1)) for v in values)

"""The graphs that langgraph.json lists. They run `evolve` and `evaluate` for a JSON request.

Each job gets a process of its own, so it never holds up the server and can always be cancelled.
A thread would not do, since `langgraph dev` refuses blocking calls on any thread's event loop.
"""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast

import loky
from langgraph.channels import EphemeralValue
from langgraph.graph import END, START, StateGraph
from langgraph.pregel import Pregel
from langgraph.types import interrupt
from pydantic import TypeAdapter

from ..graphs.coevolution import coevolution_graph
from ..graphs.optional_nodes import approve_changes
from ..graphs.rewiring import with_node
from ..graphs.round_state import RoundsGraph
from ..runtime.config.settings import EvolveConfig, Settings
from ..runtime.play.executor import prepare_worker
from ..traces.errors import RunStoppedError
from ..traces.folder import RunFolder
from . import evaluation, evolution
from .config import EvalConfig
from .studio_requests import read_request, request_schema


@dataclass(frozen=True)
class Job:
    """A request and its results. A `question` and its `answer` each last for one step."""

    settings: dict[str, Any] = field(default_factory=dict)
    out: str = ""
    result: Any = None
    evolution: Any = None
    question: Annotated[Any, EphemeralValue] = None
    answer: Annotated[Any, EphemeralValue] = None


class _UnansweredError(Exception):
    """Ends a job at an interrupt. The run's own checkpoint holds its place."""


def _rounds(approving: bool) -> RoundsGraph:
    graph = coevolution_graph()
    return with_node(graph, approve_changes, after="skill_bank_agent") if approving else graph


def _evolve(approving: bool, config: EvolveConfig, out: Path, answer: Any) -> dict[str, Any]:
    unused = [answer] if answer else []

    def reply(question: object) -> object:
        # Another request may have taken the run further, to a question that this does not answer.
        if unused and answer["question"] == question:
            return unused.pop()["value"]
        raise _UnansweredError(question)

    try:
        evolved = evolution.evolve(config, out, graph=_rounds(approving), on_interrupt=reply)
    except _UnansweredError as waiting:
        return {"question": waiting.args[0], "result": None, "evolution": None}
    if approving and not evolved.stopped_early:  # So that either graph can add rounds later.
        RunFolder(out).checkpoint.unlink(missing_ok=True)
    whole = _as_json(evolved)
    return {"result": whole["rounds"], "evolution": whole}


def _evaluate(config: EvalConfig, out: Path, answer: None) -> dict[str, Any]:
    return {"result": _as_json(evaluation.evaluate(config, out=out))}


def _as_json(record: object) -> Any:
    return TypeAdapter(type(record)).dump_python(record, mode="json")


def _graph(name: str, kind: type[Settings], work: Callable[..., Any]) -> StateGraph[Job, None, Any]:
    async def in_own_process(state: Job) -> Any:
        config, out = await asyncio.to_thread(read_request, kind, state.settings, state.out)
        pool = await asyncio.to_thread(
            loky.ProcessPoolExecutor, 1, initializer=prepare_worker, initargs=(os.getpid(),)
        )
        try:
            running = await asyncio.to_thread(pool.submit, work, config, out, state.answer)
            return await asyncio.shield(asyncio.wrap_future(running))
        except RunStoppedError as error:  # The server shows the message only of built-in errors.
            raise RuntimeError(str(error)) from error
        finally:
            await asyncio.to_thread(pool.shutdown, kill_workers=True)

    graph = StateGraph(Job, input_schema=request_schema(kind))
    return graph.add_node(name, in_own_process).add_edge(START, name)


def _ask(state: Job) -> dict[str, Any]:
    return {"answer": {"question": state.question, "value": interrupt(state.question)}}


def _evolving(approving: bool) -> Pregel[Any, Any, Any, Any]:
    graph = _graph("coevolution", EvolveConfig, partial(_evolve, approving))
    if approving:
        graph.add_node("ask", _ask).add_edge("ask", "coevolution")
        graph.add_conditional_edges(
            "coevolution", lambda job: job.question is not None, {True: "ask", False: END}
        )
    served, shown = graph.compile(), cast(Any, _rounds(approving))
    shown.context_schema = None  # Live objects have no JSON schema, which the server would ask for.
    served.nodes["coevolution"].subgraphs = [shown.compile()]
    return served


evolve, evolve_with_approval = _evolving(approving=False), _evolving(approving=True)
evaluate = _graph("evaluation", EvalConfig, _evaluate).compile()

"""A coach as middleware for LangChain's `create_agent`. Only this module imports `langchain`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from .delivery import advised

if TYPE_CHECKING:
    from .coach import Briefing, Coach

_Result: TypeAlias = ToolMessage | Command[Any]


class CoachMiddleware(AgentMiddleware):
    """The coach may read files and run sensors, so the asynchronous hooks call it in a thread."""

    def __init__(self, coach: "Coach") -> None:
        self._coach = coach

    def wrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]
    ) -> ModelResponse:
        briefing, request = self._before(request)
        return self._after(briefing, handler(request))

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        briefing, request = await asyncio.to_thread(self._before, request)
        return await asyncio.to_thread(self._after, briefing, await handler(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        return self._refusal(request) or handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        return await asyncio.to_thread(self._refusal, request) or await handler(request)

    def _before(self, request: ModelRequest) -> tuple["Briefing", ModelRequest]:
        self._coach.require_progress(briefing := self._coach.brief(request.messages))
        return briefing, request.override(messages=advised(request.messages, briefing.advice))

    def _after(self, briefing: "Briefing", response: ModelResponse) -> ModelResponse:
        if reply := next((m for m in response.result if isinstance(m, AIMessage)), None):
            self._coach.stamp(briefing, reply)
        return response

    def _refusal(self, request: ToolCallRequest) -> ToolMessage | None:
        """A refusal is the call's result, so the history stays valid and other calls still run."""
        call, coach = request.tool_call, self._coach
        if not coach.enforce or not (words := coach.objection(request.state["messages"], call)):
            return None
        return ToolMessage(words, tool_call_id=call["id"], name=call["name"], status="error")

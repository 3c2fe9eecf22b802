"""A chat model with a coach before it, for a graph that calls its model itself."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda

from .delivery import advised

if TYPE_CHECKING:
    from .coach import Coach


def coached(
    coach: "Coach", model: Runnable[LanguageModelInput, AIMessage]
) -> Runnable[Sequence[Any], AIMessage]:
    def invoke(given: Sequence[Any], config: RunnableConfig) -> AIMessage:
        briefing = coach.brief(messages := convert_to_messages(given))
        coach.stamp(briefing, reply := model.invoke(advised(messages, briefing.advice), config))
        return reply

    async def ainvoke(given: Sequence[Any], config: RunnableConfig) -> AIMessage:
        briefing = await asyncio.to_thread(coach.brief, messages := convert_to_messages(given))
        reply = await model.ainvoke(advised(messages, briefing.advice), config)
        await asyncio.to_thread(coach.stamp, briefing, reply)
        return reply

    return RunnableLambda(invoke, ainvoke, name="coach")

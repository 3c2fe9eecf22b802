"""Shows model calls to LangChain's callbacks, and so to LangGraph's streams and to tracers."""

from dataclasses import dataclass

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.messages import AIMessage, convert_to_messages
from langchain_core.messages.ai import UsageMetadata
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables.config import (
    ensure_config,
    get_async_callback_manager_for_config,
    var_child_runnable_config,
)

from .model import Model, Reply, Request, messages, pays_by_attempt


@dataclass(frozen=True, slots=True)
class Observed:
    model: Model
    role: str
    name: str

    @property
    def pays_by_attempt(self) -> bool:
        return pays_by_attempt(self.model)

    async def complete(self, request: Request) -> list[Reply]:
        inherited = (var_child_runnable_config.get() or {}).get("callbacks")
        if isinstance(inherited, BaseCallbackManager) and not inherited.handlers:
            return await self.model.complete(request)  # Spares building a manager.
        manager = get_async_callback_manager_for_config(ensure_config())
        if not manager.handlers:
            return await self.model.complete(request)
        manager.add_metadata({"cosplay_role": self.role, "ls_model_name": self.name}, inherit=False)
        chat = convert_to_messages(messages(request.prompt))
        [run] = await manager.on_chat_model_start({"name": self.name}, [chat], name=self.role)
        try:
            replies = await self.model.complete(request)
        except BaseException as error:
            await run.on_llm_error(error)
            raise
        await run.on_llm_end(LLMResult(generations=[[self._generation(r) for r in replies]]))
        return replies

    def _generation(self, reply: Reply) -> ChatGeneration:
        usage = UsageMetadata(
            input_tokens=reply.prompt_tokens,
            output_tokens=reply.reply_tokens,
            total_tokens=reply.prompt_tokens + reply.reply_tokens,
        )
        if reply.cached_tokens or reply.cache_write_tokens:
            usage["input_token_details"] = {
                "cache_read": reply.cached_tokens,
                "cache_creation": reply.cache_write_tokens,
            }
        about = {"model_name": self.name}
        return ChatGeneration(
            message=AIMessage(reply.text, usage_metadata=usage, response_metadata=about)
        )

"""Puts advice in a request so that every provider accepts it, and no stored message changes.

Some providers refuse a user's message after a tool's, and some refuse a request in which anything
before a signed thought has changed. So advice is added to the end of the request's last message,
the reply is stamped with it, and every later request adds it again in the same place.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

STAMP = "cosplay"
"""The key of a reply's `response_metadata` that says what the model was given."""
HEADING = "Advice from earlier tasks: "

M = TypeVar("M", bound=BaseMessage)


def stamp_of(message: BaseMessage) -> Mapping[str, Any]:
    stamp = message.response_metadata.get(STAMP) if isinstance(message, AIMessage) else None
    return stamp if isinstance(stamp, Mapping) else {}


def advised(messages: Sequence[M], advice: str) -> list[M]:
    """Copies of the messages with all the advice that was ever given, and this at the end."""
    given = [*(stamp_of(message).get("advice") for message in messages[1:]), advice]
    return [
        with_advice(message, str(words)) if words else message
        for message, words in zip(messages, given, strict=False)
    ]


def with_advice(message: M, advice: str) -> M:
    if message.type not in ("human", "tool"):
        return message
    own, words = message.content, f"<advice>\n{advice}\n</advice>"
    block = {"type": "text", "text": words}
    content = f"{own}\n\n{words}" if isinstance(own, str) else [*own, block]
    return message.model_copy(update={"content": content})


def of_this_task(messages: Sequence[M], task: str | None) -> Sequence[M]:
    """The messages from the first request after the last reply that was for another task."""
    stamps = ((at, stamp_of(message).get("task", task)) for at, message in enumerate(messages))
    last = max((at for at, stamped in stamps if stamped != task), default=None)
    if last is None:
        return messages
    asked = (at for at in range(last, len(messages)) if isinstance(messages[at], HumanMessage))
    start = next(asked, None)
    return messages if start is None else messages[start:]

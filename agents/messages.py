"""Reads a list of messages in the forms of OpenAI, Anthropic and LangChain.

Whatever an agent did is part of the record. So arguments that are empty or cut off, content that is
missing and results that never came are read as they are, and only an unknown shape is an error.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call

from ..envs.info import excerpt, plain
from ..traces.errors import InputError
from ..traces.records import Message

ADVICE = "recall_skills"
"""The name of the tool, and of the message, through which skills may be given."""
OWN_CONTENT = "cosplay_content"
"""The key under which a tool's result keeps its content, once advice has been added to that."""
LONGEST = 40_000

_ROLES = {
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "ai"], "assistant"),
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["tool", "function", "function_call_output"], "tool"),
}
_FAILURE = re.compile(
    r"\W*(?:(?i:error|failed|failure|exception)\b *(?:[-:!.(>\]\d\n]|$|(?:to|while|code|\w+ing)\b)"
    r"|[A-Z]\w*(?:Error|Exception)[:(]|Traceback \(|tool_use_error>)"
)
_CALLS = {"tool_use", "mcp_tool_use", "server_tool_use", "tool_call", "function_call", "tool-call"}
_WORDS = {"text", "input_text", "output_text", "refusal"}
_WORDLESS = {"thinking", "redacted_thinking", "reasoning", "tool_result", "invalid_tool_call"}
_MEDIA = {"image", "image_url", "input_image", "audio", "input_audio", "input_file", "document"}
_PAYLOADS = {"source", "image_url", "input_audio", "base64", "file_id", "file_data", "url"}
_OTHER_KEYS = {"text", "value", "parts"}


def read_messages(messages: Iterable[Any]) -> list[BaseMessage]:
    """LangChain's messages, without any advice that a coach has put among them."""
    read: list[BaseMessage] = []
    for number, message in enumerate(messages, start=1):
        try:
            parts = [message] if isinstance(message, BaseMessage) else [*_read(_as_dict(message))]
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = str(error) if isinstance(error, InputError) else f"It is {message!r:.100}."
            raise InputError(
                f"Message {number} cannot be read. {cause} "
                "Give messages in the form of OpenAI, Anthropic or LangChain."
            ) from None
        for part in (part for part in parts if not _is_advice(part)):
            if (own := part.additional_kwargs.get(OWN_CONTENT)) is not None:
                part = part.model_copy(update={"content": own})
            read.append(part)
    return read


def calls_in(message: BaseMessage) -> list[Mapping[str, Any]]:
    """Each call's `name`, `args` and `id`. Arguments that could not be parsed are still text."""
    if not isinstance(message, AIMessage):
        return []
    calls: list[Mapping[str, Any]] = [*message.tool_calls, *message.invalid_tool_calls]
    return [call for call in calls if call["name"] != ADVICE]


def has_failed(result: ToolMessage) -> bool:
    """Many tools report a failure only in their text, or in a key of their JSON."""
    text = result.text.lstrip()
    if result.status == "error" or (not text.startswith(("{", '["')) and _FAILURE.match(text)):
        return True
    report = _parsed(text) if text.startswith("{") else None
    return isinstance(report, dict) and (
        bool(report.get("error") or report.get("isError"))
        or any(report.get(key) is False for key in ("ok", "success"))
        or report.get("status") == "error"
    )


def answered(messages: Sequence[BaseMessage]) -> Iterator[tuple[Mapping[str, Any], ToolMessage]]:
    """Each result with its call: the one of its id, or else the first that is still open."""
    waiting: list[Mapping[str, Any]] = []
    for message in messages:
        if isinstance(message, HumanMessage):
            waiting = []
        waiting += calls_in(message)
        if isinstance(message, ToolMessage) and waiting:
            own = [call for call in waiting if call["id"] == message.tool_call_id]
            waiting.remove(call := own[-1] if own else waiting[0])
            yield call, message


def as_plain(messages: Sequence[BaseMessage]) -> tuple[Message, ...]:
    """The messages as a sensor gets them and an episode keeps them. `read_messages` reads these."""
    names = {id(result): call["name"] for call, result in answered(messages)}

    def converted(message: BaseMessage) -> Message:
        role = _ROLES.get(_role(getattr(message, "role", None) or message.type), "user")
        data: Message = {"role": role, "content": excerpt(message.text, LONGEST)}
        if isinstance(message, AIMessage):
            data["tool_calls"] = [
                {"name": str(call["name"]), "args": _storable(call["args"]), "id": call["id"]}
                for call in calls_in(message)
            ]
        if isinstance(message, ToolMessage):
            data["name"] = str(names.get(id(message)) or message.name or "")
            data |= {"tool_call_id": message.tool_call_id, "failed": has_failed(message)}
        return data

    return tuple(map(converted, messages))


def _is_advice(message: BaseMessage) -> bool:
    """Whether it is a coach's advice, or does nothing but ask for some."""
    asks = isinstance(message, AIMessage) and message.tool_calls and not calls_in(message)
    return bool(asks) or message.name == ADVICE


def _as_dict(message: Any) -> dict[str, Any]:
    """Takes off the envelopes of `messages_to_dict` and `dumpd`, and reads the SDKs' objects."""
    match message:
        case str():
            message = {"role": "user", "content": message}
        case [str(role), content]:
            message = {"role": role, "content": content}
        case {"type": "constructor", "id": [*_, str(kind)], "kwargs": {**fields}}:
            message = fields | {"type": kind}
        case {"type": str(kind), "data": {**fields}}:
            message = fields | {"type": kind}
    given = message if isinstance(message, Mapping) else message.model_dump()
    # JavaScript's clients write `toolCalls`.
    return {re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower(): given[key] for key in given}


def _role(name: object) -> str:
    return re.sub(r"message(chunk)?$", "", str(name).strip().lower())


def _read(message: dict[str, Any]) -> Iterator[BaseMessage]:
    kind = _role(message.get("role") or message["type"])
    kind = {"custom_tool_call": "function_call", "custom_tool_call_output": "tool"}.get(kind, kind)
    if kind in ("function_call", "reasoning"):  # Items of OpenAI's Responses API.
        yield from [_agents("", [message], {})] if kind == "function_call" else []
        return
    if kind not in _ROLES:
        raise InputError(f"Its role, {kind!r:.40}, is none of user, assistant, tool and system.")
    content, name = message.get("content", message.get("output")), message.get("name")
    extras = message.get("additional_kwargs") or {}
    content = extras.get(OWN_CONTENT, content)
    if content is None and (others := message.keys() & _OTHER_KEYS):
        raise InputError(f"It has {min(others)!r} in place of 'content'.")
    blocks = [b for b in content if isinstance(b, Mapping)] if isinstance(content, list) else []
    match _ROLES[kind]:
        case "assistant":
            if isinstance(content, list):  # A block of an unknown kind is none of its words.
                content = [block for block in content if _kind(block) != "other"]
            words = _text(content)
            yield _agents(words or message.get("refusal") or "", _calls(message, blocks), message)
        case "tool":
            if any(block.get("type") == "tool-result" for block in blocks):
                for block in blocks:
                    yield _result(block.get("result", block.get("output")), _id(block), False)
                return
            failed = message.get("status") == "error" or message.get("failed") is True
            yield _result(
                content, message.get("tool_call_id", message.get("call_id")), failed, name
            )
        case "system":
            yield SystemMessage(_text(content))
        case _:
            results = [block for block in blocks if block.get("type") == "tool_result"]
            for block in results:
                yield _result(block.get("content"), block.get("tool_use_id"), block.get("is_error"))
            if not results or _text(content):
                yield HumanMessage(_text(content), name=name)


def _calls(message: Mapping[str, Any], blocks: Sequence[Mapping[str, Any]]) -> list[Any]:
    """LangChain may list one call in several places, so only the first that has any counts."""
    places = (
        [*(message.get("tool_calls") or ()), *(message.get("invalid_tool_calls") or ())],
        [block for block in blocks if block.get("type") in _CALLS],
        (message.get("additional_kwargs") or {}).get("tool_calls"),
        [call for call in [message.get("function_call")] if call],
    )
    return list(next(filter(None, places), ()))


def _agents(text: str, calls: Iterable[Mapping[str, Any]], message: Mapping[str, Any]) -> AIMessage:
    read = AIMessage(text, usage_metadata=message.get("usage_metadata"))
    for call in calls:
        function = call.get("function") or call.get("custom") or call
        name, id = str(function.get("name") or function.get("toolName") or ""), _id(call)
        given = next(
            (function[key] for key in ("arguments", "args", "input") if key in function), 0
        )
        arguments = _parsed(given.strip() or "{}") if isinstance(given, str) else given or {}
        if isinstance(arguments, dict):
            read.tool_calls.append(tool_call(name=name, args=arguments, id=id))
        else:
            read.invalid_tool_calls.append(invalid_tool_call(name=name, args=str(given), id=id))
    return read


def _id(call: Mapping[str, Any]) -> str:
    return str(call.get("call_id") or call.get("toolCallId") or call.get("id") or "")


def _result(content: object, call: object, failed: object, name: str | None = None) -> ToolMessage:
    status = "error" if failed else "success"
    return ToolMessage(_text(content), tool_call_id=str(call or ""), name=name, status=status)


def _text(content: object) -> str:
    """The words of a string or of blocks. Other data, as a tool may return, is written as JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    blocks: list[Any] = content if isinstance(content, list) else [content]
    if any(_kind(block) == "other" for block in blocks):
        return json.dumps(content, ensure_ascii=False, default=str)
    spoken = (block for block in blocks if _kind(block) == "words")
    words = (b if isinstance(b, str) else b.get("text") or b.get("refusal") for b in spoken)
    return "\n".join(filter(None, words))


def _kind(block: object) -> Literal["words", "wordless", "other"]:
    if not isinstance(block, Mapping):
        return "words" if isinstance(block, str) else "other"
    kind = str(block.get("type"))
    if kind in _WORDS and block.keys() & {"text", "refusal"}:
        return "words"
    is_media = kind in _MEDIA | {"file"} and block.keys() & (_PAYLOADS | {"file"})
    return "wordless" if is_media or kind in _CALLS | _WORDLESS else "other"


def _parsed(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def _storable(arguments: object) -> object:
    """The arguments as JSON would give them back, with no half of a character."""
    text = json.dumps(arguments, ensure_ascii=False, default=lambda v: _as_json(plain(v)))
    return json.loads(text.encode(errors="replace"), parse_constant=str)


def _as_json(value: object) -> object:
    return value if isinstance(value, int | float | str) else str(value)

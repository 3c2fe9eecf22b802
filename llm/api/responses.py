"""Reads what an OpenAI-compatible server sent, trusting neither its status nor its shape."""

from dataclasses import replace
from typing import Any

from ...traces.records import Tokens
from ..model import Reply
from ..thoughts import MAX_REPLY, without_thoughts
from .faults import Cause, Fault, from_error, parsed, words_in

UNFINISHED = frozenset(
    {"length", "max_tokens", "model_length", "model_context_window_exceeded", "repetition"}
    | {"content_filter", "content_filtered", "incomplete", "refusal", "safety", "recitation"}
)
"""The words in which providers say that a reply ended before the model had finished."""


def read(status: int, text: str, retry_after: str = "") -> Any | Fault:
    """An HTTP response's body, parsed if it is JSON, or the fault that it reports."""
    body = parsed(text)
    if not 200 <= status < 300:
        return from_error(status, body, retry_after)
    match body:
        case {"error": error} | [{"error": error}, *_] if error:
            return _fault_within(error)
    return body


def replies(body: Any, expects_json: bool = False) -> list[Reply] | Fault:
    """The replies in a chat completion, given the result of `read`."""
    if isinstance(body, Fault) and body.cause is Cause.CUT_OFF:
        return [Reply("", cut_off=True)]
    if not isinstance(body, dict) or "choices" not in body:
        return fault_in(body)
    found = []
    for choice in body["choices"] if isinstance(body["choices"], list) else ():
        match choice:
            case {"error": error} if error:
                return _fault_within(error)
            case {"finish_reason": "error" | "abort" | "insufficient_system_resource"}:
                return Fault(Cause.FAILING, "generation was interrupted", billable=True)
            case {"message": dict()}:
                found.append(_reply(body, choice, expects_json))
    return found or Fault(Cause.FAILING, "the response held no message", billable=True)


def fault_in(body: Any) -> Fault:
    """The fault, given a result of `read` that is not what was asked for."""
    if isinstance(body, str) and body.lstrip()[:1] in ("", "{", "["):
        return Fault(Cause.FAILING, "the response was cut off", billable=True)
    return body if isinstance(body, Fault) else Fault(Cause.URL, words_in(body))


def reply_in(message: dict[str, Any], cut_off: bool, expects_json: bool) -> Reply:
    """A chat message's text without thoughts, as a reply that has no token counts yet."""
    content, parts = message.get("content"), []
    for part in content if isinstance(content, list) else [content]:
        match part:
            case str(text) | {"type": "text" | "output_text", "text": str(text)} if text:
                parts.append(text)
    # Each part of prose starts a line, but a line break would spoil a JSON string.
    text = ("" if "".join(parts).lstrip().startswith(("{", "```")) else "\n").join(parts)
    if expects_json and not text.strip():
        # Some servers file the schema's JSON as reasoning. Any other reasoning stays private.
        thought = message.get("reasoning_content") or message.get("reasoning")
        match isinstance(thought, str) and parsed(thought):
            case {"answer": _} | {"choice": _}:
                text = str(thought)
    return Reply(without_thoughts(text), cut_off=cut_off or len(text) > MAX_REPLY)


def count(usage: Any, *path: str) -> int:
    """The number of tokens at this path in a table of usage, or 0."""
    for field in path:
        usage = usage.get(field) if isinstance(usage, dict) else None
    return max(usage, 0) if isinstance(usage, int) else 0


def _reply(body: dict[str, Any], choice: dict[str, Any], expects_json: bool) -> Reply:
    usage, details = body.get("usage"), "prompt_tokens_details"
    cached = max(
        count(usage, details, "cached_tokens"),  # OpenAI, OpenRouter, Gemini, Groq and vLLM
        count(usage, "prompt_cache_hit_tokens"),  # DeepSeek
        count(usage, "cached_tokens"),  # Together
        count(usage, "cache_read_input_tokens"),  # Anthropic
    )
    cache_writes = max(
        count(usage, details, "cache_write_tokens"), count(usage, "cache_creation_input_tokens")
    )
    asked = count(usage, "prompt_tokens")
    if asked < cached + cache_writes:  # Anthropic's own count leaves both out.
        asked += cached + cache_writes
    # Some servers count thoughts only in the total.
    written = max(count(usage, "completion_tokens"), count(usage, "total_tokens") - asked)
    tokens = None
    match body.get("prompt_token_ids"), choice.get("token_ids"):
        case [int(), *_] as prompt, [int(), *_] as ids:
            asked, written, tokens = len(prompt), len(ids), Tokens((*prompt,), (*ids,))
    said = reply_in(choice["message"], str(choice.get("finish_reason")) in UNFINISHED, expects_json)
    return Reply(said.text, asked, written, said.cut_off, tokens, False, cached, cache_writes)


def _fault_within(error: Any) -> Fault:
    """The fault for an error inside a 200, by the status that it should have come with."""
    match error:
        case {"code": int(status)} if 400 <= status < 600:
            pass
        case {"type": "invalid_request_error"}:
            status = 400
        case _:
            status = 500
    found = from_error(status, error)
    return replace(found, billable=found.billable or status >= 500)

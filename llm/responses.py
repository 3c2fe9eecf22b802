"""Reads whatever an OpenAI-compatible server sent as a reply, or as a fault with a cause.

Nothing here trusts the status, or the shape of the body.
"""

import json
import re
from dataclasses import dataclass
from enum import Enum
from typing import Any

from ..traces.records import Tokens
from .choices import MAX_REPLY, without_thoughts
from .model import Reply


class Cause(Enum):
    """Why a call failed. Each value completes a sentence that begins with the server."""

    KEY = "refused the key"
    CREDIT = "says that the account has no credit"
    MODEL = "does not serve the model"
    URL = "does not answer like an OpenAI-compatible API"
    UNREACHABLE = "cannot be reached"
    OVERFLOW = "says that the prompt overflows the model's context"
    REJECTED = "rejected the request"
    SLOW = "did not answer in time"
    TRANSIENT = "is busy or failing"


@dataclass(frozen=True, slots=True)
class Fault:
    """A failed call. `detail` is in the server's own words, so it may hold the key."""

    cause: Cause
    detail: str
    retry_after: float | None = None
    status: int = 0

    @property
    def is_outage(self) -> bool:
        """Whether any other prompt would have fared the same."""
        return self.cause in (Cause.UNREACHABLE, Cause.URL, Cause.MODEL) or (
            self.cause is Cause.TRANSIENT and self.status in _BUSY
        )


_BUSY = (429, 502, 503)
# Servers disagree on the status for these causes, so their words are the better guide.
_WORDS = {
    Cause.CREDIT: r"insufficient_quota|credit balance",
    Cause.KEY: r"(invalid|incorrect|valid).api.key|api.key.(not valid|expired)",
    Cause.OVERFLOW: r"(context|maximum model).(length|size|window)|prompt is too long"
    r"|input token count",
    Cause.MODEL: r"\bmodels?(\b|_).{0,200}not.(found|exist)|(invalid|unknown|a valid).model",
}


def read(status: int, text: str, retry_after: str = "") -> Any | Fault:
    """An HTTP response's body, as JSON if it is that, unless it amounts to a fault."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = "a web page" if text.lstrip().startswith("<") else text
    if status != 200:
        return fault(status, body, retry_after)
    match body:
        case {"error": error} | [{"error": error}, *_] if error:
            return fault(_status(error), error)
    return body


def replies(body: Any) -> list[Reply] | Fault:
    """The replies in a chat completion."""
    if not isinstance(body, dict) or "choices" not in body:
        return unexpected(body)
    found = []
    for choice in body["choices"] if isinstance(body["choices"], list) else ():
        match choice:
            case {"error": error} if error:
                return fault(_status(error), error)
            case {"finish_reason": "error" | "abort"}:
                return Fault(Cause.TRANSIENT, "generation was interrupted")
            case {"message": dict()}:
                found.append(_reply(body, choice))
    return found or Fault(Cause.TRANSIENT, "the response held no message")


def unexpected(body: Any) -> Fault:
    """The fault in a successful response that is not what was asked for."""
    if isinstance(body, str) and body.lstrip()[:1] in ("", "{", "["):
        return Fault(Cause.TRANSIENT, "the response was cut off")
    return Fault(Cause.URL, _words(body))


def _reply(body: dict[str, Any], choice: dict[str, Any]) -> Reply:
    content = _text(choice["message"].get("content"))
    text = without_thoughts(content)
    cut_off = choice.get("finish_reason") == "length" or len(content) > MAX_REPLY
    match body.get("prompt_token_ids"), choice.get("token_ids"):
        case [int(), *_] as prompt, [int(), *_] as reply:
            return Reply(text, len(prompt), len(reply), cut_off, Tokens((*prompt,), (*reply,)))
    usage = body.get("usage")
    asked, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    # Some servers count thoughts only in the total.
    return Reply(text, asked, max(written, count(usage, "total_tokens") - asked), cut_off)


def _text(content: Any) -> str:
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(parts):
            return "".join(map(_text, parts))
    return ""


def count(usage: Any, field: str) -> int:
    tokens = usage.get(field) if isinstance(usage, dict) else None
    return max(tokens, 0) if isinstance(tokens, int) else 0


def _status(error: Any) -> int:
    """The status that an error inside a 200 should have come with."""
    match error:
        case {"code": int(status)} if 400 <= status < 600:
            return status
        case {"type": "invalid_request_error"}:
            return 400
    return 500


def fault(status: int, body: Any, retry_after: str = "") -> Fault:
    words = _words(body)
    wait = float(retry_after) if re.fullmatch(r"\d+(\.\d+)?", retry_after) else None
    return Fault(_cause(status, words), f"HTTP {status}: {words}".removesuffix(": "), wait, status)


def _cause(status: int, words: str) -> Cause:
    if status == 402:
        return Cause.CREDIT
    for cause, pattern in _WORDS.items():
        # A rate limit may speak of tokens, and a proxy in trouble of a model that it cannot find.
        busy = status in _BUSY and cause in (Cause.OVERFLOW, Cause.MODEL)
        if not busy and re.search(pattern, words, re.IGNORECASE):
            return cause
    if status == 401:
        return Cause.KEY
    if status == 413:
        return Cause.OVERFLOW
    if status < 400 or status in (404, 405, 501):
        return Cause.URL
    if status >= 500 or status in (408, 409, 429):
        return Cause.TRANSIENT
    return Cause.REJECTED


def _words(body: Any) -> str:
    """What an error says, on one line, without any copy of the request that it carries."""
    match body:
        case dict():
            fields = ("param", "loc", "error", "message", "msg", "detail", "type", "code")
            return _words([body.get(field) for field in fields])
        case list():
            return "; ".join(dict.fromkeys(filter(None, map(_words, body))))
        case str():
            return " ".join(body.split())
    return ""

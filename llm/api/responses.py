"""Reads whatever an OpenAI-compatible server sent as a reply, or as a fault with a cause.

Nothing here trusts the status, or the shape of the body.
"""

import json
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from email.utils import mktime_tz, parsedate_tz
from enum import Enum
from typing import Any

from ...traces.records import Tokens
from ..model import Reply
from ..thoughts import MAX_REPLY, without_thoughts

UNFINISHED = frozenset(
    {"length", "max_tokens", "model_length", "model_context_window_exceeded"}
    | {"content_filter", "content_filtered", "incomplete", "refusal", "safety", "recitation"}
    | {"repetition"}
)
"""The words in which providers say that a reply ended before the model had finished."""


class Cause(Enum):
    """Why a call failed. Each value completes a sentence that begins with the server."""

    KEY = "refused to answer without a valid key"
    CREDIT = "says that the account has no credit, or has reached a spend limit"
    MODEL = "does not serve the model"
    URL = "does not answer like an OpenAI-compatible API"
    UNREACHABLE = "cannot be reached"
    OVERFLOW = "says that the prompt overflows the model's context"
    CUT_OFF = "could not finish the reply"
    REJECTED = "rejected the request"
    SLOW = "did not answer in time"
    BUSY = "is busy"
    FAILING = "is busy or failing"


@dataclass(frozen=True, slots=True)
class Fault:
    """A failed call. `detail` is in the server's own words, so it may hold the key.

    A fault is `billable` if the model may have worked on the request all the same.
    """

    cause: Cause
    detail: str
    retry_after: float | None = None
    status: int = 0
    billable: bool = False

    @property
    def is_outage(self) -> bool:
        """Whether any other prompt would have fared the same."""
        return self.cause in (Cause.UNREACHABLE, Cause.URL, Cause.MODEL, Cause.BUSY, Cause.CREDIT)

    @property
    def is_doubtful(self) -> bool:
        """Whether only another prompt can show that the server is at fault, or that it is not."""
        return self.cause in (Cause.FAILING, Cause.SLOW, Cause.REJECTED)


_BUSY = (429, 502, 503, 529)
_TIMED_OUT = (408, 504, 524)
# Servers disagree on the status for these causes, so their words are the better guide.
_WORDS = {
    Cause.BUSY: r"in.flight.(budget.exhausted|requests)|rate_limit_exceeded",
    Cause.CREDIT: r"insufficient.(quota|credit|balance|funds)|credit balance|api usage limit"
    r"|spend(ing)?.(limit|cap)|(key|budget) limit exceeded|budget (has been )?exceeded",
    Cause.KEY: r"(invalid|incorrect|valid).api.key|api.key.(not valid|expired)",
    Cause.CUT_OFF: r"json_validate_failed|with higher max_tokens",
    Cause.OVERFLOW: r"(context|maximum (model|prompt)).(length|size|window|limit)"
    r"|(prompt|input) is too long|input token count|input.length|max_new_tokens",
    Cause.MODEL: r"\bmodels?(\b|_).{0,200}not.(found|exist)|(invalid|unknown|a valid).model",
}
_RATE_LIMIT = re.compile(r"Limit (?P<limit>\d{1,12}), Requested (?P<requested>\d{1,12})")
_CAP = re.compile(r"max_(completion_|output_)?tokens", re.IGNORECASE)
_TOO_LARGE = re.compile(r"too (large|big|high)|exceed|at most|maximum|<=", re.IGNORECASE)
_UNKNOWN_FIELD = re.compile(
    r"un(supported|known|recogni[sz]ed|expected)|not (supported|permitted|allowed)|instead"
    r"|extra_forbidden|not support\b|deprecated|budget_tokens",
    re.IGNORECASE,
)
_ERROR_FIELDS = (
    *("param", "loc", "error", "message", "msg", "detail", "type", "code"),
    *("metadata", "raw", "reason"),
)
_LONGEST_ERROR = 4000


def read(status: int, text: str, retry_after: str = "") -> Any | Fault:
    """An HTTP response's body, as JSON if it is that, unless it amounts to a fault."""
    body = _parsed(text)
    if status != 200:
        return fault(status, body, retry_after)
    match body:
        case {"error": error} | [{"error": error}, *_] if error:
            return _fault_within(error)
    return body


def replies(body: Any, expects_json: bool = False) -> list[Reply] | Fault:
    """The replies in what `read` made of a chat completion."""
    if isinstance(body, Fault):
        return [Reply("", cut_off=True)] if body.cause is Cause.CUT_OFF else body
    if not isinstance(body, dict) or "choices" not in body:
        return unexpected(body)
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


def unexpected(body: Any) -> Fault:
    """The fault in a successful response that is not what was asked for."""
    if isinstance(body, str) and body.lstrip()[:1] in ("", "{", "["):
        return Fault(Cause.FAILING, "the response was cut off", billable=True)
    return Fault(Cause.URL, _words(body))


def fault(status: int, body: Any, retry_after: str = "") -> Fault:
    words, wait = _words(body), _seconds(retry_after)
    # A lack of credit that comes with a time to try again is one that passes.
    cause = Cause.BUSY if status == 402 and wait is not None else _cause(status, words)
    detail = f"HTTP {status}: {words}".removesuffix(": ")
    return Fault(cause, detail, wait, status, status in _TIMED_OUT or cause is Cause.CUT_OFF)


def text_of(content: Any, fields: dict[str, Any], expects_json: bool) -> str:
    """The text in a message's content, where `fields` are the message's others.

    Some servers file a whole constrained answer as reasoning. Nothing but such an answer is taken
    from there, so that a model's thoughts are never spoken.
    """
    parts = [_part(part) for part in content] if isinstance(content, list) else [_part(content)]
    text = "".join(parts)
    if expects_json and not text.strip():
        for thought in (fields.get("reasoning_content"), fields.get("reasoning")):
            match _parsed(thought) if isinstance(thought, str) else None:
                case {"answer": _} | {"choice": _}:
                    return str(thought)
    # Each part of prose starts a line, but a line break would spoil a JSON string.
    return text if text.lstrip().startswith(("{", "```")) else "\n".join(filter(None, parts))


def count(usage: Any, *path: str) -> int:
    """The number of tokens at this path in a table of usage, or 0."""
    for field in path:
        usage = usage.get(field) if isinstance(usage, dict) else None
    return max(usage, 0) if isinstance(usage, int) else 0


def _reply(body: dict[str, Any], choice: dict[str, Any], expects_json: bool) -> Reply:
    content = text_of(choice["message"].get("content"), choice["message"], expects_json)
    cut_off = str(choice.get("finish_reason")) in UNFINISHED or len(content) > MAX_REPLY
    asked, written, cached, cache_writes = _counts(body.get("usage"))
    tokens = None
    match body.get("prompt_token_ids"), choice.get("token_ids"):
        case [int(), *_] as prompt, [int(), *_] as reply:
            asked, written, tokens = len(prompt), len(reply), Tokens((*prompt,), (*reply,))
    text = without_thoughts(content)
    return Reply(text, asked, written, cut_off, tokens, False, cached, cache_writes)


def _counts(usage: Any) -> tuple[int, int, int, int]:
    """The prompt's tokens, the reply's, and the prompt's that were read from or put in a cache."""
    details = "prompt_tokens_details"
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
    return asked, written, cached, cache_writes


def _part(part: Any) -> str:
    match part:
        case str(text) | {"type": "text" | "output_text", "text": str(text)}:
            return text
    return ""


def _parsed(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return "a web page" if text.lstrip().startswith("<") else text


def _fault_within(error: Any) -> Fault:
    """The fault for an error inside a 200, by the status that it should have come with."""
    match error:
        case {"code": int(status)} if 400 <= status < 600:
            pass
        case {"type": "invalid_request_error"}:
            status = 400
        case _:
            status = 500
    found = fault(status, error)
    return replace(found, billable=True) if status >= 500 else found


def _seconds(retry_after: str) -> float | None:
    """A Retry-After header gives either seconds or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] < 10_000 else None


def _cause(status: int, words: str) -> Cause:
    if (sizes := _RATE_LIMIT.search(words)) and int(sizes["requested"]) > int(sizes["limit"]):
        return Cause.OVERFLOW  # The request is over a whole minute's limit, so no wait would help.
    for cause, pattern in _WORDS.items():
        # A rate limit may speak of tokens, and a proxy in trouble of a model that it cannot find.
        misleading = status in (*_BUSY, 402) and cause in (Cause.OVERFLOW, Cause.MODEL)
        if not misleading and re.search(pattern, words, re.IGNORECASE):
            return cause
    if status in _BUSY:
        return Cause.BUSY
    if by_status := {401: Cause.KEY, 402: Cause.CREDIT, 413: Cause.OVERFLOW}.get(status):
        return by_status
    if status < 400 or status in (404, 405, 501):
        return Cause.URL
    if status >= 500 or status in (408, 409):
        return Cause.FAILING
    # A server that knows the cap and still objects to it finds it too large, in whatever words.
    knows_cap = _TOO_LARGE.search(words) or not _UNKNOWN_FIELD.search(words)
    return Cause.OVERFLOW if knows_cap and _CAP.search(words) else Cause.REJECTED


def _words(body: Any, depth: int = 8) -> str:
    """What an error says, on one line, without any copy of the request that it carries."""
    match body if depth else None:
        case {"raw": str(raw), **rest}:  # OpenRouter quotes the error of the provider behind it.
            return _words([_parsed(raw), rest], depth - 1)
        case dict():
            return _words_of(map(body.get, _ERROR_FIELDS), depth)
        case list():
            return _words_of(body[:100], depth)
        case str():
            return " ".join(body[:_LONGEST_ERROR].split())
    return ""


def _words_of(parts: Iterable[Any], depth: int) -> str:
    said = filter(None, (_words(part, depth - 1) for part in parts))
    return "; ".join(dict.fromkeys(said))[:_LONGEST_ERROR]

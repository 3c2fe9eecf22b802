"""Why a call to a model server failed, judged from the HTTP status and the error's wording."""

import json
import re
import time
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from enum import Enum
from typing import Any

from ...traces.errors import CosplayError, InputError
from ..model import ModelError, OutageError


class Cause(Enum):
    """Each value completes a sentence that begins with the server's name."""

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


AMBIGUOUS = (Cause.FAILING, Cause.SLOW, Cause.REJECTED)
"""Either the server or the prompt may be to blame, and only trying another prompt tells which."""

_OUTAGES = (Cause.UNREACHABLE, Cause.URL, Cause.MODEL, Cause.BUSY, Cause.CREDIT)
_SETUP = (Cause.UNREACHABLE, Cause.URL, Cause.MODEL, Cause.REJECTED)


@dataclass(frozen=True, slots=True)
class Fault:
    """A failed attempt. `detail` is in the server's own words, so it may hold the key.

    A fault is `billable` if the model may have worked on the request all the same.
    """

    cause: Cause
    detail: str
    retry_after: float | None = None
    status: int = 0
    billable: bool = False

    def error_type(self, has_answered: bool, down: bool = False) -> type[CosplayError]:
        """What to raise. Once a server has answered, its URL and the model's name are right."""
        if self.cause is Cause.KEY or (self.cause in _SETUP and not has_answered):
            return InputError
        return OutageError if down or self.cause in _OUTAGES else ModelError


_BUSY = (429, 502, 503, 529)
_TIMED_OUT = (408, 504, 524)
_BY_STATUS = {401: Cause.KEY, 402: Cause.CREDIT, 408: Cause.FAILING, 409: Cause.FAILING}
_BY_STATUS |= {404: Cause.URL, 405: Cause.URL, 501: Cause.URL, 413: Cause.OVERFLOW}
_BY_STATUS |= dict.fromkeys(_BUSY, Cause.BUSY)
# Servers disagree on the status for these causes, so their words are the better guide.
_BY_WORDS = {
    Cause.BUSY: r"in.flight.(budget.exhausted|requests)|rate_limit_exceeded",
    Cause.CREDIT: r"insufficient.(quota|credit|balance|funds)|credit balance|api usage limit"
    r"|spend(ing)?.(limit|cap)|(key|budget) limit exceeded|budget (has been )?exceeded",
    Cause.KEY: r"(invalid|incorrect|valid).api.key|api.key.(not valid|expired)",
    Cause.CUT_OFF: r"json_validate_failed|with higher max_tokens",
    Cause.OVERFLOW: r"(context|maximum (model|prompt)).(length|size|window|limit)"
    r"|(prompt|input) is too long|input token count|input.length|max_new_tokens",
    Cause.MODEL: r"\bmodels?(\b|_).{0,200}not.(found|exist)|(invalid|unknown|a valid).model",
}
_RATE_LIMIT = re.compile(r"limit (?P<limit>\d{1,12}), requested (?P<requested>\d{1,12})")
_CAP = re.compile(r"max_(completion_|output_)?tokens")
_TOO_LARGE = re.compile(r"too (large|big|high)|exceed|at most|maximum|<=")
_UNKNOWN_FIELD = re.compile(
    r"un(supported|known|recogni[sz]ed|expected)|not (supported|permitted|allowed)|instead"
    r"|extra_forbidden|not support\b|deprecated|budget_tokens"
)
_ERROR_FIELDS = "param loc error message msg detail type code metadata raw reason"
_LONGEST_ERROR = 4000


def from_error(status: int, body: Any, retry_after: str = "") -> Fault:
    """The fault that an error response reports."""
    words, wait = words_in(body), _seconds(retry_after)
    # A lack of credit that comes with a time to try again is temporary.
    cause = Cause.BUSY if status == 402 and wait is not None else _cause(status, words.lower())
    detail = f"HTTP {status}: {words}".removesuffix(": ")
    return Fault(cause, detail, wait, status, status in _TIMED_OUT or cause is Cause.CUT_OFF)


def parsed(text: str) -> Any:
    """The text as JSON, or as it is if it is not JSON."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return "a web page" if text.lstrip().startswith("<") else text


def words_in(body: Any, depth: int = 8) -> str:
    """What an error says, on one line, without any copy of the request that it carries."""
    match body if depth else None:
        case {"raw": str(raw), **rest}:  # OpenRouter quotes the error of the provider behind it.
            parts = [parsed(raw), rest]
        case dict():
            parts = [body.get(field) for field in _ERROR_FIELDS.split()]
        case list():
            parts = body[:100]
        case str():
            return " ".join(body[:_LONGEST_ERROR].split())
        case _:
            return ""
    said = filter(None, (words_in(part, depth - 1) for part in parts))
    return "; ".join(dict.fromkeys(said))[:_LONGEST_ERROR]


def _cause(status: int, words: str) -> Cause:
    if (sizes := _RATE_LIMIT.search(words)) and int(sizes["requested"]) > int(sizes["limit"]):
        return Cause.OVERFLOW  # The request is over a whole minute's limit, so no wait would help.
    for cause, pattern in _BY_WORDS.items():
        # A rate limit may speak of tokens, and a proxy in trouble of a model that it cannot find.
        misleading = status in (*_BUSY, 402) and cause in (Cause.OVERFLOW, Cause.MODEL)
        if not misleading and re.search(pattern, words):
            return cause
    if status in _BY_STATUS or not 400 <= status < 500:
        return _BY_STATUS.get(status, Cause.URL if status < 400 else Cause.FAILING)
    # A server that objects to `max_tokens` finds it too large, unless it calls the field unknown.
    too_large = _TOO_LARGE.search(words) or not _UNKNOWN_FIELD.search(words)
    return Cause.OVERFLOW if too_large and _CAP.search(words) else Cause.REJECTED


def _seconds(retry_after: str) -> float | None:
    """A Retry-After header gives either seconds or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(mktime_tz(date) - time.time(), 0) if date and date[0] < 10_000 else None

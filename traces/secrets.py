"""Keeps keys and passwords out of what is stored, tracked or printed."""

import os
import re
from collections.abc import Mapping
from functools import cache
from hashlib import scrypt
from typing import Any

SHORTEST_SECRET = 9
"""A placeholder key such as "EMPTY" is no secret, and may be an ordinary word of a text."""

_SECRET_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|passphrase|credentials?|auth|authorization|cookie|dsn)$", re.I
)
_PASSWORD_NAME = re.compile(r"(passw(or)?d|passphrase|secret|api.?key)$", re.I)
_SECRET_TEXT = re.compile(
    r"(?<=://)[^/\s@]{1,500}(?=@)"  # The user and password in a URL.
    r"|(?<=\bBearer )[\w.~+/=-]{9,}"
    r"|\b(?:sk-|gsk_|hf_|ghp_|AIza)[\w-]{16,}"
)
_SECRET_QUERY = re.compile(
    r"([?&][\w-]{0,40}(?:key|token|secret|password|sig\w{0,6})=)[^&\s'\"]+", re.I
)
_WITHHELD = re.compile(r"\[withheld [0-9a-f]{8}\]")


def redacted(text: str, options: Mapping[str, Any] | None = None) -> str:
    """Hide the environment's secrets, those among the `options`, and whatever looks like a key."""
    named = {f"${name}": value for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    known = {name: value for name, value in named.items() if len(value) >= SHORTEST_SECRET}
    known |= {f"[{n}]": value for n, value in (options or {}).items() if _is_secret(n, value)}
    for name, secret in sorted(known.items(), key=lambda item: -len(item[1])):
        text = text.replace(secret, name)
    return _SECRET_QUERY.sub(r"\1[hidden]", _SECRET_TEXT.sub("[hidden]", text))


def withheld(table: Mapping[str, Any]) -> dict[str, Any]:
    """Replace each secret in the table by a digest, which still tells one value from another."""
    return {name: _withheld(name, value) for name, value in table.items()}


def is_withheld(value: object) -> bool:
    return isinstance(value, str) and bool(_WITHHELD.fullmatch(value))


def _withheld(name: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return withheld(value)
    if isinstance(value, list):
        return [_withheld(name, item) for item in value]
    if _is_secret(name, value) or (isinstance(value, str) and redacted(value) != value):
        return _digest(value)
    return value


def _is_secret(name: str, value: object) -> bool:
    """A short `key` or `token` is a piece in a game, but even a short password is a secret."""
    if not isinstance(value, str) or is_withheld(value):
        return False
    if _PASSWORD_NAME.search(name):
        return len(value) > 3
    return len(value) >= SHORTEST_SECRET and bool(_SECRET_NAME.search(name))


@cache
def _digest(secret: str) -> str:
    """Slow to compute, so that a password cannot be guessed from it."""
    digest = scrypt(secret.encode(errors="replace"), salt=b"cosplay", n=2**14, r=8, p=1, dklen=4)
    return f"[withheld {digest.hex()}]"

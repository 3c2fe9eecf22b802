"""Checks the URLs of model servers."""

import re

from httpx2 import URL, InvalidURL

from ...traces.errors import InputError

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0|::")


def checked_urls(text: str) -> str:
    """One URL, or those of several replicas with commas between."""
    urls = [url.strip() for url in text.split(",")]
    for url in urls:
        _check(url)
    return ",".join(dict.fromkeys(urls))


def is_loopback(url: str) -> bool:
    try:
        return bool(_LOOPBACK.fullmatch(URL(url).host))
    except InvalidURL:
        return False


def _check(base_url: str) -> None:
    """Refuse an unusable URL without repeating it, because it may hold a secret."""
    malformed = InputError(
        "The base URL is malformed. Give it in full, as in http://127.0.0.1:8000/v1."
    )
    try:
        url = URL(base_url)
        url.host.encode("idna")  # Otherwise an empty or overlong label fails in the resolver.
    except (InvalidURL, UnicodeError):
        raise malformed from None
    if url.userinfo or url.query:
        raise InputError(
            "The base URL holds credentials or a query, which would be saved with the run. Remove "
            "them, put the key in an environment variable, and name that with --key-variable."
        )
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 2**16:
        raise malformed

"""Exchanges with a model server, through the `openai` client. What goes wrong is a `Fault`.

A request carries the key that it was given and nothing from the OPENAI_* variables, and is never
redirected. No response is read beyond `MAX_RESPONSE`.
"""

import asyncio
import json
from contextlib import aclosing
from typing import Any
from urllib.request import proxy_bypass

import httpx2
import openai

from ...traces.errors import InputError
from .faults import Cause, Fault
from .responses import read
from .urls import is_loopback

MAX_RESPONSE = 16_000_000
"""Bytes, after decompression. vLLM's scores for a prompt of 128,000 tokens take about 10 MB."""

CONNECT_WITHIN = 4
KEPT_FOR = 4
"""Seconds for which an idle connection is used again. vLLM's server closes one after five."""

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class Wires:
    """Connections to the replicas of one server. Use and close them in one event loop."""

    def __init__(self, key: str, timeout: float) -> None:
        self._key, self._timeout = key, timeout
        self._clients: dict[str, openai.AsyncOpenAI] = {}

    async def send(self, url: str, route: str, body: object = None) -> Any | Fault:
        """Make one POST to a route of the replica at `url`, or without a body one GET."""
        client, target = self._client(url), f"{url}/{route}"
        try:
            async with asyncio.timeout(self._timeout):
                if body is None:
                    response = await client.get(target, cast_to=httpx2.Response)
                else:
                    # As ASCII, because a prompt may hold half of a character.
                    content = json.dumps(body).encode()
                    response = await client.post(target, cast_to=httpx2.Response, content=content)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            cause = error.__cause__
            detail = str(cause) or type(cause).__name__
            return Fault(Cause.UNREACHABLE, detail, billable=not isinstance(cause, _NEVER_SENT))
        except TimeoutError:
            return Fault(Cause.SLOW, f"waited {self._timeout:g} s", billable=True)
        if len(response.content) > MAX_RESPONSE:
            return Fault(Cause.URL, f"it sent over {MAX_RESPONSE / 1e6:g} MB", billable=True)
        if response.has_redirect_location:
            moved = response.headers["location"].partition("?")[0]
            return Fault(Cause.URL, f"it redirects to {moved}")
        text = response.content.decode(errors="replace")
        return read(response.status_code, text, response.headers.get("retry-after", ""))

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].close()

    def _client(self, url: str) -> openai.AsyncOpenAI:
        if url not in self._clients:
            self._clients[url] = _Plain(
                base_url=url,
                api_key=self._key or "none",  # Given no key, the client would take OPENAI_API_KEY.
                max_retries=0,
                timeout=httpx2.Timeout(None, connect=CONNECT_WITHIN),
                http_client=_http_client(url),
            )
        return self._clients[url]


class _Plain(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The inherited headers would show every server the user's OpenAI account."""
        return {"Content-Type": "application/json", "User-Agent": self.user_agent}


class _Capped(httpx2.AsyncClient):
    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        """Stop reading a body once it is too long. `openai` would read an error's to the end."""
        content, options["stream"] = bytearray(), True
        response = await super().send(request, **options)
        async with aclosing(response):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_RESPONSE:
                    break
        kept = [(k, v) for k, v in response.headers.raw if k.lower() != b"content-encoding"]
        return httpx2.Response(
            response.status_code, headers=kept, content=bytes(content), request=request
        )


def _http_client(url: str) -> httpx2.AsyncClient:
    limits = httpx2.Limits(keepalive_expiry=KEPT_FOR)
    origin = httpx2.URL(url).origin
    # A proxy cannot reach this machine's loopback, and httpx2 overlooks NO_PROXY=host:443.
    exempt = is_loopback(url) or proxy_bypass(f"{origin.host}:{origin.port}")
    try:
        # A client that is given a transport uses no proxy.
        direct = httpx2.AsyncHTTPTransport(limits=limits) if exempt else None
        return _Capped(limits=limits, transport=direct, follow_redirects=False)
    except (ValueError, httpx2.InvalidURL):
        # The library's message would repeat the proxy's URL, which may hold a password.
        raise InputError(
            "HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is malformed. "
            "Give an http://, https://, socks5:// or socks5h:// URL, or unset the variable."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot read the trusted certificates ({error}). Check SSL_CERT_FILE and SSL_CERT_DIR."
        ) from None

"""HTTP exchanges with a model server, over kept connections. What goes wrong is a `Fault`.

It uses aiohttp because the `openai` client costs more processor time than the rest of a decision.
"""

import asyncio
import re
import ssl
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from .responses import Cause, Fault, read

if TYPE_CHECKING:
    from aiohttp import ClientSession

CONNECT_WITHIN = 4
KEPT_FOR = 4
"""Seconds for which an idle connection is used again. vLLM's server closes one after five."""


class Wire:
    """Use and close it in one event loop."""

    def __init__(self, key: str, timeout: float) -> None:
        self._headers = {"Authorization": f"Bearer {key or 'none'}", "Accept": "application/json"}
        self._timeout, self._proxies = timeout, dict[str, str | None]()

    async def send(self, url: str, body: object = None) -> Any | Fault:
        """One POST, or without a body one GET."""
        from aiohttp import ClientError

        if url not in self._proxies:
            self._proxies[url] = _proxy_for(url)
        method, proxy = "GET" if body is None else "POST", self._proxies[url]
        try:
            async with (
                asyncio.timeout(self._timeout),
                self._session.request(method, url, json=body, proxy=proxy) as response,
            ):
                text = (await response.read()).decode(errors="replace")
        except ClientError as error:
            return Fault(Cause.UNREACHABLE, str(error) or type(error).__name__)
        except TimeoutError:
            return Fault(Cause.SLOW, f"waited {self._timeout:g} s")
        status = 200 if 200 <= response.status < 300 else response.status
        return read(status, text, response.headers.get("retry-after", ""))

    async def aclose(self) -> None:
        if session := vars(self).pop("_session", None):
            await session.close()

    @cached_property
    def _session(self) -> "ClientSession":
        import truststore
        from aiohttp import ClientSession, ClientTimeout, TCPConnector

        trusted = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return ClientSession(
            connector=TCPConnector(limit=0, keepalive_timeout=KEPT_FOR, ssl=trusted),
            headers=self._headers,
            timeout=ClientTimeout(sock_connect=CONNECT_WITHIN),
        )


def _proxy_for(url: str) -> str | None:
    """A proxy cannot reach this machine's loopback, and has no business with its prompts."""
    parts, proxies = urlsplit(url), getproxies()
    host = parts.hostname or ""
    if re.fullmatch(r"localhost|127(\.\d+){3}|::1", host) or proxy_bypass(host):
        return None
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy

"""Serves the page and its documents to this machine alone. It never serves a file by its path."""

import re
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from urllib.parse import unquote

from ..traces.errors import InputError, described
from .page import page
from .site import Site

_LOOPBACK = "127.0.0.1"
# Any port, because an SSH tunnel may change it. Another name could be a site rebound to loopback.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_TYPES = {
    "json": "application/json",
    "svg": "image/svg+xml",
    "png": "image/png",
    "gif": "image/gif",
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Server(ThreadingHTTPServer):
    """Port 0 is any free one."""

    def __init__(self, site: Site, port: int = 0) -> None:
        try:
            super().__init__((_LOOPBACK, port), _Handler)
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Name another with --port."
            ) from None
        self.site, self.url = site, f"http://{_LOOPBACK}:{self.server_address[1]}/"

    def server_bind(self) -> None:
        """Without the look-up of this machine's name, which can take seconds."""
        TCPServer.server_bind(self)


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        path, hosts = self.path.partition("?")[0], self.headers.get_all("Host", [])
        if len(hosts) != 1 or not _OWN_HOST.fullmatch(hosts[0]):
            self._refuse(HTTPStatus.FORBIDDEN, f"Wrong host. Open {self.server.url}")
        elif path == "/":
            self._send(HTTPStatus.OK, "text/html; charset=utf-8", page())
        elif self.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            self._refuse(HTTPStatus.FORBIDDEN, f"Only the page may ask. Open {self.server.url}")
        else:
            self._send_document(unquote(path).removeprefix("/"))

    def _send_document(self, name: str) -> None:
        try:
            content = self.server.site.document(name)
        except InputError as error:
            self._refuse(HTTPStatus.NOT_FOUND, str(error))
        except Exception as error:  # noqa: BLE001 (the page shows it, and the rest still works)
            self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, described(error))
        else:
            self._send(HTTPStatus.OK, _TYPES[name.rpartition(".")[2]], content)

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, "text/plain; charset=utf-8", message.encode(errors="replace"))

    def _send(self, status: HTTPStatus, kind: str, content: bytes) -> None:
        headers = _HEADERS | {"Content-Type": kind, "Content-Length": str(len(content))}
        with suppress(ConnectionError):  # The page may have moved on.
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """An open page keeps asking, which would flood the terminal."""

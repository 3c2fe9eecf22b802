"""An OpenAI-compatible server on loopback, whose answers a test scripts.

with MockEndpoint(lambda body: "left") as server:
    ...  # Point the code under test at `server.url`, then look at `server.requests`.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self

Body = dict[str, Any]


@dataclass(frozen=True)
class Raw:
    """A whole response. Bytes and strings are sent as they are, and any other body as JSON."""

    body: object
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def completion(content: object, finish_reason: str = "stop", **message: object) -> Raw:
    """A well-formed response, which reports 10 prompt tokens and 2 reply tokens."""
    message = {"role": "assistant", "content": content, **message}
    return Raw(
        {
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {"prompt_tokens": 10, "completion_tokens": 2},
        }
    )


def counted(content: object, **usage: object) -> Raw:
    """A well-formed response that reports this usage."""
    return Raw(completion(content).body | {"usage": usage})


def error(status: int, message: str, **fields: object) -> Raw:
    return Raw({"error": {"message": message, **fields}}, status)


def script(*answers: str | Raw) -> Callable[[Body], str | Raw]:
    """Give each answer in turn, and the last one from then on."""
    rest = iter(answers)
    return lambda body: next(rest, answers[-1])


def offered(body: Body) -> list[str]:
    """The choices that a request's schema allows, or none for a free reply."""
    if "response_format" not in body:
        return []
    fields = body["response_format"]["json_schema"]["schema"]["properties"]
    return (fields.get("choice") or fields["answer"])["enum"]


class MockEndpoint(ThreadingHTTPServer):
    """Answers each request's JSON body with `answer(body)`, on a thread of its own.

    `requests` holds the bodies in order of arrival, `keys` the bearer token of each, and `headers`
    all the headers of each.
    """

    request_queue_size = 128

    def __init__(self, answer: Callable[[Body], str | Raw], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[Body] = []
        self.keys: list[str] = []
        self.headers: list[dict[str, str]] = []

    def route(self, path: str, body: Body) -> Raw:
        if path not in ("/v1/chat/completions", "/v1/embeddings"):
            return Raw("404 page not found", 404)
        self.requests.append(body)
        answer = self.answer(body)
        return completion(answer) if isinstance(answer, str) else answer

    def __enter__(self) -> Self:
        Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: MockEndpoint

    def do_GET(self) -> None:
        self._send(self.server.route(self.path, {}))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.keys.append(self.headers.get("Authorization", "").removeprefix("Bearer "))
        self.server.headers.append(dict(self.headers))
        self._send(self.server.route(self.path, body))

    def _send(self, raw: Raw) -> None:
        text = raw.body if isinstance(raw.body, str | bytes) else json.dumps(raw.body)
        content = text if isinstance(text, bytes) else text.encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        with suppress(ConnectionError):  # The client may have stopped waiting.
            self.send_response(raw.status)
            for name, value in (headers | raw.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """Keep standard error for the code under test."""

"""OpenAI's and Anthropic's chat APIs on loopback, which refuse a history as the real ones do.

A test scripts the model as a function of the conversation's texts. It returns words, or a list of
calls, each a tool's name and its arguments.
"""

import json
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise, takewhile
from threading import Thread

from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

PROVIDERS = ["openai", "mistral", "anthropic"]


class RefusedError(Exception):
    pass


def require(holds, complaint):
    if not holds:
        raise RefusedError(complaint)


class MockProvider(ThreadingHTTPServer):
    """`heard` has, for each request, the text of each message that is not the model's own."""

    def __init__(self, provider, script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider, self.script, self.heard = provider, script, []
        url = f"http://127.0.0.1:{self.server_port}"
        if provider == "anthropic":
            self.model = ChatAnthropic(model="claude", base_url=url, api_key="k", max_retries=0)
        else:
            self.model = ChatOpenAI(model="gpt", base_url=f"{url}/v1", api_key="k", max_retries=0)

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def ask(self, texts):
        self.heard.append(texts)
        answer, number = self.script(texts), len(self.heard)
        calls = [] if isinstance(answer, str) else answer
        return "" if calls else answer, [(f"c{number}x{n}", *c) for n, c in enumerate(calls)]

    def openai(self, body):
        messages = body["messages"]
        roles = [message["role"] for message in messages]
        for at, message in enumerate(messages):
            results = takewhile(lambda m: m["role"] == "tool", messages[at + 1 :])
            calls = {call["id"] for call in message.get("tool_calls") or ()}
            answered = {result["tool_call_id"] for result in results}
            require(message["role"] == "tool" or calls == answered, "Each call needs its result.")
        if self.provider == "mistral":
            require(("tool", "user") not in pairwise(roles), "Unexpected role 'user' after 'tool'.")
            require("system" not in roles[1:], "Unexpected role 'system'.")
            require(roles[-1] in ("user", "tool"), "Expected the last role to be user or tool.")
        words, calls = self.ask([_text(m["content"]) for m in messages if m["role"] != "assistant"])
        listed = [
            {"id": id, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
            for id, n, a in calls
        ]
        message = {"role": "assistant", "content": words, "tool_calls": listed or None}
        return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

    def anthropic(self, body):
        messages = body["messages"]
        roles = [message["role"] for message in messages]
        require(
            roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "Roles must alternate."
        )
        for at, (reply, asked) in list(enumerate(pairwise(messages)))[1::2]:
            [thought] = _blocks(reply, "thinking")
            require(
                thought["signature"] == _signed(body, at), "Invalid signature in thinking block."
            )
            calls = [block["id"] for block in _blocks(reply, "tool_use")]
            results = [block.get("tool_use_id") for block in _blocks(asked)[: len(calls)]]
            require(sorted(calls) == sorted(results), "Each tool_use needs its tool_result, first.")
        asked = (block for message in messages[::2] for block in _blocks(message))
        words, calls = self.ask([_text(b.get("text") or b.get("content")) for b in asked])
        content = [
            {"type": "thinking", "thinking": "Hm.", "signature": _signed(body, len(messages))},
            *[{"type": "text", "text": words}] * bool(words),
            *({"type": "tool_use", "id": id, "name": n, "input": a} for id, n, a in calls),
        ]
        usage = {"input_tokens": 1, "output_tokens": 1}
        reply = {"type": "message", "role": "assistant", "model": "claude", "usage": usage}
        return reply | {"id": f"m{len(self.heard)}", "content": content, "stop_reason": "end_turn"}


def _signed(body, count):
    """A thought is bound to all that came before it."""
    before = body.get("system"), body.get("tools"), [*map(_blocks, body["messages"][:count])]
    return sha256(json.dumps(before, sort_keys=True).encode()).hexdigest()


def _blocks(message, kind=None):
    content = message["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [block for block in blocks if kind in (None, block["type"])]


def _text(content):
    return content if isinstance(content, str) else "\n".join(b["text"] for b in content or ())


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = self.server.anthropic if self.path.endswith("/messages") else self.server.openai
        try:
            status, answer = 200, api(body)
        except RefusedError as refusal:
            status, answer = (
                400,
                {"error": {"type": "invalid_request_error", "message": str(refusal)}},
            )
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass

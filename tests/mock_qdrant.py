"""The few calls of Qdrant's REST API that copy a bank, on this machine."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import urlsplit


class MockQdrant(ThreadingHTTPServer):
    """`trouble` is a status to answer every call with, or "hang" for no answer."""

    def __init__(self, trouble=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.trouble, self.collections, self.closing = trouble, {}, Event()

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def result(self, method, path, body):
        match method, path.split("/")[2:]:
            case "GET", []:
                return {"collections": [{"name": name} for name in self.collections]}
            case "DELETE", [name]:
                del self.collections[name]
            case "PUT", [name]:
                assert name not in self.collections
                self.collections[name] = []
            case "PUT", [name, "points"]:
                self.collections[name] += json.loads(body)["points"]
                return {"operation_id": 0, "status": "completed"}
        return True


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if (trouble := self.server.trouble) == "hang":
            self.server.closing.wait()
            return
        result = trouble or self.server.result(self.command, urlsplit(self.path).path, body)
        self.send_response(trouble or 200)
        self.end_headers()
        self.wfile.write(json.dumps({"result": result, "status": "ok", "time": 0}).encode())

    do_GET = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass

"""The calls of Qdrant's REST API that cosplay makes, answered by embedded Qdrant, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Lock, Thread
from urllib.parse import urlsplit

from pydantic_core import to_json
from qdrant_client import QdrantClient, models

DONE = {"operation_id": 0, "status": "completed"}


class MockQdrant(ThreadingHTTPServer):
    """`trouble` is a status to answer every call with, or "hang" for no answer."""

    def __init__(self, trouble=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.trouble, self.calls, self.closing = trouble, [], Event()
        self.qdrant, self.lock = QdrantClient(":memory:"), Lock()

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    @property
    def collections(self):
        """The payloads in each."""
        names = (each.name for each in self.qdrant.get_collections().collections)
        return {name: [p.payload for p in self.qdrant.scroll(name, limit=999)[0]] for name in names}

    def points(self):
        return [payload for payloads in self.collections.values() for payload in payloads]

    def result(self, method, path, body):
        qdrant, only = self.qdrant, body.get("filter") and models.Filter(**body["filter"])
        self.calls.append(method)
        match method, path.split("/")[2:]:
            case "GET", []:
                return qdrant.get_collections()
            case "GET", [name, "exists"]:
                return {"exists": qdrant.collection_exists(name)}
            case "DELETE", [name]:
                return qdrant.delete_collection(name)
            case "PUT", [name]:
                return qdrant.create_collection(name, models.VectorParams(**body["vectors"]))
            case "PUT", [name, "index"]:
                return DONE
            case "PUT", [name, "points"]:
                return qdrant.upsert(name, [models.PointStruct(**p) for p in body["points"]])
            case "POST", [name, "points", "delete"]:
                return qdrant.delete(name, models.PointIdsList(**body))
            case "POST", [name, "points", "scroll"]:
                points, offset = qdrant.scroll(name, only, body["limit"], offset=body.get("offset"))
                return {"points": points, "next_page_offset": offset}
            case "POST", [name, "points", "query"]:
                vector = body["query"]["nearest"]
                return qdrant.query_points(name, vector, query_filter=only, limit=body["limit"])
        raise NotImplementedError(f"{method} {path}")


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if (trouble := self.server.trouble) == "hang":
            self.server.closing.wait()
            return
        with self.server.lock:
            result = trouble or self.server.result(self.command, urlsplit(self.path).path, body)
        self.send_response(trouble or 200)
        self.end_headers()
        self.wfile.write(to_json({"result": result, "status": "ok", "time": 0}))

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass

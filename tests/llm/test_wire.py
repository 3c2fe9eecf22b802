"""Proxies and oversized responses. Every server and proxy here is the test's own, on loopback."""

import gzip
import os
import select
import socket
import tracemalloc
from contextlib import contextmanager
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

import pytest
from calling import calling, serving
from mock_endpoint import MockEndpoint, Raw, completion, script

from cosplay.traces.errors import InputError

FAR = "model.invalid"


class HttpProxy(MockEndpoint):
    def route(self, path, body):
        self.requests.append(path)
        return completion("proxied")


@contextmanager
def socks_proxy(port):
    """Relays every connection to this port of loopback, and lists the hosts that were asked for."""
    hosts = []

    class Relay(BaseRequestHandler):
        def handle(self):
            near = self.request
            near.recv(256)
            near.sendall(b"\5\0")
            hosts.append(near.recv(256)[5:-2].decode())
            near.sendall(b"\5\0\0\1" + bytes(6))
            with socket.create_connection(("127.0.0.1", port)) as far:
                ends = {near: far, far: near}
                while data := (end := select.select(ends, [], [])[0][0]).recv(65536):
                    ends[end].sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as proxy:
        Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{proxy.server_address[1]}", hosts
        proxy.shutdown()


@pytest.fixture(autouse=True)
def far_host_is_loopback(monkeypatch):
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))


@pytest.mark.parametrize(
    ("host", "exempt", "text"),
    [
        (FAR, "", "proxied"),
        (FAR, FAR, "direct"),
        (FAR, FAR + ":{port}", "direct"),
        (FAR, FAR + ":1", "proxied"),
        ("127.0.0.1", "", "direct"),
        ("localhost", "", "direct"),
    ],
)
def test_a_proxy_is_used_unless_the_host_is_exempt_or_loopback(monkeypatch, host, exempt, text):
    with MockEndpoint(script("direct")) as server, HttpProxy(None) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("NO_PROXY", exempt.format(port=server.server_port))
        with calling(server.url.replace("127.0.0.1", host)) as client:
            assert client.ask().text == text


def test_an_exempt_port_may_be_the_schemes_own(monkeypatch):
    def unresolved(*_, **__):
        raise socket.gaierror("went direct")

    with HttpProxy(None) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("NO_PROXY", f"{FAR}:80")
        monkeypatch.setattr(socket, "getaddrinfo", unresolved)
        with calling(f"http://{FAR}/v1") as client, pytest.raises(InputError, match="went direct"):
            client.ask()
    assert not proxy.requests


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_a_socks_proxy_is_spoken_to_in_socks(monkeypatch, scheme):
    with MockEndpoint(script("left")) as server, socks_proxy(server.server_port) as (proxy, hosts):
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy}")
        with calling(server.url.replace("127.0.0.1", FAR)) as client:
            assert client.ask().text == "left"
    assert hosts == [FAR]


def test_a_malformed_proxy_is_named_without_its_password_and_spares_loopback(monkeypatch):
    with serving(script("left")) as (server, near):
        monkeypatch.setenv("ALL_PROXY", f"socks4://me:hunter2@127.0.0.1:{server.server_port}")
        assert near.ask().text == "left"
        with (
            calling(server.url.replace("127.0.0.1", FAR)) as far,
            pytest.raises(InputError, match="ALL_PROXY is malformed") as caught,
        ):
            far.ask()
    assert "hunter2" not in str(caught.value)


def test_a_compressed_reply_is_read():
    zipped = gzip.compress(b'{"choices": [{"message": {"content": "left"}}]}')
    with serving(script(Raw(zipped, headers={"Content-Encoding": "gzip"}))) as (_, client):
        assert client.ask().text == "left"


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_huge_response_is_not_read_to_its_end(status, compressed):
    zipped = Raw(gzip.compress(bytes(10**7)) * 80, status, {"Content-Encoding": "gzip"})
    huge = zipped if compressed else Raw(bytes(10**8), status)
    with serving(script(huge, huge, huge, "left")) as (_, client):
        import cosplay.llm.api.wire  # noqa: F401  Its import is not what is measured.

        tracemalloc.start()
        try:
            with pytest.raises(InputError, match="over 16 MB"):
                client.ask()
            assert tracemalloc.get_traced_memory()[1] < 6e7
        finally:
            tracemalloc.stop()

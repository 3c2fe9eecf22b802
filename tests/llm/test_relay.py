"""A client that is kept busy makes its calls from a second process."""

import asyncio
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from threading import Event

import psutil
import pytest
from calling import KEY, REQUEST, serving
from mock_endpoint import MockEndpoint, Raw, script


@pytest.fixture(autouse=True)
def always_busy(monkeypatch):
    monkeypatch.setattr("cosplay.llm.api.client.CROWD", 1)
    monkeypatch.setattr("cosplay.llm.api.client.RELAY_AFTER", 1)


def relays(parent=None):
    children = psutil.Process(parent).children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if "cosplay.llm.api.relay" in child.cmdline()]


def relaying(server, ask, parent=None):
    """Ask until the relay holds the connection of a call that the server is answering."""
    found, answer = [], server.answer

    def watching(body):
        found.extend(relay for relay in relays(parent) if relay.net_connections("tcp"))
        return "up"

    server.answer = watching
    while not found:
        assert psutil.Process(parent).status() != psutil.STATUS_ZOMBIE
        ask()
    server.answer = answer
    return found[0]


def test_replies_faults_and_cancellations_pass_through_the_relay():
    arrived, over, busy = Event(), Event(), script(Raw("", 429), "")

    def answer(body):
        if body["seed"] == 99:
            arrived.set()
            over.wait(60)
        return busy(body) or str(body["seed"])

    async def crowd(model):
        asked = [model.complete(replace(REQUEST, seed=seed)) for seed in range(40)]
        return [reply.text for [reply] in await asyncio.gather(*asked)]

    async def interrupted(model):
        call = asyncio.create_task(model.complete(replace(REQUEST, seed=99)))
        await asyncio.to_thread(arrived.wait, 60)
        call.cancel()
        while relay.net_connections("tcp"):
            await asyncio.sleep(0.05)
        over.set()

    with serving(answer) as (server, client):
        relay = relaying(server, lambda: client.run(asyncio.sleep(0.1)) or client.ask())
        assert client.run(crowd(client.model)) == [str(seed) for seed in range(40)]
        client.run(interrupted(client.model))
        assert client.ask().text == "7"
    assert (len(client.waits), set(server.keys)) == (1, {KEY})
    assert not relay.is_running()


def test_a_call_outlives_a_relay_that_dies():
    def killing(body):
        server.answer = script("left")
        relay.kill()
        return "lost"

    with serving(killing) as (server, client):
        relay = relaying(server, lambda: client.run(asyncio.sleep(0.1)) or client.ask())
        assert client.ask().text == "left"


PROGRAM = """
import asyncio, sys
from cosplay.llm.api import client
client.CROWD = client.RELAY_AFTER = 0

async def main(url):
    calling = client.Client("tiny", [url], None)
    while await asyncio.sleep(0.1, True):
        await calling.send(url, "chat/completions", {})

asyncio.run(main(sys.argv[1]))
"""


def test_the_relay_ends_when_cosplay_is_killed():
    with (
        MockEndpoint(script("up")) as server,
        subprocess.Popen([sys.executable, "-c", PROGRAM, server.url]) as program,
    ):
        try:
            relay = relaying(server, lambda: Event().wait(0.1), program.pid)
        finally:
            program.kill()
    with suppress(psutil.NoSuchProcess):
        while relay.status() != psutil.STATUS_ZOMBIE:
            Event().wait(0.05)

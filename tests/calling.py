"""Calls a mock endpoint from plain tests, recording the waits instead of sleeping."""

import asyncio
from contextlib import contextmanager
from dataclasses import replace

import pytest
from mock_endpoint import MockEndpoint

from cosplay.llm.api.client import Client
from cosplay.llm.api.endpoint import Endpoint
from cosplay.llm.model import Request
from cosplay.traces.records import Prompt

KEY = "sk-test/0123456789abcdef"
REQUEST = Request(Prompt("Play well.", "Your move."), seed=7)
MENU = replace(REQUEST, choices=("left", "column 1", "column 10", "1", "-1", "Up", "UP"))


class Caller:
    def __init__(self, runner, url, model="tiny", key=KEY, **options):
        self.waits, self.run = [], runner.run
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TEST_API_KEY", key)
            client = Client("tiny", [url], "TEST_API_KEY", sleep=self._sleep, **options)
        self.model = Endpoint(client, model)

    def ask(self, request=REQUEST):
        [reply] = self.run(self.model.complete(request))
        return reply

    async def _sleep(self, seconds):
        self.waits.append(seconds)


@contextmanager
def calling(url, **options):
    with asyncio.Runner() as runner:
        caller = Caller(runner, url, **options)
        try:
            yield caller
        finally:
            runner.run(caller.model.client.aclose())


@contextmanager
def serving(answer, path="", **options):
    with MockEndpoint(answer) as server, calling(server.url + path, **options) as caller:
        yield server, caller

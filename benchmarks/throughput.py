"""Requests a second against a 250 ms endpoint: 64 concurrent episodes, and a bare `openai` loop.

    python benchmarks/throughput.py [GAME:SKILLS[:SLOWDOWN] ...]

The endpoint runs in another process and counts what it answers, over the same steady seconds for
both. The bare loop sends a request that an episode sent. All of the bank's skills apply, so each
selection embeds a query with the default embedder. A slowdown of 2 halves the endpoint's delay,
which loads these cores as the full delay would load cores of half their speed. The processor time
is that of the main thread, which limits the rate once it nears the delay divided by 64.
"""

import asyncio
import json
import multiprocessing
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from zlib import crc32

import openai
from overhead import bank_for

from cosplay.evals import EvalConfig, aevaluate
from cosplay.skillbank import write_bank

CONCURRENCY, LATENCY = 64, 0.25
WARM_UP, SECONDS = 6, 12
CASES = ("tetris:0", "tetris:20", "2048:20", "tetris:0:1.5")


def serve(listener, answered, sample, latency):
    async def converse(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).lower()
                body = await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                writer.write(await answer(body))
                answered.value += 1

    async def answer(body):
        if b"legal moves" in body and not sample.exists():
            sample.write_bytes(body)
        await asyncio.sleep(latency)
        message = {"role": "assistant", "content": f"Because.\nANSWER: {1 + crc32(body) % 2}"}
        reply = json.dumps({"choices": [{"index": 0, "message": message}]}).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
        return head % len(reply) + reply

    async def main():
        await (await asyncio.start_server(converse, sock=listener, backlog=256)).serve_forever()

    asyncio.run(main())


async def rate(work, answered):
    task, idle = asyncio.create_task(work), answered.value
    while answered.value == idle and not task.done():
        await asyncio.sleep(0.1)
    await asyncio.sleep(WARM_UP)
    clock = asyncio.get_running_loop().time
    began, worked, before = clock(), time.thread_time(), answered.value
    await asyncio.sleep(SECONDS)
    requests = answered.value - before
    result = requests / (clock() - began), 1000 * (time.thread_time() - worked) / requests
    assert not task.done(), task.exception()
    task.cancel()
    await asyncio.wait([task])
    await asyncio.sleep(2 * LATENCY)
    return result


async def bare(url, body):
    async def loop(client):
        while True:
            await client.chat.completions.create(**body)

    direct = openai.DefaultAsyncHttpxClient(trust_env=False)
    async with openai.AsyncOpenAI(base_url=url, api_key="none", http_client=direct) as client:
        await asyncio.gather(*(loop(client) for _ in range(CONCURRENCY)))


def measure(scratch, game, skills, slowdown=1):
    listener, answered = socket.create_server(("127.0.0.1", 0)), multiprocessing.RawValue("q")
    url, sample = f"http://127.0.0.1:{listener.getsockname()[1]}/v1", scratch / "request.json"
    arguments = listener, answered, sample, LATENCY / float(slowdown)
    (server := multiprocessing.Process(target=serve, args=arguments, daemon=True)).start()
    config = EvalConfig(game=game, model="any", base_url=url, episodes=2000)
    write_bank(bank_for(config.spec, int(skills)), scratch / "bank.yaml")
    config = config.over({"concurrency": CONCURRENCY, "bank": scratch / "bank.yaml"})
    ours, our_ms = asyncio.run(rate(aevaluate(config, out=scratch / "eval"), answered))
    theirs, their_ms = asyncio.run(rate(bare(url, json.loads(sample.read_bytes())), answered))
    server.terminate()
    print(
        f"{game}, {skills} skills, slowdown {slowdown}: {ours / theirs:.0%}. {ours:.0f} requests a "
        f"second at {our_ms:.1f} ms each, and bare {theirs:.0f} at {their_ms:.1f} ms",
        flush=True,
    )


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        with TemporaryDirectory() as scratch:
            measure(Path(scratch), *case.split(":"))

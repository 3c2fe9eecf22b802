"""Stands in for vLLM on loopback: adapters, token ids and sleep. As a script, it takes its flags.

Given `weights`, a real model answers. Otherwise a reply is a seeded pick, and its tokens are bytes.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from random import Random
from threading import Lock

from mock_endpoint import MockEndpoint, Raw


def refusal(status, message):
    return Raw({"error": {"message": message}}, status)


class MockVllm(MockEndpoint):
    """`events` lists what it was told to do, and `adapters` what it has loaded."""

    def __init__(self, model, *, weights=False, port=0):
        super().__init__(None, port)
        self.model, self.adapters, self.asleep, self.events = model, {}, False, []
        self._network, self._lock = None, Lock()
        if weights:
            from cosplay.llm.loading import load_embedded

            self._network = load_embedded(model)

    def route(self, path, body):
        name = body.get("lora_name")
        match path:
            case "/health":
                return Raw("")
            case "/v1/models":
                return Raw({"data": [{"id": each} for each in [self.model, *self.adapters]]})
            case "/sleep?level=1" | "/wake_up":
                self.asleep = path != "/wake_up"
                self.events.append("sleep" if self.asleep else "wake")
            case "/v1/load_lora_adapter" if name in self.adapters:
                return refusal(400, f"The lora adapter '{name}' has already been loaded.")
            case "/v1/load_lora_adapter":
                self.adapters[name] = Path(body["lora_path"])
                self.events.append(f"load {self.adapters[name].name}")
            case "/v1/unload_lora_adapter" if name in self.adapters:
                self.events.append(f"unload {self.adapters.pop(name).name}")
            case _ if body.get("model") not in (self.model, *self.adapters):
                return refusal(404, f"The model `{body.get('model')}` does not exist.")
            case _ if self.asleep:
                return refusal(400, "It was called in its sleep.")
            case "/v1/chat/completions":
                self.requests.append(body)
                return self._chat(body)
            case "/v1/completions":
                return self._score(body)
        return Raw("Success")

    def _chat(self, body):
        forced = body.get("structured_outputs", {}).get("choice")
        if self._network:
            replies = self._sampled(body, forced)
        else:
            rng, prompt = Random(body["seed"]), list(body["messages"][-1]["content"].encode())
            texts = [rng.choice(forced or ["ANSWER: 1", "ANSWER: 2"]) for _ in range(body["n"])]
            replies = [(text, "stop", prompt, list(text.encode())) for text in texts]
        choices = [
            {"message": {"content": text}, "finish_reason": ending, "token_ids": ids}
            for text, ending, _, ids in replies
        ]
        return Raw({"choices": choices, "prompt_token_ids": replies[0][2]})

    def _sampled(self, body, forced):
        from cosplay.llm.model import Request
        from cosplay.traces.records import Prompt

        system, user = ["", *(message["content"] for message in body["messages"])][-2:]
        request = Request(
            Prompt(system, user),
            body["seed"],
            forced and tuple(forced),
            *(body["n"], body["temperature"], body["max_tokens"], self.adapters.get(body["model"])),
            thinking=body["chat_template_kwargs"]["enable_thinking"],
        )
        with self._lock:
            replies = asyncio.run(self._network.complete(request))
        endings = {True: "length", False: "stop"}
        return [(r.text, endings[r.cut_off], r.tokens.prompt, r.tokens.reply) for r in replies]

    def _score(self, body):
        from cosplay.traces.records import Tokens

        first, *rest = body["prompt"]
        tokens, adapter = Tokens((first,), tuple(rest)), self.adapters.get(body["model"])
        with self._lock:
            found = asyncio.run(self._network.log_probs(tokens, adapter))
        rows = [{token: {"logprob": value}} for token, value in zip(rest, found, strict=True)]
        return Raw({"choices": [{"prompt_logprobs": [None, *rows]}]})


def installed(folder):
    """A `python` that has this for its vLLM, and logs each start to `starts` in the folder."""
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{__file__}" "{folder}" "$@"\n')
    python.chmod(0o755)
    return str(python)


def starts(folder):
    return [json.loads(line) for line in (folder / "starts").read_text().splitlines()]


if __name__ == "__main__":
    home, *flags = sys.argv[1:]
    ours = {k: v for k, v in os.environ.items() if k.startswith(("VLLM_", "CUDA_"))}
    with Path(home, "starts").open("a") as log:
        print(json.dumps({"pid": os.getpid(), "flags": flags, "env": ours}), file=log)
    if Path(home, "broken").exists():
        raise MemoryError("CUDA out of memory")
    served = flags[flags.index("serve") + 1]
    MockVllm(served, port=int(flags[-1])).serve_forever()

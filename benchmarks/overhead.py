"""The framework's own processor time for a decision, with a bank of 20 skills.

    python benchmarks/overhead.py [GAME ...]

It covers the graph, retrieval, prompts, parsing, accounting and saving. The model is a stand-in
that answers at once, and the time spent in the game and in the embedder is taken off. The
HTTP client is not in it: throughput.py covers that. A decision with one move to pick costs no call,
so the whole time is also given for each decision that the model made.
"""

import asyncio
import sys
import time
from contextlib import closing
from functools import wraps
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

from cosplay.envs.registry import make
from cosplay.envs.table import first_table
from cosplay.evals import EvalConfig
from cosplay.graphs import Progress
from cosplay.llm.embedders import LEXICAL, load_embedder
from cosplay.llm.model import Reply
from cosplay.runtime.budget import ledger_for
from cosplay.runtime.play.arena import Arena
from cosplay.runtime.play.executor import Executor
from cosplay.runtime.play.models import models_of
from cosplay.skillbank import Bank, Skill
from cosplay.skillbank.store import SkillStore
from cosplay.traces.folder import RunFolder

SECONDS = 4


def bank_for(spec, size=20):
    """Skills that always apply, so that retrieval and selection have the most to do."""
    view = first_table(spec).view
    state = [name for name, value in view.facts.items() if type(value) is int]
    move = [name for name, value in view.moves[0].facts.items() if type(value) is int]
    skills = [
        {
            "name": f"skill-{n}",
            "summary": f"Keep {move[n % len(move)]} low, in the manner number {n}.",
            "requires": [f"{state[n % len(state)]} >= {-1000 - n}"],
            "plan": [{"move": [f"{move[n % len(move)]} is lowest"], "repeat": 4}],
            "ensures": [f"{state[n % len(state)]} does not rise"],
        }
        for n in range(size)
    ]
    return Bank(skills=tuple(map(Skill.model_validate, skills)))


class Instant:
    async def complete(self, request):
        if not request.numbered:
            return [Reply("build: keep going")]
        return [Reply(f"Because.\nANSWER: {Random(request.seed).randint(1, request.numbered)}")]


class Aside:
    """Adds up the time spent in what is not the framework."""

    seconds = 0.0

    def timing(self, function):
        @wraps(function)
        def timed(*arguments, **keywords):
            began = time.process_time()
            result = function(*arguments, **keywords)
            self.seconds += time.process_time() - began
            return result

        return timed

    def embedder(self):
        embed = load_embedder(LEXICAL)

        async def timed(text):
            began = time.process_time()
            vector = await embed(text)
            self.seconds += time.process_time() - began
            return vector

        return timed


async def milliseconds(game, guard, aside, folder, skills):
    async def hire(source):
        return Instant()

    settings = EvalConfig(game=game, model="openai:any", guard=guard)
    models, ledger = await models_of(settings, hire), ledger_for(settings)
    with (
        ledger.kept_in(folder.usage),
        closing(SkillStore(aside.embedder())) as store,
        closing(Executor(settings.concurrency)) as executor,
    ):
        arena = Arena(settings, models, ledger, folder, Progress(), executor, store)
        player = arena.player(bank_for(settings.spec, skills), {})
        await arena.play("warm-up", player, [0])
        began, aside.seconds, outcomes = time.process_time(), 0.0, []
        while time.process_time() - began < SECONDS:
            outcomes += await arena.play("timed", player, range(len(outcomes), len(outcomes) + 8))
        own = time.process_time() - began - aside.seconds
    counts = np.sum([(outcome.decisions, outcome.model_decisions) for outcome in outcomes], axis=0)
    return 1000 * own / counts


def measure(game, guard, skills=20):
    kind, aside = type(make(EvalConfig(game=game).spec)), Aside()
    with (
        TemporaryDirectory() as scratch,
        patch.multiple(kind, step=aside.timing(kind.step), reset=aside.timing(kind.reset)),
    ):
        return asyncio.run(milliseconds(game, guard, aside, RunFolder(Path(scratch)), skills))


if __name__ == "__main__":
    for game in sys.argv[1:] or ["2048", "tetris", "candy-crush"]:
        for guard in ("off", "on"):
            each, asked = measure(game, guard)
            print(f"{game}, guard {guard}: {each:.2f} ms a decision, or {asked:.2f} a model's")

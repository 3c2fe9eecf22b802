"""How long the agent's full prompts are, and how much of each a prefix cache could serve.

    python benchmarks/prompts.py [GAME ...]

A scripted model plays three seeded episodes of each game with the bank that ships for it, and the
guard off. It gives a sentence of reasoning and picks an option at random. "Shared" is the share of
all prompt characters that repeat the start of the episode's previous prompt.
"""

import asyncio
import os
import sys
from contextlib import closing
from itertools import pairwise
from random import Random

from cosplay.agents import Seat
from cosplay.agents.sampler import Sampler
from cosplay.graphs import episode_graph
from cosplay.llm.embedders import LEXICAL, load_embedder
from cosplay.llm.model import Reply
from cosplay.runtime.play.episodes import play_graph
from cosplay.runtime.play.jobs import Job, Player
from cosplay.skillbank.files import read_bank
from cosplay.skillbank.store import SkillStore
from cosplay.traces.records import DECISION_ROLES, GameSpec

GAMES = ("2048", "tetris", "candy-crush", "mario", "avalon", "diplomacy")
EPISODES = 3
REASONING = "I will keep my position safe first, and then take whatever gain is on offer."


class Scripted:
    """Its picks do not depend on a prompt's words, so two wordings play the same games."""

    async def complete(self, request):
        rng = Random(request.seed)
        if request.numbered:
            return [Reply(f"{REASONING}\nANSWER: {rng.randint(1, request.numbered)}")]
        return [Reply(f"position: improve area {rng.randint(1, 9)}")]


async def prompts_of(game, seed):
    bank, graph = read_bank(f"learned:{game}"), episode_graph().compile()
    samplers = dict.fromkeys(DECISION_ROLES, Sampler(Scripted(), "full"))
    job = Job(GameSpec(game), seed, Player("cosplay"), Player("greedy"))
    with closing(SkillStore(load_embedder(LEXICAL))) as store:
        episode = await play_graph(
            job, lambda _, name, match: Seat(name, match, graph, samplers, bank, store)
        )
    assert episode.error is None, episode.error
    calls = [call for step in episode.steps for call in step.choice.calls]
    return [f"{call.prompt.system}\n{call.prompt.user}" for call in calls]


def measure(game):
    episodes = [asyncio.run(prompts_of(game, seed)) for seed in range(EPISODES)]
    pairs = [pair for prompts in episodes for pair in pairwise(prompts)]
    total = sum(len(later) for _, later in pairs)
    shared = sum(len(os.path.commonprefix(pair)) for pair in pairs)  # noqa: RUF071 (not paths)
    return f"| {game} | {len(pairs)} | {total / len(pairs):,.0f} | {shared / total:.0%} |"


if __name__ == "__main__":
    print("| Game | Prompts | Mean characters | Shared |\n|---|---|---|---|")
    for game in sys.argv[1:] or GAMES:
        print(measure(game), flush=True)

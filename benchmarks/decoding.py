"""The processor time of a Tetris decision: the embedded model against transformers' `generate`.

    OMP_NUM_THREADS=1 python benchmarks/decoding.py [TURNS]

Eight episodes ask their brief questions in turn, one at a time or all at once. Every way of
answering gets the same prompts and legal answers at temperature 0, and is timed from text to text.
The questions are asked both with and without `lean_prompts`, which the `small` preset turns on.
"""

import asyncio
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import count, islice, product
from random import Random

import torch

from cosplay.agents import prompts
from cosplay.agents.match import Match
from cosplay.agents.sampler import Sampler
from cosplay.envs.table import Table, first_table
from cosplay.llm.local.embedded import Embedded
from cosplay.llm.local.template import Template
from cosplay.llm.local.weights import load_weights
from cosplay.llm.model import Request
from cosplay.skillbank import Bank, PlanStep, Skill
from cosplay.skillbank.follower import Follower
from cosplay.skillbank.guard import fitting
from cosplay.traces.records import Episode, GameSpec
from cosplay.training.data.decision_points import logged

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TETRIS = GameSpec("tetris")
EPISODES = 8
STEP = PlanStep(move=["holes_added <= 0", "landing_height is lowest"], repeat=4)
BANK = Bank(skills=(Skill(name="stay-low", summary="Place pieces low.", plan=[STEP]),))


def episode(seed):
    table = Table(TETRIS, seed)
    [seat] = table.seats
    match = Match(table, {seat: Follower(BANK, Random(seed), 0.25)}, seed)
    match.play_policies()
    steps, turns = tuple(match.steps(seat)), tuple(table.turns)
    return Episode(TETRIS, seed, seat, table.score(seat), steps=steps, turns=turns)


def requests(played, guard, lean):
    """What the agent would ask in this episode, from its tenth move, when the boards differ."""
    traits, sampler = first_table(TETRIS).traits, Sampler(None, "brief", lean=lean)
    for point in logged([played])[10:]:
        view = point.step.view
        moves = [view.moves[n] for n in fitting(STEP.move, view)] if guard else view.moves
        if len(moves) > 1:
            situation = point.situation(traits, sampler, BANK.skills[0], STEP)
            question = prompts.action("brief", situation, moves)
            options, planned = question.options, question.planned
            yield Request(question.prompt, 0, options, temperature=0, planned=planned)


def generated(model, template, pad, asked, early=False):
    """With `early`, a reply ends as soon as only one legal answer begins with it."""
    inputs = [template.prompt(request.prompt, thinking=False) for request in asked]
    options = [template.options(request.choices) for request in asked]
    width, end = max(map(len, inputs)), next(iter(options[0]))[-1]

    def begun(row, ids):
        reply = tuple(ids[width:].tolist())
        reply = reply[: reply.index(end)] if end in reply else reply
        return len(reply), [option for option in options[row] if option[: len(reply)] == reply]

    def allowed(row, ids):
        length, left = begun(row, ids)
        return [end] if early and len(left) == 1 else list({option[length] for option in left})

    output = model.generate(
        torch.tensor([[pad] * (width - len(ids)) + list(ids) for ids in inputs]),
        attention_mask=torch.tensor([[0] * (width - len(ids)) + [1] * len(ids) for ids in inputs]),
        prefix_allowed_tokens_fn=allowed,
        max_new_tokens=max(len(option) for each in options for option in each),
        do_sample=False,
        pad_token_id=pad,
    )
    return [options[row][min(begun(row, ids)[1], key=len)] for row, ids in enumerate(output)]


def embedded(model, asked):
    async def together():
        return await asyncio.gather(*map(model.complete, asked))

    return [reply.text for [reply] in asyncio.run(together())]


def measure(ways, turns):
    """Seconds and answers for each way and batch size. They take turns, and so share any noise."""
    seconds, answers = defaultdict(float), defaultdict(list)
    for number, turn in enumerate(turns):
        for (name, size), answer in ways.items():
            if number == 0:  # A turn to warm up, on prompts that do not come again.
                answer(turn[: min(size, 2)])
                continue
            start = time.process_time()
            for first in range(0, len(turn), size):
                answers[name, size] += answer(turn[first : first + size])
            seconds[name, size] += time.process_time() - start
    return seconds, answers


def main(length=2):
    model, tokenizer = load_weights(MODEL)
    template = Template(tokenizer)
    plain = partial(generated, model, template, tokenizer.pad_token_id)
    ways = {}
    for size in (1, EPISODES):
        # A model of its own for each size, or the second would find its prompts in the cache.
        ways["embedded", size] = partial(embedded, Embedded(MODEL))
        ways["generate", size] = plain
    ways["generate, ended early", EPISODES] = partial(plain, early=True)
    for lean, guard in product((False, True), repeat=2):
        openings = ([*islice(requests(episode(seed), guard, lean), length + 1)] for seed in count())
        whole = islice((each for each in openings if len(each) > length), EPISODES)
        turns = list(zip(*whole, strict=True))
        asked = [request for turn in turns[1:] for request in turn]
        tokens = sum(len(template.prompt(r.prompt, thinking=False)) for r in asked) / len(asked)
        print(
            f"\n{'Brief and lean' if lean else 'Brief'}, guard {'on' if guard else 'off'}: "
            f"{len(asked)} decisions, with a mean of "
            f"{tokens:.0f} prompt tokens and {sum(len(r.choices) for r in asked) / len(asked):.0f} "
            f"answers. Torch threads: {torch.get_num_threads()}."
        )
        print("| Way | At once | ms a decision | Times the embedded model's | Same answers |")
        seconds, answers = measure(ways, turns)
        for (name, size), spent in seconds.items():
            same = sum(map(str.__eq__, answers[name, size], answers["generate", 1]))
            print(
                f"| {name} | {size} | {1000 * spent / len(asked):.0f} | "
                f"{spent / seconds['embedded', size]:.2f} | {same} of {len(asked)} |"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

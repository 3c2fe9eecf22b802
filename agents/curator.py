"""The skill-bank agent's model: it picks which candidate goes to the gate, and learns to."""

import asyncio
from collections.abc import Sequence
from random import Random

from ..envs.table import Traits
from ..skillbank.edits import Edit
from ..skillbank.gate import Screened
from ..skillbank.skill import Bank
from ..traces.records import Call, Group
from ..traces.seeds import derive
from . import prompts
from .voice import Voice

GROUPS_PER_SCREENING = 4
HELD_OUT_EVERY = 3


async def curate(
    voice: Voice | None, game: Traits, bank: Bank, finalists: Sequence[Edit], seed: int
) -> tuple[Edit, list[Call]]:
    """Choose among finalists, best first, that screening could not tell apart.

    A weak model can therefore do little harm. With no model, or no readable reply, the best stands.
    """
    if voice is None or len(finalists) == 1:
        return finalists[0], []
    shown = Random(seed).sample(finalists, len(finalists))
    option, calls = await voice.choose(prompts.curation(voice.style, game, bank, shown), seed)
    return finalists[0] if option is None else shown[option], calls


async def curator_groups(
    voice: Voice, game: Traits, bank: Bank, screened: Sequence[Screened], size: int, seed: int
) -> list[Group]:
    """Choices among a few candidates, rewarded by the gain that screening measured.

    The prompt does not show that gain, and no held-out candidate is in a training group.
    """
    rng = Random(seed)
    entries = rng.sample(screened, len(screened))
    cut = len(entries) // HELD_OUT_EVERY
    held_out, rest = entries[:cut], entries[cut:]
    scale = max(abs(entry.gain) for entry in screened) or 1.0

    async def group(number: int, offer: Sequence[Screened]) -> Group:
        question = prompts.curation(voice.style, game, bank, [entry.edit for entry in offer])
        replies = await voice.sample(question, size, derive(seed, number))
        rewards = {option: entry.gain / scale for option, entry in enumerate(offer)}
        return voice.group(question, replies, rewards, held_out=offer is held_out)

    draws = GROUPS_PER_SCREENING if len(rest) > size else 1
    offers = [held_out, *(rng.sample(rest, min(size, len(rest))) for _ in range(draws))]
    return await asyncio.gather(*(group(*o) for o in enumerate(offers) if len(o[1]) > 1))

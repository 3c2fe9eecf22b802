"""The skill-bank agent's choices: how to label, what to promise, and what to put to the gate.

Each is among candidates that statistics could not tell apart, and each is checked afterwards, so
a weak model does little harm. With no model, or no readable reply, the top candidate stands.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Literal

from ..skillbank.contracts import Instances
from ..skillbank.edits import Edit
from ..skillbank.gate import Screened
from ..skillbank.segments import Stretch
from ..skillbank.skill import Skill
from ..traces.records import Call, Group
from ..traces.seeds import derive
from . import bank_prompts
from .bank_prompts import Brief
from .voice import Voice
from .wording import Question

DOUBTS_ASKED = 3
SHORTLIST = 4
GROUPS_PER_SCREENING = 4
HELD_OUT_EVERY = 3


@dataclass(slots=True)
class Curator:
    voice: Voice | None
    brief: Brief
    seed: int
    calls: list[Call] = field(default_factory=list)

    async def label(self, stretches: Sequence[Stretch]) -> list[Stretch]:
        """Settle the commonest doubts between labels, each for all the stretches that share it."""
        doubts = [
            (s, frozenset({s.skill, *s.rivals[: SHORTLIST - 1]})) for s in stretches if s.rivals
        ]
        labelled = []
        for doubt, _ in Counter(doubt for _, doubt in doubts).most_common(DOUBTS_ASKED):
            alike = [stretch for stretch, own in doubts if own == doubt]
            example = max(alike, key=lambda stretch: len(stretch.steps))
            labels = sorted(doubt, key=lambda name: name or "~")
            option = await self._ask(bank_prompts.segment(self.brief, example, labels))
            if option is not None:
                labelled += [replace(stretch, skill=labels[option]) for stretch in alike]
        return labelled

    async def contract(self, skill: Skill, stretches: Sequence[Stretch]) -> Skill:
        """The skill with its contract verified, after choosing one if it had none."""
        instances = Instances.of(self.brief.bank, skill, stretches)
        contracts = instances.candidates() or [skill.ensures]
        option = None
        if len(contracts) > 1:
            option = await self._ask(bank_prompts.contract(self.brief, skill, contracts))
        return instances.verified(contracts[option or 0])

    async def judge(self, finalists: Sequence[Edit]) -> Edit | Literal["defer", "veto"]:
        """Approve one of the finalists, which come best first, for the gate."""
        shown = Random(self.seed).sample(finalists, len(finalists))
        question = bank_prompts.curation(self.brief, shown)
        option = await self._ask(question) if len(question.options) > 1 else None
        if option is None:
            return finalists[0]
        if option < len(shown):
            return shown[option]
        return "defer" if question.options[option] == bank_prompts.DEFER else "veto"

    async def groups(self, screened: Sequence[Screened], size: int) -> list[Group]:
        """Choices among a few candidates, rewarded by the gain that screening measured.

        The prompt does not show that gain, and no held-out candidate is in a training group.
        """
        voice, rng = self.voice, Random(self.seed)
        if voice is None:
            return []
        entries = rng.sample(screened, len(screened))
        cut = len(entries) // HELD_OUT_EVERY
        held_out, rest = entries[:cut], entries[cut:]
        scale = max(abs(entry.gain) for entry in screened) or 1.0

        async def group(number: int, offer: Sequence[Screened]) -> Group:
            question = bank_prompts.curation(self.brief, [entry.edit for entry in offer])
            replies = await voice.sample(question, size, derive(self.seed, number))
            rewards = dict.fromkeys(range(len(question.options)), 0.0)
            rewards |= {option: entry.gain / scale for option, entry in enumerate(offer)}
            return voice.group(question, replies, rewards, held_out=offer is held_out)

        draws = GROUPS_PER_SCREENING if len(rest) > size else 1
        offers = [held_out, *(rng.sample(rest, min(size, len(rest))) for _ in range(draws))]
        return await asyncio.gather(*(group(*o) for o in enumerate(offers) if len(o[1]) > 1))

    async def _ask(self, question: Question) -> int | None:
        if self.voice is None:
            return None
        option, calls = await self.voice.choose(question, derive(self.seed, len(self.calls)))
        self.calls += calls
        return option

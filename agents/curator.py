"""The skill-bank agent's choices: how to label, what to promise, and what to put to the gate.

Each is among candidates that statistics could not tell apart, and each is checked afterwards, so
a weak model does little harm. With no model, no readable reply or a failed call, the top
candidate stands.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import Literal

from ..llm.model import ModelError
from ..skillbank.edits import Candidate
from ..skillbank.evidence.contracts import Instances
from ..skillbank.evidence.segments import Decoded
from ..skillbank.skill import Skill
from ..traces.records import Call
from ..traces.seeds import derive
from . import bank_prompts
from .bank_prompts import SHORTLIST, BankContext
from .sampler import Sampler
from .wording import Question

DOUBTS_ASKED = 3


@dataclass(slots=True)
class Curator:
    sampler: Sampler | None
    context: BankContext
    seed: int
    calls: list[Call] = field(default_factory=list)
    warn: Callable[[str], None] = lambda message: None

    async def label(self, segments: Sequence[Decoded]) -> list[Decoded]:
        """Settle the commonest doubts between labels, each for all the segments that share it."""
        doubts = [
            (s, frozenset({s.skill, *s.rivals[: SHORTLIST - 1]})) for s in segments if s.rivals
        ]
        labelled = []
        for doubt, _ in Counter(doubt for _, doubt in doubts).most_common(DOUBTS_ASKED):
            alike = [segment for segment, own in doubts if own == doubt]
            example = max(alike, key=lambda segment: len(segment.steps))
            labels = sorted(doubt, key=lambda name: name or "~")
            option = await self._ask(bank_prompts.labelling(self.context, example, labels))
            if option is not None:
                labelled += [replace(segment, skill=labels[option]) for segment in alike]
        return labelled

    async def contract(self, instances: Instances) -> Skill:
        """The skill with its contract verified, after choosing one if it had none."""
        skill = instances.skill
        contracts = instances.candidates() or [skill.ensures]
        option = None
        if len(contracts) > 1:
            option = await self._ask(bank_prompts.contract(self.context, instances, contracts))
        return instances.verified(contracts[option or 0])

    async def judge(self, finalists: Sequence[Candidate]) -> Candidate | Literal["defer", "veto"]:
        """Approve one of the finalists, which come best first, for the gate."""
        shown = Random(self.seed).sample(finalists, len(finalists))
        question = bank_prompts.curation(self.context, shown)
        option = await self._ask(question) if len(question.options) > 1 else None
        if option is None:
            return finalists[0]
        if option < len(shown):
            return shown[option]
        return "defer" if question.options[option] == bank_prompts.DEFER else "veto"

    async def _ask(self, question: Question) -> int | None:
        if self.sampler is None:
            return None
        try:
            option, calls = await self.sampler.choose(question, derive(self.seed, len(self.calls)))
        except ModelError as error:
            self.warn(f"A {question.role} call failed, so statistics decided. {error}")
            return None
        self.calls += calls
        return option

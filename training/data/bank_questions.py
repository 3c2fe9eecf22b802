"""Questions for training the skill-bank agent, each with what its checks make of every answer.

No prompt shows the measurement that its answers are rewarded by.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random

from ...agents import bank_prompts
from ...agents.bank_prompts import SHORTLIST, BankContext
from ...agents.sampler import Sampler
from ...agents.wording import Question
from ...llm.choices import answer_line
from ...skillbank.evidence.contracts import Instances
from ...skillbank.evidence.segments import CLOSE_CALL, NEW, Decoded
from ...skillbank.search.interfaces import Screened
from ...traces.records import Group, Lesson
from ...traces.seeds import is_held_out

ONE_HELD_OUT_IN = 3
REUSE = 0.1
CONTRACT_EPISODES = 24


@dataclass(frozen=True, slots=True)
class ScoredQuestion:
    question: Question
    rewards: Sequence[float]
    held_out: bool

    async def group(self, sampler: Sampler, size: int, seed: int) -> Group:
        replies = await sampler.sample(self.question, size, seed)
        return sampler.group(self.question, replies, dict(enumerate(self.rewards)), self.held_out)

    def lesson(self) -> Lesson:
        """With the best answer, as statistics would teach it."""
        question, best = self.question, self.rewards.index(max(self.rewards))
        return Lesson(question.role, question.prompt, reply_for(question, best), self.held_out)


def reply_for(question: Question, option: int) -> str:
    return question.options[option] if question.spelled else answer_line(option + 1)


def labelling(
    context: BankContext, segments: Sequence[Decoded], rng: Random, count: int = 8
) -> Iterator[ScoredQuestion]:
    """Labels, rewarded by their margin in decoding. Each label gives as many segments."""
    by_label: dict[str, list[Decoded]] = {}
    for segment in segments:
        if len(segment.scores) > 1:
            by_label.setdefault(segment.skill, []).append(segment)
    for alike in by_label.values():
        for segment in rng.sample(alike, min(max(count // len(by_label), 1), len(alike))):
            best = sorted(segment.scores, key=lambda label: -segment.scores[label])[:SHORTLIST]
            labels = rng.sample(best, len(best))
            held_out = is_held_out(segment.seed, ONE_HELD_OUT_IN)
            rewards = [_label_reward(segment, label) for label in labels]
            yield ScoredQuestion(
                bank_prompts.labelling(context, segment, labels), rewards, held_out
            )


def contract(
    context: BankContext, instances: Instances, rng: Random, count: int = 8
) -> Iterator[ScoredQuestion]:
    """Contracts that held in some episodes, rewarded by their merit in others.

    Each question splits a random draw of episodes in two. Two questions may share episodes, but
    a held-out question shares none with those that are trained on.
    """
    seeds = dict.fromkeys(
        seed for seed, sample in instances.by_seed if sample.followed or sample.strayed
    )
    for held_out, draws in _draws(count):
        pool = [seed for seed in seeds if is_held_out(seed, ONE_HELD_OUT_IN) is held_out]
        for _ in range(min(draws, len(pool) // 2)):
            drawn = rng.sample(pool, min(len(pool), CONTRACT_EPISODES))
            halves = instances.split(drawn[::2], drawn[1::2])
            if len(plausible := halves.plausible()) > 1:
                offer = rng.sample(plausible, min(SHORTLIST, len(plausible)))
                merits = [halves.held_out.merit(effects) for effects in offer]
                question = bank_prompts.contract(context, halves, offer)
                yield ScoredQuestion(question, merits, held_out)


def curation(
    context: BankContext, screened: Sequence[Screened], rng: Random, count: int = 8
) -> Iterator[ScoredQuestion]:
    """Changes, rewarded by the gain that was measured. To defer or veto earns nothing."""
    scale = max(abs(entry.gain) for entry in screened) or 1.0
    for offer, held_out in _offers(screened, rng, count):
        question = bank_prompts.curation(context, [entry.candidate for entry in offer])
        gains = [entry.gain / scale for entry in offer]
        yield ScoredQuestion(
            question, gains + [0.0] * (len(question.options) - len(offer)), held_out
        )


def _label_reward(segment: Decoded, label: str) -> float:
    """A label's score covers its fit to the plan and to the contract."""
    margin = segment.scores[label] - max(s for other, s in segment.scores.items() if other != label)
    reused = label != NEW and segment.scores[label] >= segment.scores.get(NEW, -math.inf)
    return math.tanh(margin / CLOSE_CALL) + REUSE * reused


def _draws(count: int) -> list[tuple[bool, int]]:
    """How many questions are held out, and how many are not."""
    return [(True, max(count // 4, 1)), (False, max(count // 2, 1))]


def _offers(
    screened: Sequence[Screened], rng: Random, count: int
) -> Iterator[tuple[list[Screened], bool]]:
    """A few shortlists, and whether each is held out. A change keeps its side in every round."""
    for held_out, draws in _draws(count):
        pool = [s for s in screened if is_held_out(str(s.candidate), ONE_HELD_OUT_IN) is held_out]
        for _ in range(draws if len(pool) > SHORTLIST else int(len(pool) > 1)):
            yield rng.sample(pool, min(SHORTLIST, len(pool))), held_out

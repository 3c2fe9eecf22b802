"""The writer: a capable model reads the agent's losses, writes changes, and revises them.

What is free to find out goes back to it at once. Nothing that it writes is dropped in silence: a
skill becomes a candidate, or is returned with the reason.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import ClassVar

from ..llm.model import ModelError
from ..skillbank.edits import Candidate
from ..skillbank.search.archive import Written
from ..skillbank.search.interfaces import Evidence, Follower, Phase, Proposal, Proposer, flat
from ..skillbank.search.policy import FEWEST_SEEDS
from ..skillbank.skill import Skill
from ..traces.errors import BudgetSpentError
from ..traces.records import Call, Episode
from ..traces.seeds import derive
from ..traces.statistics import estimate, paired
from . import wording, writer_prompts
from .drafts import read_changes
from .sampler import Sampler

MOST_CALLS = 3
REPLY_SHARE = 0.25
"""Of the prompt, which is kept for showing the writer its own reply and the checks."""


@dataclass(frozen=True, slots=True)
class Writer(Proposer):
    """Writes for the task of this `name` and these `rules`.

    Unless a model plays, only conditions count. `by` names the facts that tell kinds of case apart.
    """

    sampler: Sampler
    name: str
    rules: str
    warn: Callable[[str], None]
    model_plays: bool = True
    follower: Follower | None = None
    by: Sequence[str] = ()
    phase: ClassVar[Phase] = "written"

    async def propose(self, evidence: Evidence) -> Proposal:
        """One call to write, and one to revise. A third is made only if the revision has errors."""
        episodes = flat(evidence.played) or evidence.episodes
        prompts = writer_prompts
        player = prompts.PLAYED_BY_A_MODEL if self.model_plays else prompts.PLAYED_BY_THE_FOLLOWER
        system = prompts.system(self.name, self.rules, player)
        room = wording.room(self.sampler.max_prompt_tokens, system)
        kept = int(room * REPLY_SHARE)
        findings = prompts.findings(evidence.bank, evidence.archive, episodes, self.by, room - kept)
        prompt, calls = prompts.first(system, findings), list[Call]()
        candidates, returned = list[Candidate](), list[Written]()
        while episodes and len(calls) < MOST_CALLS:
            seed = derive(evidence.seed, evidence.round, "writer", len(calls))
            try:
                text, call = await self.sampler.compose("contract", prompt, seed)
            except (ModelError, BudgetSpentError) as error:
                self.warn(f"A call to the writer failed, so the round goes on without it. {error}")
                break
            read, errors = self._read(text, evidence)
            is_empty, keeps = text.rstrip("`\n ").endswith("[]"), bool(calls) and "KEEP" in text
            calls.append(replace(call, readable=bool(read) or is_empty or keeps))
            if read or errors or is_empty:
                returned += _withdrawn(candidates, read)
                candidates, returned = read, returned + errors
            if is_empty or (len(calls) > 1 and not errors):
                break
            checks = [f"- {error.name} cannot be used: {error.detail}" for error in errors]
            checks += await self._checks(read, evidence, episodes)
            checks = checks or ["- The reply held no JSON object with a name and a plan."]
            prompt = prompts.second(system, findings, wording.clipped(text, kept * 2 // 3), checks)
        names = {name for candidate in candidates for name in candidate.names}
        last_word = {back.name: back for back in returned if back.name not in names}
        return Proposal(candidates, list(last_word.values()), calls)

    def _read(self, text: str, evidence: Evidence) -> tuple[list[Candidate], list[Written]]:
        episodes = [*evidence.episodes, *flat(evidence.played)]
        views = [step.view for episode in episodes for step in episode.steps]
        read, errors = read_changes(text, evidence.bank, views)
        for candidate in [] if self.model_plays else list(read):
            if not candidate.shrinks and not candidate.has_conditions:
                reason = "The program that plays reads no words. Give its steps `move` conditions."
                errors += [Written(name, "returned", reason) for name in candidate.names]
                read.remove(candidate)
        return read, errors

    async def _checks(
        self, candidates: Sequence[Candidate], evidence: Evidence, episodes: Sequence[Episode]
    ) -> list[str]:
        """How often each trigger fires in the agent's episodes, and what the follower scores."""
        checks = [
            f"- {edit.skill.name} ({edit.kind}): {_firing(edit.skill, episodes)}"
            for candidate in candidates
            for edit in candidate.edits
        ]
        if self.follower and (playable := [each for each in candidates if each.has_conditions]):
            banks = [evidence.bank, *(candidate.bank for candidate in playable)]
            old, *new = await self.follower.scores(banks, evidence.seeds("screen")[:FEWEST_SEEDS])
            score = fmean(old.scores.values() or [0])
            for candidate, scores in zip(playable, new, strict=True):
                gaps = paired(old.scores, scores.scores)
                gain = estimate(gaps or [0])
                spread = f" ± {gain.high - gain.mean:.3g}" if gain.high else ""
                checks.append(
                    f"- {', '.join(candidate.names)}: following the conditions alone gains "
                    f"{gain.mean:+.3g}{spread} on a score of {score:.3g}, "
                    f"in {len(gaps)} games that finished."
                )
        return checks


def _withdrawn(earlier: Sequence[Candidate], later: Sequence[Candidate]) -> list[Written]:
    kept = {name for candidate in later for name in candidate.names}
    left_out = (name for candidate in earlier for name in candidate.names if name not in kept)
    return [Written(name, "returned", "Your revision left it out.") for name in left_out]


def _firing(skill: Skill, episodes: Sequence[Episode]) -> str:
    fires = [[skill.applies(step.view.known) for step in e.steps] for e in episodes]
    scores = [e.score or 0 for e, fired in zip(episodes, fires, strict=True) if any(fired)]
    mean = f", whose mean score was {fmean(scores):.3g}" if scores else ""
    moves = f"{sum(map(sum, fires))} of {sum(map(len, fires))} moves"
    return f"it applies at {moves}, in {len(scores)} of {len(episodes)} episodes{mean}."

"""The writer: a capable model reads the agent's losses, writes changes, and revises them.

What is free to find out goes back to it at once. Nothing that it writes is dropped in silence: a
skill becomes a candidate, or is returned with the reason.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from ..llm.ledger import Ledger
from ..llm.model import ModelError
from ..skillbank.edits import Candidate
from ..skillbank.search.archive import Written
from ..skillbank.search.interfaces import Drafts, Evidence, Phase, Proposal, Proposer, Result, flat
from ..skillbank.sensing import with_facts_of
from ..traces.errors import BudgetSpentError
from ..traces.records import Answer, Call, Group, Prompt
from ..traces.seeds import derive
from . import wording, writer_prompts
from .draft_checks import Checks
from .draft_sensors import Bench, split_off_sensors
from .drafts import read_changes
from .sampler import Sampler

MOST_CALLS, HELD_OUT_EVERY = 3, 5
REPLY_SHARE = 0.35
"""Of the prompt, which is kept for showing the writer its own reply and the checks."""


@dataclass(frozen=True, slots=True)
class Writer(Proposer):
    """Writes for the task of this `name` and these `rules`. Words count if `model_plays`.

    A writer that is being trained also samples so many `groups` of `group_size` drafts.
    """

    sampler: Sampler
    name: str
    rules: str
    rounds: int
    ledger: Ledger
    warn: Callable[[str], None]
    model_plays: bool = True
    checks: Checks = field(default_factory=Checks)
    groups: int = 0
    group_size: int = 4
    phase: ClassVar[Phase] = "written"

    async def propose(self, evidence: Evidence) -> Proposal:
        """One call to write, and one to revise. A third is made if either of those had errors."""
        played = evidence.played
        if self.checks.converses:  # Some were logged, or played with no skills, and lack its facts.
            played = with_facts_of(evidence.bank, played, sensing=True)
        if not (episodes := flat(played) or evidence.episodes):
            return Proposal()
        prompts, checks = writer_prompts, self.checks
        kinds = checks.sensors, checks.converses, checks.text_world
        system = prompts.system(self.name, self.rules, self.model_plays, *kinds)
        room = wording.room(self.sampler.max_prompt_tokens, system)
        kept, baseline = int(room * REPLY_SHARE), await checks.baseline(evidence)
        scores = {} if self.model_plays else checks.kinds(baseline)
        episodes = [*episodes, *checks.losses(evidence.bank, scores.get("all", ()))]
        findings = prompts.findings(
            evidence, episodes, scores, checks.by, checks.sensors, room - kept
        )
        findings += f"\n\n{prompts.which_round(evidence.round, self.rounds)}"
        others = [episode for episode in evidence.episodes if episode not in episodes]
        homes = {
            e.seed: name
            for own in (evidence.every, evidence.played)
            for name in own
            for e in own[name]
        }
        bench = Bench(evidence.bank, [*episodes, *others], self.ledger.journal, batches=homes)
        prompt, calls, had_errors = prompts.first(system, findings), list[Call](), False
        candidates, returned, last_errors = list[Candidate](), list[Written](), list[Written]()
        changes = ""
        while True:
            seed = derive(evidence.seed, evidence.round, "writer", len(calls))
            try:
                text, call = await self.sampler.compose("contract", prompt, seed)
            except (ModelError, BudgetSpentError) as error:
                self.warn(f"A call to the writer failed, so the round goes on without it. {error}")
                break
            codes, rest = split_off_sensors(text)
            mends = bool(codes) and "KEEP" in rest  # The same changes, with a mended sensor.
            read, errors = self._read(f"{text}\n{changes}" if mends else text, bench)
            changes = changes if mends else rest
            is_empty = not read and text.rstrip("`\n ").endswith("[]")
            keeps = bool(calls) and not read and "KEEP" in text
            calls.append(replace(call, readable=bool(read) or is_empty or keeps))
            if read or errors or is_empty:
                returned += _withdrawn(candidates, read)
                candidates, returned, last_errors = read, returned + errors, errors
            had_errors = had_errors or bool(errors)
            if is_empty or keeps or len(calls) == (MOST_CALLS if had_errors else 2):
                break
            found = [f"- {error.name} cannot be used: {error.detail}" for error in errors]
            found += await checks.of(read, bench, evidence, baseline)
            found = found or ["- The reply held no JSON object with a name and a plan."]
            reply, report = wording.clipped(text, kept * 3 // 5), "\n".join(found)
            prompt = prompts.second(
                system, findings, reply, wording.clipped(report, kept - len(reply))
            )
        names = {name for candidate in candidates for name in candidate.names}
        names |= {
            s.name for candidate in candidates for edit in candidate.edits for s in edit.sensors
        }
        stale = (back for back in returned if back.name not in names)
        last_word = {back.name: back for back in [*stale, *last_errors]}
        drafts = list[Drafts]()
        # A round's groups share one prompt, so it is whole rounds that are held out.
        held_out = evidence.round % HELD_OUT_EVERY == 0
        for number in range(self.groups):
            seed = derive(evidence.seed, evidence.round, "drafts", number)
            first = prompts.first(system, findings)
            made, for_trial = await self._drafts(first, seed, bench, baseline, held_out)
            drafts.append(made)
            for each in for_trial:  # One trial cannot hold two changes to the same skill.
                if all({*each.names}.isdisjoint(other.names) for other in candidates):
                    candidates.append(each)
        return Proposal(candidates, list(last_word.values()), calls, drafts=drafts)

    async def _drafts(
        self,
        prompt: Prompt,
        seed: int,
        bench: Bench,
        baseline: Sequence[Result],
        held_out: bool,
    ) -> tuple[Drafts, list[Candidate]]:
        """Sample a group of replies. Also returns their changes that only a trial can measure."""
        answers, awaited, for_trial = list[Answer](), list[list[str] | None](), list[Candidate]()
        for reply in await self.sampler.drafts(prompt, self.group_size, seed):
            read, _ = self._read(reply.text, replace(bench, drafted={}))
            free = [each for each in read if each.has_conditions and baseline]
            gain = max([await self.checks.gain(each, baseline) for each in free], default=0.0)
            paid = [each for each in read if each not in free]
            for_trial += paid
            if reply.tokens:
                answers.append(Answer(reply.text, reply.tokens, gain))
                awaited.append([each.id for each in paid] if read else None)
        group = Group("contract", prompt, (*answers,), self.sampler.version, held_out, False)
        return Drafts(group, awaited), for_trial

    def _read(self, text: str, bench: Bench) -> tuple[list[Candidate], list[Written]]:
        read, errors = read_changes(text, bench, sensors=self.checks.sensors)
        for candidate in [] if self.model_plays else list(read):
            if not candidate.shrinks and not candidate.has_conditions:
                reason = "The program that plays reads no words. Give its steps `move` or `prefer`."
                errors += [Written(name, "returned", reason) for name in candidate.names]
                read.remove(candidate)
        return read, errors


def _withdrawn(earlier: Sequence[Candidate], later: Sequence[Candidate]) -> list[Written]:
    kept = {name for candidate in later for name in candidate.names}
    left_out = (name for candidate in earlier for name in candidate.names if name not in kept)
    return [Written(name, "returned", "Your revision left it out.") for name in left_out]

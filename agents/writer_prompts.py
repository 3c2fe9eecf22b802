"""The writer's prompt: the skill language, what was measured, and the agent's own episodes."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from ..skillbank.evidence.vocabulary import columns
from ..skillbank.search.archive import Archive
from ..skillbank.skill import MAX_PROSE, Bank, Skill
from ..traces.records import Episode, Fact, Prompt, spelled
from . import wording
from .case_studies import case_studies, ending_of

MOST_CHANGES = 6
REPORTED_ROUNDS = 4

_ROLE = """\
An agent attempts a task, again and again. You raise its score by keeping its bank of skills. Read \
its losses beside its wins, work out what causes the losses, and write changes to the bank. Each \
change is measured on new cases, and stays only if it helps."""

_LANGUAGE = f"""\
# Skills
A skill is a JSON object. This one is for another task, the running of a greenhouse:

{{"name": "water-dry-beds", "summary": "Water the driest bed before it wilts.",
 "requires": ["dry_beds > 0", "text contains \\"hot|sunny\\""], "abort": ["tank < 2"],
 "plan": [{{"say": "Water the driest bed.", "move": ["kind == water", "moisture is lowest"], \
"repeat": 4}}],
 "ensures": ["dry_beds falls"]}}

- name: a few words. Reuse a name to rewrite that skill.
- summary and say: what the agent reads, up to {MAX_PROSE} characters each. It does not see the \
conditions in requires, and remembers nothing of other episodes.
- requires: the trigger. The skill applies only while all of these hold; with none, always. \
abort: it does not apply while any of these holds.
- plan: 1 to 7 steps, taken in order, each for `repeat` moves. Most skills need one step. A step \
has words (say), conditions that narrow the legal moves in order (move), or both. A condition \
that no move meets is skipped.
- ensures (optional): what should be true when the plan ends. A program checks it.

# Conditions
One test each, on the facts listed below and no others.
- requires, abort: FACT OP VALUE, where OP is one of == != < <= > >=. Or, on the state's text: \
text contains "one phrase|another", which holds if any of them occurs, in any case, even inside a \
word; or: text does not contain "...".
- move: FACT OP VALUE on a move's facts; FACT is lowest; FACT is highest; FACT == $STATE_FACT.
- ensures: FACT OP VALUE; or FACT rises, falls, does not rise, does not fall, changes, does not \
change.
- A state fact X is also remembered: first.X is its first value in the episode, and earlier.X its \
value before it last changed.

# Changes
A change is one skill, or a set of edits that only work together and are measured as one:

{{"skills": [SKILL, ...], "retire": ["old-name", ...], "order": ["higher-name", "lower-name"]}}

Each key is optional. To merge skills, write one and retire the others in the same change. Skills \
are in priority order; a new one goes on top if it has a trigger, and otherwise below those that \
do. Separate changes are measured side by side at no extra cost, and each gets its own verdict."""

PLAYED_BY_A_MODEL = """\
A language model plays. It is shown the words of every skill that applies, and may be far weaker \
than you. So say exactly what to do, briefly, and give each skill a trigger that keeps it out of \
the cases where it does not belong."""
PLAYED_BY_THE_FOLLOWER = """\
A program plays, and reads no words. It takes the first skill that applies, narrows the legal \
moves by its `move` conditions, and picks among the rest at random."""

_FIRST_TASK = f"""\
First name the causes of the losses, in a few sentences. Then write up to {MOST_CHANGES} changes, \
the most valuable first. Leave out those that are still on trial, unless you mean to rewrite them. \
Reply with a JSON list of changes at the end, or with [] if nothing should change."""
_SECOND_TASK = """\
A program has checked your changes, as above. If they should go to trial as they are, reply KEEP. \
Otherwise correct them: Reply with a JSON list of all the changes that you now want."""


def system(name: str, rules: str, player: str) -> str:
    """All that stays the same through a run."""
    task = f"# The task: {name}\n{rules}".strip()
    return "\n\n".join([_ROLE, _LANGUAGE, task, f"# Who plays\n{player}"])


def findings(
    bank: Bank, archive: Archive, episodes: Sequence[Episode], by: Sequence[str], characters: int
) -> str:
    """What the writer has to go on, in about so many characters. `by` names kinds of case."""
    views = [step.view for episode in episodes for step in episode.steps]
    sections = {
        "State facts": _glossary(columns(view.facts for view in views)),
        "Move facts": _glossary(columns(move.facts for view in views for move in view.moves)),
        "The bank, highest priority first": "\n".join(map(_card, bank.skills)) or "empty",
        "What was measured (gain in score, with its interval)": "\n".join(_measured(archive)),
        "Scores in this round": "\n".join(_scores(episodes, by)),
    }
    summary = wording.within(characters // 2, sections)
    return f"{summary}\n\n{case_studies(episodes, characters - len(summary))}"


def first(system: str, findings: str) -> Prompt:
    return Prompt(system, f"{findings}\n\n{_FIRST_TASK}")


def second(system: str, findings: str, reply: str, checks: Sequence[str]) -> Prompt:
    """The writer's own reply, and what was free to find out about it."""
    draft = wording.titled({"Your reply": reply, "Checks": "\n".join(checks)})
    return Prompt(system, f"{findings}\n\n{draft}\n\n{_SECOND_TASK}")


def _as_written(skill: Skill) -> str:
    fields = {"name", "summary", "requires", "plan", "ensures", "abort"}
    written = skill.model_dump(mode="json", include=fields, exclude_defaults=True)
    return json.dumps(written, ensure_ascii=False)


def _card(skill: Skill) -> str:
    gain, rate = skill.evidence.gain, skill.evidence.pass_rate
    record = f"{skill.standing}, with a gain of {gain.mean:+.3g}" if gain else "not measured yet"
    contract = "" if rate is None else f"; what it ensures held {rate:.0%} of the time"
    return f"{_as_written(skill)}\n  {record}{contract}"


def _measured(archive: Archive) -> Iterator[str]:
    """The latest ruling on each recent change, those that still wait, and those sent back."""
    reports = archive.reports[-REPORTED_ROUNDS - 1 :]
    trials = {trial.candidate.id: trial for report in reports for trial in report.trials}
    waiting = {candidate.id: candidate for candidate in archive.now.waiting}
    for id, candidate in waiting.items():
        so_far = f"on trial, so far {trials[id]}" if id in trials else "waiting for its trial"
        yield f"- {', '.join(candidate.names)} ({candidate}): {so_far}"
    for id, trial in reversed(trials.items()):
        if id not in waiting:
            end = "; there was too little evidence to keep it" * (trial.verdict == "undecided")
            yield f"- {', '.join(trial.candidate.names)} ({trial.candidate}): {trial}{end}"
    for report in archive.reports[-2:]:
        yield from (f"- {back.name} was not tried: {back.detail}" for back in report.returned)


def _scores(episodes: Sequence[Episode], by: Sequence[str]) -> Iterator[str]:
    """Overall, by seat, by kind of case, and by any ending that recurs."""
    groups: dict[str, list[float]] = {}
    endings = Counter(map(ending_of, episodes))
    for episode in episodes:
        opening, ending = episode.facts_at(0), ending_of(episode)
        names = ["all", f"as {episode.seat}"][: 1 + (len({e.seat for e in episodes}) > 1)]
        names += [f"{fact} {spelled(opening[fact])}" for fact in by if fact in opening]
        names += [f"ending in {ending!r}"] * (bool(ending) and endings[ending] > 1)
        for name in names:
            groups.setdefault(name, []).append(episode.score or 0)
    for name, scores in groups.items():
        span = f"from {min(scores):g} to {max(scores):g}"
        yield f"- {name}: mean {fmean(scores):.3g}, {span}, in {len(scores)} episodes"


def _glossary(facts: Mapping[str, Sequence[Fact]]) -> str:
    return "; ".join(f"{fact}: {_span(values)}" for fact, values in facts.items()) or "none"


def _span(values: Sequence[Fact]) -> str:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 6 and not any(isinstance(value, str) for value in distinct):
        return f"{spelled(min(distinct))} to {spelled(max(distinct))}"
    shown = ", ".join(spelled(value)[:40] for value in distinct[:6])
    return shown + (", ..." if len(distinct) > 6 else "")

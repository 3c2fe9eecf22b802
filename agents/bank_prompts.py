"""The skill-bank agent's prompts: label a stretch, pick a contract, write skills, judge changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..envs.table import Traits
from ..skillbank.edits import Edit
from ..skillbank.evidence.contracts import Contract
from ..skillbank.evidence.segments import Label, Stretch
from ..skillbank.skill import Bank, Skill
from ..traces.records import Episode, Fact, Prompt, Role, Step, in_words, spelled
from . import wording
from .wording import Question, Style

DEFER = "defer: decide in a later round"
VETO = "veto: none of these deserves a trial, now or later"
MOST_WRITTEN, SHORTLIST = 3, 4
EXCERPT, PASSED_OVER = 8, 3

_HOW_TO_WRITE = f"""\
Write up to {MOST_WRITTEN} skills that would raise the score. Reuse a name to rewrite that skill. \
Each will be tested by play before it is kept. Reply with a JSON list of objects like this one:

{{"name": "short-name", "summary": "One sentence.", "requires": ["STATE_FACT < 3"],
 "plan": [{{"say": "What to do, in words.", "move": ["MOVE_FACT is lowest"], "repeat": 4}}],
 "ensures": ["STATE_FACT falls"], "abort": []}}

Only name, summary and plan are needed, and a plan step may be words alone. A plan has up to 7 \
steps, taken in order, each for `repeat` moves. Conditions may use only the facts listed above.
- requires, abort: FACT OP VALUE, where OP is one of == != < <= > >=.
- move: the same on move facts; or FACT is lowest; FACT is highest; FACT == $STATE_FACT. They \
narrow the legal moves in order.
- ensures: FACT OP VALUE; or FACT rises, falls, does not rise, does not fall, changes, \
does not change.
A state fact X is also remembered: first.X is its first value, and earlier.X its value before its \
last change."""


@dataclass(frozen=True, slots=True)
class BankContext:
    """What every question to the skill-bank agent starts from."""

    style: Style
    game: Traits
    bank: Bank
    budget: int


def segment(brief: BankContext, stretch: Stretch, labels: Sequence[Label]) -> Question:
    options = [wording.skill_line(brief.bank[name]) if name else "something new" for name in labels]
    task = "Choose the skill that this stretch of play shows"
    return _question("segment", brief, task, options, {"Stretch": _play(stretch.steps)})


def contract(brief: BankContext, skill: Skill, contracts: Sequence[Contract]) -> Question:
    task = "Each of these usually held after the skill. Choose the one that best states its purpose"
    options = [wording.listed(effects) for effects in contracts]
    bare = skill.model_copy(update={"ensures": ()})  # Or the prompt would give an answer away.
    skills = tuple(bare if other.name == skill.name else other for other in brief.bank.skills)
    brief = replace(brief, bank=Bank(skills=skills))
    return _question("contract", brief, task, options, {"Skill": wording.skill_card(bare)})


def curation(brief: BankContext, edits: Sequence[Edit]) -> Question:
    """In the full style, `DEFER` and `VETO` follow the edits."""
    if brief.style == "brief":
        options = [
            f"evidence {max(edit.support, 0):04.1f}, {edit}".replace("_", " ") for edit in edits
        ]
    else:
        options = [*(f"{edit} ({_grounds(edit)})" for edit in edits), DEFER, VETO]
    task = "Choose the change that will raise the score most"
    if all(edit.shrinks for edit in edits):
        task = "Choose the change that best tidies the bank without lowering the score"
    return _question("curator", brief, task, options, {})


def writing(
    brief: BankContext,
    episodes: Sequence[Episode],
    glossary: Mapping[str, Mapping[str, Sequence[Fact]]],
    failed: Sequence[str],
    complaint: str = "",
) -> Prompt:
    """Shows the best and the worst of the episodes, and the facts that conditions may use."""
    ranked = sorted(episodes, key=lambda episode: episode.score or 0)
    sections = {
        title: "; ".join(f"{fact}: {_span(values)}" for fact, values in facts.items()) or "none"
        for title, facts in glossary.items()
    }
    sections["Changes that did not help"] = "\n".join(f"- {change}" for change in failed)
    for title, episode in {"The best episode": ranked[-1], "The worst episode": ranked[0]}.items():
        sections[f"{title}, which scored {episode.score:g}"] = _excerpts(episode)
    task = f"{_HOW_TO_WRITE}\n\nYour last reply could not be used: {complaint}"
    return _prompt(brief, task if complaint else _HOW_TO_WRITE, sections)


def _question(
    role: Role, brief: BankContext, task: str, options: Sequence[str], sections: Mapping[str, str]
) -> Question:
    if brief.style == "brief":
        context = wording.within(wording.room(80), sections)
        prompt = Prompt(f"Coach {brief.game.name}.", f"{context}\n{task}.".lstrip())
        return Question(role, prompt, tuple(options), spelled=True)
    prompt = _prompt(brief, wording.numbered(task, options), sections)
    return Question(role, prompt, tuple(options), spelled=False)


def _prompt(brief: BankContext, task: str, sections: Mapping[str, str]) -> Prompt:
    game = brief.game
    system = f"You keep a bank of skills for an agent that plays {game.name}.\n\n{game.rules}"
    skills = "\n\n".join(map(wording.skill_card, brief.bank.skills)) or "none yet"
    sections = {**sections, "The bank, highest priority first": skills}
    body = wording.within(wording.room(brief.budget, system, task), sections)
    return Prompt(system.strip(), f"{body}\n\n{task}")


def _grounds(edit: Edit) -> str:
    skill = edit.skill
    sources = (
        [skill.name] if edit.kind == "retire" else [p.partition("@")[0] for p in skill.parents]
    )
    if edit.written:
        grounds = f"written by a model: {skill.summary}"
    elif edit.dormant:
        grounds = "it applied in none of the episodes"
    elif edit.shrinks:
        grounds = "a smaller bank, kept only if play shows that the score holds"
    else:
        grounds = f"standard errors beyond luck in past episodes: {edit.support:.1f}"
    return f"changes {' and '.join(sources)}; {grounds}" if sources else grounds


def _excerpts(episode: Episode) -> str:
    """The opening, the run-up to the largest reward, and the end, each with its first state."""
    steps = episode.steps
    peak = max(range(len(steps)), key=lambda index: steps[index].reward, default=0)
    parts, shown = [], 0
    for stop in sorted({EXCERPT // 2, peak + 1, len(steps)}):
        start = max(shown, stop - EXCERPT)
        if run := steps[start:stop]:
            state = wording.clipped(run[0].view.text, 1200)
            parts.append(f"From move {start + 1}:\n{state}\n{_play(run)}")
            shown = stop
    return "\n".join(parts)


def _play(steps: Sequence[Step]) -> str:
    lines = []
    for step in steps:
        view = step.view
        state = in_words(view.facts) or wording.clipped(view.text, 300).replace("\n", " / ")
        chosen = str(view.moves[step.choice.move])
        lines.append(f"- {state} -> {chosen}, one of {len(view.moves)}; reward {step.reward:g}")
        others = [move for index, move in enumerate(view.moves) if index != step.choice.move]
        if others:
            listing = "; ".join(map(str, others[:PASSED_OVER]))
            lines.append(f"  passed over: {wording.clipped(listing, 240)}")
    return "\n".join(lines)


def _span(values: Sequence[Fact]) -> str:
    distinct = list(dict.fromkeys(values))
    if len(distinct) > 6 and not any(isinstance(value, str) for value in distinct):
        return f"{spelled(min(distinct))} to {spelled(max(distinct))}"
    return ", ".join(map(spelled, distinct[:6])) + (", ..." if len(distinct) > 6 else "")

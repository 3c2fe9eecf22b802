"""The curator's questions: label a segment, pick a contract, choose a change to try."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..skillbank.edits import Candidate
from ..skillbank.evidence.contracts import Contract, Instances
from ..skillbank.evidence.segments import Decoded
from ..skillbank.skill import Bank, Skill
from ..traces.records import Prompt, Role, Step, in_words
from . import wording
from .wording import Question, Style

DEFER = "defer: decide in a later round"
VETO = "veto: none of these deserves a trial, now or later"
SHORTLIST, PASSED_OVER = 4, 3


@dataclass(frozen=True, slots=True)
class BankContext:
    """What every question to the skill-bank agent starts from."""

    style: Style
    name: str
    rules: str
    bank: Bank
    budget: int


def labelling(context: BankContext, segment: Decoded, labels: Sequence[str]) -> Question:
    options = [
        wording.skill_line(context.bank[name]) if name else "something new" for name in labels
    ]
    task = "Choose the skill that this stretch of play shows"
    skills = [context.bank[name] for name in labels if name]
    play = _gist(segment.steps, skills) if context.style == "brief" else _play(segment.steps)
    return _question("segment", context, task, options, {"Stretch": play})


def contract(context: BankContext, instances: Instances, contracts: Sequence[Contract]) -> Question:
    """A brief option starts with its merit in the episodes that it was found in."""
    task = "Each of these usually held after the skill. Choose the one that best states its purpose"
    skill, options = instances.skill, [wording.listed(effects) for effects in contracts]
    if context.style == "brief":
        merits = (max(instances.learning.merit(effects), 0) for effects in contracts)
        options = [f"evidence {m:.2f}, {text}" for m, text in zip(merits, options, strict=True)]
    bare = skill.model_copy(update={"ensures": ()})  # Or the prompt would give an answer away.
    skills = tuple(bare if other.name == skill.name else other for other in context.bank.skills)
    context = replace(context, bank=context.bank.with_skills(skills))
    return _question("contract", context, task, options, {"Skill": wording.skill_card(bare)})


def curation(context: BankContext, candidates: Sequence[Candidate]) -> Question:
    """In the full style, `DEFER` and `VETO` follow the candidates."""
    if context.style == "brief":
        options = [
            f"evidence {max(candidate.support, 0):04.1f}, {candidate}".replace("_", " ")
            for candidate in candidates
        ]
    else:
        options = [
            *(f"{candidate} ({_grounds(candidate)})" for candidate in candidates),
            DEFER,
            VETO,
        ]
    task = "Choose the change that will raise the score most"
    if all(candidate.shrinks for candidate in candidates):
        task = "Choose the change that best tidies the bank without lowering the score"
    return _question("curator", context, task, options, {})


def _question(
    role: Role, context: BankContext, task: str, options: Sequence[str], sections: Mapping[str, str]
) -> Question:
    if context.style == "brief":
        shown = wording.within(wording.room(80), sections)
        prompt = Prompt(f"Coach {context.name}.", f"{shown}\n{task}.".lstrip())
        return Question(role, prompt, tuple(options), spelled=True)
    prompt = _prompt(context, wording.numbered(task, options), sections)
    return Question(role, prompt, tuple(options), spelled=False)


def _prompt(context: BankContext, task: str, sections: Mapping[str, str]) -> Prompt:
    system = f"You keep a bank of skills for an agent that plays {context.name}.\n\n{context.rules}"
    skills = "\n\n".join(map(wording.skill_card, context.bank.skills)) or "none yet"
    sections = {**sections, "The bank, highest priority first": skills}
    body = wording.within(wording.room(context.budget, system, task), sections)
    return Prompt(system.strip(), f"{body}\n\n{task}")


def _grounds(candidate: Candidate) -> str:
    sources = [label.partition("@")[0] for edit in candidate.edits for label in edit.replaces]
    if candidate.dormant:
        grounds = "it applied in none of the episodes"
    elif candidate.shrinks:
        grounds = "a smaller bank, kept only if play shows that the score holds"
    else:
        grounds = f"standard errors beyond luck in past episodes: {candidate.support:.1f}"
    return f"changes {' and '.join(sources)}; {grounds}" if sources else grounds


def _gist(steps: Sequence[Step], skills: Sequence[Skill]) -> str:
    """Of each move, only the facts that these skills' plans speak of. A brief prompt is short."""
    named = wording.facts_named([step for skill in skills for step in skill.plan])
    moves = (step.move for step in steps)
    lines = (in_words({k: v for k, v in m.facts.items() if k in named}) or m.text for m in moves)
    return "\n".join(lines).replace("_", " ")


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

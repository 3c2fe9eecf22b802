"""The decision agent, as LangGraph nodes.

The state is small and plain JSON. The game, the model and the trace live in the `Seat`, which is
the graph's runtime context.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TypedDict

from langgraph.runtime import Runtime

from ..skillbank import pursuit as pursuits
from ..skillbank.guard import fitting
from ..skillbank.pursuit import Pursuit
from ..skillbank.skill import Bank
from ..skillbank.store import SkillStore
from ..traces.records import Call, Choice, Decider, Segment
from ..traces.seeds import derive
from . import prompts
from .match import Match
from .notes import noted
from .prompts import Situation
from .voice import Voices
from .wording import Question

INTENTION_LASTS = 5


class DecisionState(TypedDict, total=False):
    over: bool
    pursuit: Pursuit | None
    offered: list[str]
    notes: list[str]
    intention: str | None
    intention_step: int
    rethink: bool


@dataclass(frozen=True, slots=True)
class Agent:
    """Models guided by a bank. With `guard`, it may only choose moves that fit the active plan.

    Each `take` of one seed samples differently.
    """

    voices: Voices
    bank: Bank = field(default_factory=Bank)
    store: SkillStore | None = None
    guard: bool = False
    take: int = 0


@dataclass(slots=True)
class Seat:
    """An agent's place in one match."""

    name: str
    agent: Agent
    match: Match
    segments: list[Segment] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)

    @property
    def step(self) -> int:
        return self.match.moves_made(self.name)

    def seed(self, purpose: str) -> int:
        return derive(purpose, self.match.table.seed, self.name, self.step) + self.agent.take

    def situation(self, state: DecisionState) -> Situation:
        bank, pursuit = self.agent.bank, state.get("pursuit")
        return Situation(
            self.match.table.traits,
            self.match.view,
            self.agent.voices["action"].prompt_tokens,
            self.match.steps(self.name, last=prompts.RECENT_STEPS),
            state.get("notes", ()),
            bank[pursuit["skill"]] if pursuit else None,
            pursuits.current_step(bank, pursuit, self.step) if pursuit else None,
            state.get("intention"),
        )

    async def ask(self, question: Question) -> int | None:
        voice = self.agent.voices[question.role]
        option, calls = await voice.choose(question, self.seed(question.role))
        self.calls += calls
        return option


async def observe(state: DecisionState, runtime: Runtime[Seat]) -> DecisionState:
    """Wait for the seat's turn or the end of the game, and note what has gone out of view."""
    seat, notes = runtime.context, state.get("notes", [])
    match = seat.match
    await match.wait_for(seat.name)
    if any(prompts.needs_notes(match.table.traits, v.style) for v in seat.agent.voices.values()):
        for last in match.steps(seat.name, last=1):
            notes = noted(notes, seat.step - 1, last.view.text, match.view.text)
    return {"over": match.table.over, "offered": [], "notes": notes}


async def check_contract(state: DecisionState, runtime: Runtime[Seat]) -> DecisionState:
    """End the active skill if its time has come, and log whether its effects held."""
    seat, pursuit = runtime.context, state.get("pursuit")
    view = seat.match.view_of(seat.name)
    if pursuit and (segment := pursuits.review(seat.agent.bank, pursuit, seat.step, view)):
        seat.segments.append(segment)
        return {"pursuit": None}
    return {}


async def recall(state: DecisionState, runtime: Runtime[Seat]) -> DecisionState:
    """Retrieve the best of the skills whose preconditions hold."""
    seat = runtime.context
    agent, view = seat.agent, seat.match.view
    if agent.store is None:
        return {"offered": []}
    query = prompts.retrieval_query(seat.match.table.traits, view.facts, state.get("intention"))
    uses = Counter(segment.skill for segment in seat.segments)
    skills = await agent.store.retrieve(agent.bank, query, view.known, uses, prompts.OFFERED)
    return {"offered": [skill.name for skill in skills]}


async def select_skill(state: DecisionState, runtime: Runtime[Seat]) -> DecisionState:
    """Take up one of the offered skills.

    Under the guard, priority decides, because that is the order that the gate measured.
    """
    seat, offered = runtime.context, state["offered"]
    agent = seat.agent
    if not offered:
        return {}
    option = None
    if len(offered) > 1 and not agent.guard:
        style, skills = agent.voices["selection"].style, [agent.bank[name] for name in offered]
        option = await seat.ask(prompts.selection(style, seat.situation(state), skills))
    return {"pursuit": pursuits.begin(agent.bank, offered[option or 0], seat.step, seat.match.view)}


async def set_intention(state: DecisionState, runtime: Runtime[Seat]) -> DecisionState:
    """Have the model name its aim, when a new skill begins or the last aim has gone stale.

    With the guard off, an aim of another kind ends the skill, and one is chosen again.
    """
    seat, pursuit, old = runtime.context, state.get("pursuit"), state.get("intention")
    agent, age = seat.agent, seat.step - state.get("intention_step", -INTENTION_LASTS)
    begun = pursuit["skill"] if pursuit and pursuit["start"] == seat.step else None
    switched = begun and all(segment.skill != begun for segment in seat.segments[-1:])
    voice = agent.voices["intention"]
    if voice.style == "brief" or age == 0 or (age < INTENTION_LASTS and not switched):
        return {"rethink": False}
    prompt = prompts.intention(seat.situation(state))
    new, call = await voice.write("intention", prompt, seat.seed("intention"))
    seat.calls.append(call)
    update = DecisionState(intention=new or old, intention_step=seat.step, rethink=False)
    tags = {prompts.tag_of(new), prompts.tag_of(old or "")}
    if pursuit and not begun and not agent.guard and len(tags - {None}) == 2:
        view = seat.match.view
        seat.segments.append(pursuits.close(agent.bank, pursuit, seat.step, view, "rethought"))
        update |= {"pursuit": None, "rethink": True}
    return update


async def act(state: DecisionState, runtime: Runtime[Seat]) -> DecisionState:
    """Choose a move and make it."""
    seat = runtime.context
    voice, situation = seat.agent.voices["speech"], seat.situation(state)
    move, by = await _decide(seat, situation)
    words = None
    if situation.view.speech:
        prompt = prompts.speech(voice.style, situation, situation.view.moves[move])
        words, call = await voice.write("speech", prompt, seat.seed("speech"))
        seat.calls.append(call)
    skill = situation.skill.name if situation.skill else None
    offered, calls, seat.calls = tuple(state.get("offered", ())), tuple(seat.calls), []
    seat.match.play(Choice(move, by, words, skill, offered, situation.intention, calls))
    return {}


async def _decide(seat: Seat, situation: Situation) -> tuple[int, Decider]:
    moves = situation.view.moves
    allowed: Sequence[int] = range(len(moves))
    if seat.agent.guard and situation.step:
        allowed = fitting(situation.step.move, situation.view)
    if len(allowed) == 1:
        return allowed[0], "guard" if len(moves) > 1 else "forced"
    style = seat.agent.voices["action"].style
    option = await seat.ask(prompts.action(style, situation, [moves[index] for index in allowed]))
    if option is None:
        return Random(seat.seed("fallback")).choice(allowed), "fallback"
    return allowed[option], "model"

"""The frozen records that every folder shares. All of them go to JSON and back unchanged."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from .secrets import withheld

Fact: TypeAlias = bool | int | float | str
Facts: TypeAlias = dict[str, Fact]
FactLevel: TypeAlias = Literal["paper", "full"]
"""Which move facts a game states: those that the paper's agents saw, or all that are certain."""

TEXT, GOAL = "text", "goal"
"""The names by which a condition speaks of a view's text and of its goal."""

KIND = "kind"
"""The name under which results are split by kind of task."""

ANSWER = "answer"
"""What stands for the tool when an agent replies instead of calling one."""

Action: TypeAlias = int | str

Message: TypeAlias = dict[str, Any]
"""One message of a conversation, as plain data. docs/agents.md lists its keys."""

Role: TypeAlias = str
"""A job that a model is asked to do: one of those below, or one of a user's own agent."""

DECISION_ROLES: tuple[Role, ...] = ("action", "selection", "intention", "speech")
BANK_ROLES: tuple[Role, ...] = ("segment", "contract", "curator")
TRAINED_ROLES: tuple[Role, ...] = ("action", "selection", *BANK_ROLES)
ROLES = (*DECISION_ROLES, *BANK_ROLES)

Decider: TypeAlias = Literal["model", "guard", "forced", "rule", "random", "fallback"]
"""Who settled a move. `forced` is the only legal one; `fallback` follows an unreadable reply."""

Ending: TypeAlias = Literal[
    "done", "succeeded", "stalled", "aborted", "inapplicable", "outranked", "rethought", "game-over"
]
"""Why a skill stopped being the active one."""


def spelled(fact: Fact) -> str:
    if isinstance(fact, bool):
        return "true" if fact else "false"
    return f"{fact:g}" if isinstance(fact, float) else str(fact)


def in_words(facts: Facts) -> str:
    return ", ".join(f"{name} {spelled(fact)}" for name, fact in facts.items())


@dataclass(frozen=True, slots=True)
class GameSpec:
    """All that another process needs to build the same game."""

    name: str
    facts: FactLevel = "full"
    options: Facts = field(default_factory=dict)

    def stored(self) -> GameSpec:
        """The spec as files and messages may show it: without any secret among its options."""
        return replace(self, options=withheld(self.options))


@dataclass(frozen=True, slots=True)
class Move:
    """A legal move: what to hand the game, how it reads, and what is certain about it."""

    action: Action
    text: str
    facts: Facts

    def __str__(self) -> str:
        return f"{self.text} ({in_words(self.facts)})" if self.facts else self.text


SILENCE = Move("", "", {})
"""The empty command. It is the one move of a turn of free text that suggests none, so that a player
without a model has something to play."""


@dataclass(frozen=True, slots=True)
class View:
    """What one seat sees on its turn, and the facts that it remembers from earlier turns.

    With `speech`, the move may carry free text. `dry_spell` counts its moves since it last earned.
    By sensor, `sensed` names the facts that it gave, and `faults` says why it gave none.
    `shadowed` keeps the game's own facts of those names: by each move's action, and as "state".
    With `free_text` the seat may type any command, and `moves` are suggestions. A typed command
    that was not among them is logged as one more move. `goal` is what the task asks for.
    """

    text: str
    facts: Facts
    moves: tuple[Move, ...]
    speech: bool = False
    remembered: Facts = field(default_factory=dict)
    dry_spell: int = 0
    sensed: dict[str, tuple[str, ...]] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    shadowed: dict[str, Facts] = field(default_factory=dict)
    free_text: bool = False
    goal: str = ""

    @property
    def sensed_facts(self) -> set[str]:
        return {name for names in self.sensed.values() for name in names}

    @property
    def suggests(self) -> bool:
        """Whether there are real moves to choose from."""
        return any(move.action != SILENCE.action for move in self.moves)

    def unsensed(self) -> View:
        """The game's own part of the view."""
        view = self.without(self.sensed_facts) if self.sensed or self.faults else self
        if not (own := self.shadowed):
            return view
        moves = (replace(m, facts=m.facts | own.get(repr(m.action), {})) for m in view.moves)
        return replace(view, facts=view.facts | own.get("state", {}), moves=tuple(moves))

    def without(self, names: Container[str]) -> View:
        """The view with none of these facts, and no record of any sensor."""

        def others(facts: Facts) -> Facts:
            return {name: value for name, value in facts.items() if name not in names}

        moves = tuple(Move(move.action, move.text, others(move.facts)) for move in self.moves)
        return replace(
            self, facts=others(self.facts), moves=moves, sensed={}, faults={}, shadowed={}
        )

    @property
    def known(self) -> Facts:
        """Everything that a precondition may speak of: the text, any goal, and every fact."""
        known = {TEXT: self.text, **self.facts, **self.remembered}
        return {GOAL: self.goal} | known if self.goal else known

    def __str__(self) -> str:
        text = self.text if self.goal in self.text else f"Goal: {self.goal}\n{self.text}"
        return f"{text}\nFacts: {in_words(self.facts)}".strip() if self.facts else text


@dataclass(frozen=True, slots=True)
class Turn:
    """What any seat did. A game's seed and its turns are enough to replay it."""

    action: Action
    words: str | None = None


@dataclass(frozen=True, slots=True)
class Prompt:
    """`clipped` says that the model was not shown all of the state."""

    system: str
    user: str
    clipped: bool = field(default=False, repr=False)  # Journals find a reply by its prompt's repr.


@dataclass(frozen=True, slots=True)
class Tokens:
    """The exact tokens behind a reply, reasoning included.

    For a constrained reply, `allowed` holds the tokens that were legal at each position, if known.
    """

    prompt: tuple[int, ...]
    reply: tuple[int, ...]
    allowed: tuple[tuple[int, ...], ...] | None = None


@dataclass(frozen=True, slots=True)
class Call:
    """One question to a model, and its reply. Only a call to be trained on keeps `tokens`."""

    role: Role
    prompt: Prompt
    reply: str
    readable: bool
    adapter: str | None
    prompt_tokens: int
    reply_tokens: int
    cut_off: bool = False
    tokens: Tokens | None = None


@dataclass(frozen=True, slots=True)
class Choice:
    """A move, as an index into the view's moves, and how it came about.

    `plan_step` is an index into the skill's plan. `allowed` has the moves that the guard let pass.
    `advice` names the skills that the prompt showed beside the active `skill`. A `typed` move was
    not among the game's suggestions, and has been put after them.
    """

    move: int
    by: Decider
    words: str | None = None
    skill: str | None = None
    offered: tuple[str, ...] = ()
    intention: str | None = None
    calls: tuple[Call, ...] = ()
    plan_step: int | None = None
    allowed: tuple[int, ...] | None = None
    advice: tuple[str, ...] = ()
    typed: bool = False


@dataclass(frozen=True, slots=True)
class Step:
    """One decision of a seat. The reward is all that it earned before its next decision.

    `turn` counts the turns of all seats before it or, in a conversation, the messages.
    `feedback` is what the game said of the move, for the writer alone.
    """

    turn: int
    view: View
    choice: Choice
    reward: float
    feedback: str = ""

    @property
    def move(self) -> Move:
        return self.view.moves[self.choice.move]

    @property
    def offered(self) -> View:
        """The view as it was before the seat chose."""
        view = self.view
        return replace(view, moves=view.moves[:-1] or (SILENCE,)) if self.choice.typed else view


@dataclass(frozen=True, slots=True)
class Segment:
    """The steps `start` to `stop`, exclusive, spent on one skill.

    `passed` says whether its contract held, and is None for a skill that ensures nothing.
    """

    skill: str
    start: int
    stop: int
    ending: Ending
    passed: bool | None


@dataclass(frozen=True, slots=True)
class Episode:
    """One game from the agent's seat. A failed episode has an error and no score.

    `plans` has the steps of each skill that was taken up, in words, since no bank may keep it.
    `final_text` is what the seat saw at the end. `feedback` is for the writer alone. `sensors` has
    the ids of those whose facts are in the steps, and `final_faults` their faults at the end.
    A conversation has `messages`. It names its `task`, as does a game that lists tasks, and other
    attempts may share that. The `kind` of task is for reports and the writer, and not the agent.
    `ensures` has what each skill in `plans` promised.
    """

    game: GameSpec
    seed: int
    seat: str
    score: float | None
    error: str | None = None
    steps: tuple[Step, ...] = ()
    segments: tuple[Segment, ...] = ()
    turns: tuple[Turn, ...] = ()
    final_facts: Facts = field(default_factory=dict)
    opponent_invalid_replies: int = 0
    plans: dict[str, tuple[str, ...]] = field(default_factory=dict)
    seconds: float = field(default=0.0, compare=False)
    final_text: str = ""
    feedback: str = ""
    sensors: tuple[str, ...] = ()
    final_faults: dict[str, str] = field(default_factory=dict)
    messages: tuple[Message, ...] = ()
    task: str = ""
    kind: str = ""
    ensures: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def opening(self) -> Facts:
        """The facts that results can be split by."""
        return self.facts_at(0) | {KIND: self.kind} if self.kind else self.facts_at(0)

    def facts_at(self, step: int) -> Facts:
        """The state facts before a step, or at the end for the step after the last."""
        return self.steps[step].view.facts if step < len(self.steps) else self.final_facts


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    tokens: Tokens
    reward: float


@dataclass(frozen=True, slots=True)
class Group:
    """Several scored answers to one prompt: the unit that GRPO learns from.

    They are `distinct` options, or else independent samples. In a group of whole episodes, each
    answer has a prompt of its own in its tokens.
    """

    role: Role
    prompt: Prompt
    answers: tuple[Answer, ...]
    adapter: str | None
    held_out: bool
    distinct: bool = True
    rescored: bool = False


@dataclass(frozen=True, slots=True)
class Lesson:
    """A teacher's reply: the unit that SFT learns from. A conversation's has its `tokens`."""

    role: Role
    prompt: Prompt
    reply: str
    held_out: bool
    tokens: Tokens | None = None


@dataclass(frozen=True, slots=True)
class Usage:
    """What a role has asked of a model. `cost` is None without a price.

    `estimated_calls` counts the calls whose tokens the server did not report. `cached_tokens` were
    read from the server's cache and `cache_write_tokens` put in it. Both are among `prompt_tokens`.
    """

    role: str
    model: str
    calls: int = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0
    estimated_calls: int = 0
    cost: float | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0

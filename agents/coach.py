"""Gives skills to any tool-calling agent, and checks its calls against their contracts."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import TYPE_CHECKING, Annotated, Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import InjectedState

from ..skillbank.library.library import DEFAULT_SCOPE, Library
from ..skillbank.library.traffic import Use
from ..skillbank.sensing import Senses
from ..skillbank.skill import Bank, Skill
from ..traces.errors import CosplayError, InputError, missing_extra
from ..traces.records import Move, View
from . import tips
from .coached_bank import CoachedBank, missing_fact
from .coached_model import coached
from .delivery import HEADING, STAMP, of_this_task, stamp_of, with_advice
from .messages import ADVICE, OWN_CONTENT, as_plain, calls_in, read_messages
from .transcripts import FactsOf, move_of, moves_of, succeeded, this_turn, view_of

if TYPE_CHECKING:
    from .middleware import CoachMiddleware

MOST_REFUSALS = 3
REFUSAL = "Error: this call was not run, because it breaks a rule."

log = logging.getLogger("cosplay")


class ContractError(CosplayError):
    """A model has gone on making calls that were refused."""


@dataclass(frozen=True, slots=True)
class Briefing:
    """What a model is given for one call: the `skills` that are due, and any new `advice`.

    `messages` are those of the task, and `view` is the state after them, before any sensor.
    """

    scope: str
    task: str | None
    messages: Sequence[BaseMessage]
    view: View
    draw: tips.Draw
    skills: Sequence[Skill] = ()
    advice: str = ""


class Coach:
    """Takes a bank, a bank's file or a library, and the `facts` that its skills were learned with.

    With `enforce`, the middleware sends a call that breaks a contract back to the model. With a
    library, `scope` is a name or a function of the run's config, and a share `explore` of the tasks
    try the skills that are on trial and hold live ones out.
    """

    def __init__(
        self,
        bank: Bank | Library | str | os.PathLike[str],
        facts: FactsOf | None = None,
        *,
        enforce: bool = False,
        scope: str | Callable[[RunnableConfig], str] = DEFAULT_SCOPE,
        explore: float = 0.0,
    ) -> None:
        if not isinstance(explore, int | float) or not 0 <= explore <= 1:
            raise InputError(f"`explore` is {explore!r}. Give a share from 0 to 1, such as 0.1.")
        if not isinstance(bank, Library) and (explore or scope != DEFAULT_SCOPE):
            raise InputError("`scope` and `explore` need a library. Pass a `Library` first.")
        self._source = bank if isinstance(bank, Library) else CoachedBank(bank, facts is not None)
        self._facts, self._scope, self._explore, self.enforce = facts, scope, explore, enforce

    @property
    def bank(self) -> Bank:
        """The skills that are live now."""
        source = self._source
        return source.bank(self._scope_now()) if isinstance(source, Library) else source.bank

    @property
    def middleware(self) -> "CoachMiddleware":
        """For `create_agent(model, tools, middleware=[coach.middleware])`."""
        try:
            from .middleware import CoachMiddleware
        except ImportError:
            raise missing_extra("A coach's middleware", "langchain") from None
        return CoachMiddleware(self)

    def wrap(
        self, model: Runnable[LanguageModelInput, AIMessage]
    ) -> Runnable[Sequence[Any], AIMessage]:
        """The model, advised as the middleware would advise it, for a graph of your own."""
        return coached(self, model)

    def advice(self, messages: Sequence[Any]) -> str:
        """What the skills that apply say to do next, or an empty string."""
        return _in_words(self.brief(messages).skills)

    def node(self, state: Any) -> dict[str, list[Any]]:
        """Run before the model. It adds new advice to the end of `messages`, and removes nothing.

        After a tool, the advice joins its result, which no model has seen yet.
        """
        messages = convert_to_messages(
            state["messages"] if isinstance(state, Mapping) else state.messages
        )
        words, last = self.advice(messages), messages[-1] if messages else None
        if not words or (last and words in last.text):
            return {"messages": []}
        if isinstance(last, ToolMessage):
            own = {OWN_CONTENT: last.content, **last.additional_kwargs}
            return {
                "messages": [with_advice(last, words).model_copy(update={"additional_kwargs": own})]
            }
        # LangGraph streams a message that a node returns, unless it is given as a dict.
        return {"messages": [{"role": "user", "content": words, "name": ADVICE}]}

    @property
    def tool(self) -> BaseTool:
        """For an agent that is to ask when it likes."""

        @tool(ADVICE)
        def recall(messages: Annotated[list[Any], InjectedState("messages")]) -> str:
            """Find out what worked best at this point of earlier tasks. Use it before others."""
            return self.advice(messages) or "Nothing is known for this situation."

        return recall

    def brief(self, messages: Sequence[Any]) -> Briefing:
        """Choose the skills for the model's next call, and record them against the task."""
        briefing = self._situation(messages)
        draw, turn = briefing.draw, this_turn(briefing.messages)
        view = self._sensed(briefing, ())
        if isinstance(source := self._source, CoachedBank):
            source.check(view)
        if fact := missing_fact(draw.shelf, view):
            warnings.warn(
                f"facts(messages) gave no {fact!r}, so the skills that need it do not apply. "
                "Correct its name, or return it every time, if only as 'unknown'.",
                stacklevel=2,
            )
        nearest = partial(self._nearest, source, briefing) if isinstance(source, Library) else None
        listed = tips.shortlist(draw, view.known, nearest)
        drawn = (offer for name in listed for offer in listed[name] if offer is draw.version(name))
        skills = tips.due([offer.skill for offer in drawn], list(succeeded(turn)))
        self._record(briefing, [use for name in listed for use in draw.uses(name)], ())
        # The model can still read the advice that it had at its last call of this turn.
        had = next((s["skills"] for m in reversed(turn) if "skills" in (s := stamp_of(m))), ())
        is_heard = bool(turn) and isinstance(turn[-1], HumanMessage | ToolMessage)
        new = [skill for skill in skills if skill.name not in had and is_heard]
        return replace(briefing, skills=skills, advice=_in_words(new))

    def stamp(self, briefing: Briefing, reply: AIMessage) -> None:
        """Note on the reply what its model was given, and which contracts its calls break."""
        moves = moves_of(reply, briefing.messages)
        broken = [name for move in moves for name in self._broken(briefing, move)]
        reply.response_metadata[STAMP] = {
            "task": briefing.task,
            "skills": [skill.name for skill in briefing.skills],
            "advice": briefing.advice,
            "broken": list(dict.fromkeys(broken)),
        }
        if self._explore:
            self._record(briefing, (), [reply])

    def objection(self, messages: Sequence[BaseMessage], call: Mapping[str, Any]) -> str:
        """Why a call in the model's last reply may not run, or an empty string."""
        made = (
            n for n, m in enumerate(messages) if any(c["id"] == call["id"] for c in calls_in(m))
        )
        briefing = self._situation(messages[: max(made, default=len(messages))])
        # Whatever a task draws, the live contracts hold, and one on trial refuses nothing.
        briefing = replace(briefing, draw=tips.Draw(briefing.draw.shelf))
        broken = self._broken(briefing, move_of(call, briefing.messages))
        return "\n".join([REFUSAL, *broken.values()]) if broken else ""

    def require_progress(self, briefing: Briefing) -> None:
        """Stop a model that has had calls refused, reply after reply."""
        replies, refused = 0, dict[int, str]()
        for message in this_turn(briefing.messages):
            replies += isinstance(message, AIMessage)
            if isinstance(message, ToolMessage) and message.text.startswith(REFUSAL):
                refused[replies] = message.text.removeprefix(REFUSAL).strip()
        if len(refused) >= MOST_REFUSALS:
            raise ContractError(
                f"The model had calls refused {len(refused)} times in one turn, last for this: "
                f"{refused[max(refused)]} Correct that skill, or catch this error and hand "
                "the task over."
            )

    def _situation(self, messages: Sequence[Any]) -> Briefing:
        given, source, scope = ensure_config()["configurable"], self._source, self._scope_now()
        read = read_messages(messages)
        names = (given.get("task_id"), given.get("thread_id"))
        task = next((str(name) for name in names if name is not None), None)
        read = list(of_this_task(read, task) if given.get("task_id") is not None else read)
        seed = repr((scope, task))
        explores = task is not None and Random(seed).random() < self._explore
        if self._explore and task is None:
            raise InputError(
                "A coach that explores must know each task's name, to match its score. Run the "
                "agent with {'configurable': {'task_id': ...}}, or with a `thread_id`."
            )
        shelf = source.shelf(scope) if isinstance(source, Library) else source.shelf
        view = view_of(read, self._facts)
        return Briefing(scope, task, read, view, tips.Draw(shelf, seed if explores else None))

    def _scope_now(self) -> str:
        return self._scope(ensure_config()) if callable(self._scope) else self._scope

    def _sensed(self, briefing: Briefing, moves: tuple[Move, ...]) -> View:
        view, sensors = replace(briefing.view, moves=moves), briefing.draw.shelf.sensors
        view = Senses(sensors).read(view, as_plain(briefing.messages)) if sensors else view
        for name, fault in view.faults.items():
            log.warning("The sensor %s failed, so its facts are missing: %r", name, fault)
        return view

    def _broken(self, briefing: Briefing, move: Move) -> dict[str, str]:
        """By name, each live or drawn skill that the move breaks, in words for the model."""
        if not (draw := briefing.draw).shelf.has_checks:
            return {}
        view = self._sensed(briefing, (move,))
        call = view.moves[0].facts
        return {
            skill.name: f"{tips.tip(skill)} (Not met: {', '.join(map(str, unmet))}.)"
            for offer in draw.shelf.checking(view.known | call)
            if not offer.on_trial or offer is draw.version(offer.skill.name)
            if (unmet := (skill := offer.skill).broken_by(view, call))
        }

    def _nearest(self, library: Library, briefing: Briefing) -> Sequence[str]:
        asked = "".join(message.text for message in this_turn(briefing.messages)[:1])
        if (meaning := library.meaning).is_resting:
            return ()
        with _carrying_on("Skills are given by priority, and not by meaning."):
            shelf = briefing.draw.shelf
            return list(meaning.nearest(briefing.scope, shelf, asked, tips.MOST_TIPS))
        return ()

    def _record(self, briefing: Briefing, uses: Sequence[Use], more: Sequence[AIMessage]) -> None:
        """Conversations are kept only by a coach that explores, for a writer to read."""
        if isinstance(self._source, Library) and briefing.task is not None:
            messages = as_plain([*briefing.messages, *more]) if self._explore else None
            explores = briefing.draw.seed is not None
            with _carrying_on("A task could not be recorded."):
                self._source.traffic.note(briefing.scope, briefing.task, uses, messages, explores)


def _in_words(skills: Sequence[Skill]) -> str:
    return HEADING + "\n".join(map(tips.tip, skills)) if skills else ""


@contextmanager
def _carrying_on(consequence: str) -> Iterator[None]:
    """A full disk or a server that is down must not stop an agent that is serving somebody."""
    try:
        yield
    except CosplayError as error:
        log.warning("%s %s", consequence, error)

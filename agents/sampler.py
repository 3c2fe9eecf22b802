"""Puts questions to a model and reads its replies. An unreadable reply is logged, never hidden."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from ..llm.choices import command_in, number_in
from ..llm.model import Model, ModelError, Reply, Request
from ..llm.thoughts import spoken
from ..traces.records import Action, Answer, Call, Group, Prompt, Role
from ..traces.seeds import derive
from .readability import Readability, UnusableRepliesError
from .wording import Question, Style

MAX_WORDS_LENGTH = 400
BRIEF_TOKENS = 24


@dataclass(frozen=True, slots=True)
class Sampler:
    """A model, with the style, sampling and adapter that it plays a role in.

    Unless `may_clip` is set, a prompt that the model does not read whole stops the run.
    `advice_tokens` bounds the skills that are shown beside the active one.
    """

    model: Model
    style: Style
    temperature: float = 0.3
    max_tokens: int = 2048
    max_prompt_tokens: int = 8000
    thinking: bool | None = None
    may_clip: bool = False
    may_think: bool = True
    advice_tokens: int = 600
    lean: bool = False
    adapter: Path | None = None
    keeps_tokens: bool = False
    readability: Readability = field(default_factory=Readability, compare=False)

    @property
    def version(self) -> str | None:
        return self.adapter.name if self.adapter else None

    async def choose(self, question: Question, seed: int) -> tuple[int | None, list[Call]]:
        """The option chosen, or None if a second try was unreadable too, and the calls made."""
        option, calls = await self.answer(question, seed)
        assert not isinstance(option, str)
        return option, calls

    async def answer(self, question: Question, seed: int) -> tuple[Action | None, list[Call]]:
        """As `choose`, but the answer to a typed question is the command itself."""
        calls = []
        for attempt, prompt in enumerate([question.prompt, question.insisting()]):
            request = self._choice_request(question, derive(seed, attempt))
            request = replace(request, prompt=prompt, terse=attempt > 0 and not question.typed)
            [reply] = await self._complete(request)
            option = self.read(question, reply)
            calls.append(self._call(question.role, prompt, reply, readable=option is not None))
            if option is not None:
                break
        return option, calls

    async def write_line(self, role: Role, prompt: Prompt, seed: int) -> tuple[str, Call]:
        """One short line of free text."""
        text, call = await self.compose(role, prompt, seed)
        if role == "speech":
            text = "" if self.may_be_a_thought(call) else spoken(text)
            call = replace(call, readable=bool(text))
        return one_line(text), call

    def may_be_a_thought(self, call: Call) -> bool:
        """A reply that is cut off may be unmarked reasoning: some templates open the tag for it."""
        return call.cut_off and self.may_think

    async def compose(self, role: Role, prompt: Prompt, seed: int) -> tuple[str, Call]:
        """Free text of any length that the style allows."""
        request = self._request(prompt, seed)
        if self.style == "brief":
            request = replace(request, max_tokens=BRIEF_TOKENS)
        [reply] = await self._complete(request)
        return reply.text, self._call(role, prompt, reply, readable=bool(reply.text.strip()))

    async def sample(self, question: Question, size: int, seed: int) -> list[Reply]:
        """Replies at the temperature that the trainer assumes, or none if the call fails."""
        return await self._sampled(self._choice_request(question, seed), size)

    async def drafts(self, prompt: Prompt, size: int, seed: int) -> list[Reply]:
        """As `sample`, for free text."""
        return await self._sampled(self._request(prompt, seed), size)

    def group(
        self,
        question: Question,
        replies: list[Reply],
        rewards: Mapping[Any, float],
        held_out: bool,
    ) -> Group:
        """The replies, each with the reward of its option. An unreadable one ranks below all."""
        floor = min(rewards.values(), default=0.0) - 1
        answers = []
        for reply in replies:
            option = self.read(question, reply)
            if reply.tokens:
                reward = floor if option is None else rewards[option]
                answers.append(Answer(reply.text, reply.tokens, reward))
        return Group(
            question.role, question.prompt, (*answers,), self.version, held_out, question.spelled
        )

    def read(self, question: Question, reply: Reply) -> Action | None:
        """The index of the option that the reply picks, or its command. None if it is unreadable.

        A very small model cannot keep to a form, so its first line is its command.
        """
        if not question.typed:
            return read_option(question, reply)
        if self.style == "brief":
            return command_in(reply.text) or command_in(f"ANSWER: {reply.text}")
        return None if reply.cut_off else command_in(reply.text)

    async def _sampled(self, request: Request, size: int) -> list[Reply]:
        request = replace(request, samples=size, temperature=1.0, keeps_tokens=True)
        try:
            return await self._complete(request)
        except ModelError:
            return []

    async def _complete(self, request: Request) -> list[Reply]:
        replies = await self.model.complete(request)
        if not self.may_clip and (cut := next((r for r in replies if r.clipped), None)):
            raise UnusableRepliesError(
                f"The server cuts prompts to {cut.prompt_tokens:,} tokens, so the model misses "
                "part of the game. Give it a longer context (in Ollama, OLLAMA_CONTEXT_LENGTH), "
                "or pass --clip-prompts to go on regardless."
            )
        return replies

    def _request(self, prompt: Prompt, seed: int) -> Request:
        return Request(
            prompt,
            seed,
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            adapter=self.adapter,
            thinking=self.thinking,
            keeps_tokens=self.keeps_tokens,
        )

    def _choice_request(self, question: Question, seed: int) -> Request:
        request = self._request(question.prompt, seed)
        if question.typed:
            return replace(request, max_tokens=BRIEF_TOKENS) if self.style == "brief" else request
        if question.spelled:
            return replace(request, choices=question.options, planned=question.planned)
        return replace(request, numbered=len(question.options))

    def _call(self, role: Role, prompt: Prompt, reply: Reply, *, readable: bool) -> Call:
        prompt = replace(prompt, clipped=True) if reply.clipped else prompt
        counts = reply.prompt_tokens, reply.reply_tokens
        tokens = reply.tokens if self.keeps_tokens else None
        return Call(
            role, prompt, reply.text, readable, self.version, *counts, reply.cut_off, tokens
        )


Samplers: TypeAlias = Mapping[Role, Sampler]
"""The roles that have a model."""


def one_line(text: str) -> str:
    return " ".join(text.split())[:MAX_WORDS_LENGTH]


def read_option(question: Question, reply: Reply) -> int | None:
    """The index of the option that the reply picks, or None if it is unreadable."""
    if question.spelled:
        whole = reply.text in question.options and not reply.cut_off
        return question.options.index(reply.text) if whole else None
    number = None if reply.cut_off else number_in(reply.text)
    return number - 1 if number and number <= len(question.options) else None

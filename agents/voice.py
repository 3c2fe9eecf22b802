"""Puts questions to a model and reads its replies. An unreadable reply is logged, never hidden."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..llm.model import Model, Reply, Request
from ..traces.records import Answer, Call, Group, Prompt, Role
from ..traces.seeds import derive
from .wording import Question, Style

MAX_WORDS_LENGTH = 400
BRIEF_TOKENS = 24

# A number counts only where the model commits to it, not where it merely weighs an option.
_ANSWER_LINE = re.compile(
    r"(?:^|[.!]\s)\W*(?:final )?answer\W*?:\W*(?:move |option )?([0-9]{1,4})\b(?!\W*(?:or\b|/))",
    re.IGNORECASE | re.MULTILINE,
)
_BARE_NUMBER = re.compile(r"[\s*`]*([0-9]{1,4})[\s*`.]*")


@dataclass(frozen=True, slots=True)
class Voice:
    """A model, with the style, sampling and adapters that it answers in."""

    model: Model
    style: Style
    temperature: float = 0.3
    max_tokens: int = 2048
    prompt_tokens: int = 8000
    adapters: Mapping[Role, Path] = field(default_factory=dict)

    async def choose(self, question: Question, seed: int) -> tuple[int | None, list[Call]]:
        """The option chosen, or None if a second try was unreadable too, and the calls made."""
        calls = []
        for attempt, prompt in enumerate([question.prompt, question.insisting()]):
            request = replace(self._request(question, derive(seed, attempt)), prompt=prompt)
            [reply] = await self.model.complete(request)
            option = read_option(question, reply)
            calls.append(self._call(question.role, prompt, reply, readable=option is not None))
            if option is not None:
                break
        return option, calls

    async def write(self, role: Role, prompt: Prompt, seed: int) -> tuple[str, Call]:
        """One short line of free text."""
        text, call = await self.compose(role, prompt, seed)
        return " ".join(text.split())[:MAX_WORDS_LENGTH], call

    async def compose(self, role: Role, prompt: Prompt, seed: int) -> tuple[str, Call]:
        """Free text of any length that the style allows."""
        limit = BRIEF_TOKENS if self.style == "brief" else self.max_tokens
        request = Request(prompt, seed, temperature=self.temperature, max_tokens=limit)
        [reply] = await self.model.complete(replace(request, adapter=self.adapters.get(role)))
        return reply.text, self._call(role, prompt, reply, readable=bool(reply.text.strip()))

    async def sample(self, question: Question, size: int, seed: int) -> list[Reply]:
        """Several replies for a training group, at the temperature that the trainer assumes."""
        request = replace(self._request(question, seed), samples=size, temperature=1.0)
        return await self.model.complete(request)

    def group(
        self, question: Question, replies: list[Reply], rewards: Mapping[int, float], held_out: bool
    ) -> Group:
        """The replies, each with the reward of its option. An unreadable one ranks below all."""
        floor = min(rewards.values(), default=0.0) - 1
        answers = []
        for reply in replies:
            option = read_option(question, reply)
            if reply.tokens:
                reward = floor if option is None else rewards[option]
                answers.append(Answer(reply.text, reply.tokens, reward))
        adapter = self._adapter_name(question.role)
        return Group(question.role, question.prompt, tuple(answers), adapter, held_out)

    def _request(self, question: Question, seed: int) -> Request:
        return Request(
            question.prompt,
            seed,
            choices=question.options if question.spelled else None,
            temperature=self.temperature,
            max_tokens=self.max_tokens,
            adapter=self.adapters.get(question.role),
        )

    def _call(self, role: Role, prompt: Prompt, reply: Reply, *, readable: bool) -> Call:
        adapter = self._adapter_name(role)
        tokens = reply.prompt_tokens, reply.reply_tokens
        return Call(role, prompt, reply.text, readable, adapter, *tokens)

    def _adapter_name(self, role: Role) -> str | None:
        return self.adapters[role].name if role in self.adapters else None


def read_option(question: Question, reply: Reply) -> int | None:
    """The index of the option that the reply settles on."""
    if question.spelled:
        return question.options.index(reply.text) if reply.text in question.options else None
    bare = _BARE_NUMBER.fullmatch(reply.text)
    numbers = [bare[1]] if bare else _ANSWER_LINE.findall(reply.text)
    if reply.cut_off or not numbers or not 1 <= int(numbers[-1]) <= len(question.options):
        return None
    return int(numbers[-1]) - 1

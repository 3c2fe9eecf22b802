"""Prompts and replies as a model's own tokens, through its chat template."""

import json
import re
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from operator import eq
from typing import Any

from ...traces.errors import InputError
from ...traces.records import Message, Prompt, Tokens
from ..model import messages
from .decoding import Ids


class Template:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = tokenizer.added_tokens_decoder.values()
        control = [token.content for token in added if token.special or token.content[:1] in "<["]
        self._control = re.compile("|".join(map(re.escape, control)))

    def prompt(self, prompt: Prompt, thinking: bool) -> Ids:
        return self._encode(self._render(prompt, thinking))

    def options(self, choices: Sequence[str]) -> dict[Ids, str]:
        """Each choice, by its tokens as a whole reply."""
        texts = [self._defuse(choice) for choice in choices]
        encoded = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        end = self._tokenizer.eos_token_id
        return {(*ids, end): choice for ids, choice in zip(encoded, choices, strict=True)}

    def exchange(self, prompt: Prompt, reply: str, thinking: bool) -> Tokens:
        """The tokens of giving this reply. A model that thinks gives its reasoning as a thought."""
        asked, reply = self._render(prompt, thinking), self._defuse(reply)
        if thinking and "<think>" in self._tokenizer.chat_template:
            reasoning, _, last_line = reply.rpartition("\n")
            opening = "" if asked.rstrip().endswith("<think>") else "<think>\n"
            reply = f"{opening}{reasoning.strip()}\n</think>\n\n{last_line}"
        return Tokens(self._encode(asked), (*self._encode(reply), self._tokenizer.eos_token_id))

    def last_message(self, chat: Sequence[Message], tools: Sequence[Any] = ()) -> Tokens:
        """The tokens of giving a conversation's last message, which may call tools.

        A template that knows no tools gets each call as JSON, and each result from the user.
        """
        from jinja2 import TemplateError  # It comes with the `train` extra.

        knows_tools = "tool_calls" in str(self._tokenizer.chat_template)
        turns = [self._defused(each if knows_tools else _in_words(each)) for each in chat]
        render = partial(
            self._tokenizer.apply_chat_template,
            tools=self._defused(list(tools)) or None,
            tokenize=False,
            enable_thinking=False,
        )
        try:
            asked, whole = render(turns[:-1], add_generation_prompt=True), render(turns)
        except TemplateError as error:
            raise InputError(
                f"The model's chat template refuses a conversation: {error}. Use another model."
            ) from None
        # Some templates word the history otherwise once it has grown, so they meet at the reply.
        start = sum(takewhile(bool, map(eq, asked, whole)))
        reply, end = whole[start:].rstrip(), self._tokenizer.eos_token
        reply = reply[: reply.rfind(end)] if end in reply else reply
        return Tokens(
            self._encode(whole[:start]), (*self._encode(reply), self._tokenizer.eos_token_id)
        )

    def _defused(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._defuse(str(key)): self._defused(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._defused, value))
        return self._defuse(value) if isinstance(value, str) else value

    def _render(self, prompt: Prompt, thinking: bool) -> str:
        chat = [turn | {"content": self._defuse(turn["content"])} for turn in messages(prompt)]
        text: str = self._tokenizer.apply_chat_template(
            chat, tokenize=False, add_generation_prompt=True, enable_thinking=thinking
        )
        return text

    def _encode(self, text: str) -> Ids:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _defuse(self, text: str) -> str:
        """Break up this model's control tokens, whatever they look like."""
        return self._control.sub(lambda found: f"{found[0][:1]} {found[0][1:]}", text)


def _in_words(message: Message) -> Message:
    calls = [json.dumps(call["function"]) for call in message.get("tool_calls", ())]
    role = "user" if message["role"] == "tool" else message["role"]
    return {"role": role, "content": "\n".join(filter(None, [message["content"], *calls]))}

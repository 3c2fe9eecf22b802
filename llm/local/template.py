"""Prompts and replies as a model's own tokens, through its chat template."""

import re
from collections.abc import Sequence
from typing import Any

from ...traces.records import Prompt, Tokens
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

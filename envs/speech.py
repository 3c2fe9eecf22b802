"""Free speech between seats. A player's words reach another only as one short quoted line."""

import json

from ..traces.errors import InputError

MAX_CHARACTERS = 280
MAX_MESSAGES = 15


def quoted(words: str) -> str:
    """The words, cut short and escaped, so that they cannot pass for the game's own text."""
    visible = "".join(letter for letter in " ".join(words.split()) if letter.isprintable())
    return json.dumps(visible[:MAX_CHARACTERS], ensure_ascii=False)


def switch(name: str, value: object) -> bool:
    """The option that turns speech on, which comes from the command line with any type."""
    if value not in (True, False):
        raise InputError(
            f"The option {name} is {value!r}. Write --option {name}=true or --option {name}=false."
        )
    return bool(value)


def out_of_turn() -> InputError:
    return InputError('This is not a turn of speech. Call `speak` only when info["speech"] is set.')

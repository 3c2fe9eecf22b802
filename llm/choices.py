"""Asks a model that we cannot constrain ourselves for one of several strings.

A choice counts only when the reply gives it as the answer. One that it merely mentions never does.
"""

import json
import re
from collections.abc import Sequence

_FENCE = re.compile(r"^```\w*\n|\s*```$")
# The brace is optional because Ollama may pad with spaces until the token cap.
_OBJECT = re.compile(r'\{\s*"choice"\s*:\s*("(?:[^"\\]|\\.)*")\s*\}?')
_LAST_WORD = re.compile(r"^\W*(?:final )?(?:answer|choice)\**:(.+)\Z", re.IGNORECASE | re.MULTILINE)


def listing(choices: Sequence[str]) -> str:
    """The end of a prompt that offers the choices."""
    return "\n".join(
        [
            "Choices:",
            *(f"- {choice}" for choice in choices),
            'Reply with exactly one of them, copied in full, as JSON: {"choice": "..."}',
        ]
    )


def response_format(choices: Sequence[str]) -> dict[str, object]:
    """A schema that admits only the choices, inside an object because OpenAI demands one."""
    schema = {
        "type": "object",
        "properties": {"choice": {"type": "string", "enum": list(dict.fromkeys(choices))}},
        "required": ["choice"],
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "choice", "strict": True, "schema": schema},
    }


def chosen(text: str, choices: Sequence[str], cut_off: bool) -> str | None:
    """The choice that a reply unambiguously is, if any."""
    answer = _FENCE.sub("", text).strip()
    if found := _OBJECT.fullmatch(answer):
        try:
            answer = json.loads(found[1])
        except ValueError:
            return None
    elif cut_off:
        return None  # "column 1" may be the start of "column 10".
    elif answer not in choices and (found := _LAST_WORD.search(answer)):
        answer = found[1].strip()

    if answer in choices:
        return answer
    alike = {choice for choice in choices if _bare(choice) == _bare(answer)}
    return alike.pop() if len(alike) == 1 else None


def _bare(text: str) -> str:
    return text.removeprefix("- ").rstrip(" \"'`*.").lstrip(" \"'`*").casefold()

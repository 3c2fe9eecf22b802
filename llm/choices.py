"""How a model is asked for one of several options, and how its answer is read.

An option counts only when the reply gives it as the answer. One that it merely mentions never does.
"""

import json
import re
from collections.abc import Sequence

IF_HELD_TO_JSON = 'If you are held to JSON, give that number as "answer".'

MAX_REPLY = 500_000
"""Characters. A longer reply counts as cut off."""

_GAP = r"\W{0,40}"  # Without a bound, a reply of punctuation would take quadratic time.
_ANSWER_LINE = re.compile(
    rf"(?:^|[.!]\s){_GAP}(?:final )?answer{_GAP}?:"
    rf"(?!{_GAP}\n1[.)][^\n]{{0,400}}\n+2[.)])"  # A numbered list follows, and no answer.
    rf"{_GAP}(?:move |option )?(?<!-)([0-9]{{1,4}})\b"
    rf"(?!{_GAP}(?:or\b|/)|\.[0-9]|(?:, ?| and )[0-9]{{1,4}}\W{{0,4}}$)",  # Two are not one.
    re.IGNORECASE | re.MULTILINE,
)
_BARE_NUMBER = re.compile(r"[\s*`]*([0-9]{1,4})[\s*`.]*")
_THOUGHT = re.compile(
    r"<(think|thinking|thought)>.*?(</\1>|\Z)"
    r"|\A((?!<think>).)*?</think>",  # Some chat templates open the tag in the prompt.
    re.DOTALL,
)
_FENCE = re.compile(r"^```\w*\n|```$")
# The brace is optional because Ollama may pad with spaces until the token cap.
_OBJECT = re.compile(r'\{\s*"choice"\s*:\s*("(?:[^"\\]|\\.)*")\s*\}?')
_LAST_WORD = re.compile(
    rf"^{_GAP}(?:final )?(?:answer|choice)\**:(.+)\Z", re.IGNORECASE | re.MULTILINE
)


def answer_line(number: int) -> str:
    return f"ANSWER: {number}"


def without_thoughts(text: str) -> str:
    return _storable(_THOUGHT.sub("", text[:MAX_REPLY]).strip())


def number_in(text: str) -> int | None:
    """The number that a reply commits to."""
    bare = _BARE_NUMBER.fullmatch(text)
    numbers = [bare[1]] if bare else _ANSWER_LINE.findall(text)
    return int(numbers[-1]) if numbers else None


def listing(choices: Sequence[str]) -> str:
    """The end of a prompt that offers the choices."""
    return "\n".join(
        [
            "Choices:",
            *(f"- {choice}" for choice in choices),
            'Reply with exactly one of them, copied in full, as JSON: {"choice": "..."}',
        ]
    )


def choice_schema(choices: Sequence[str]) -> dict[str, object]:
    return _response_format(choice={"type": "string", "enum": list(dict.fromkeys(choices))})


def number_schema(options: int, *, terse: bool) -> dict[str, object]:
    """The numbers are strings, whose closing quote tells 1 from a cut-off 10."""
    answer = {"type": "string", "enum": [str(number) for number in range(1, options + 1)]}
    return _response_format(**({} if terse else {"reasoning": {"type": "string"}}), answer=answer)


def as_prose(text: str) -> str | None:
    """A reply in `number_schema`, as its reasoning and its answer line."""
    content = _FENCE.sub("", text).strip()
    try:
        fields = json.loads(content + "}" * content.endswith('"'), strict=False)
    except (ValueError, RecursionError):
        return None
    match fields:
        case {"answer": str() | int() as answer} if number := number_in(str(answer)):
            return _storable(f"{fields.get('reasoning') or ''}\n{answer_line(number)}".strip())
    return None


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
    bare = _bare(answer)
    alike = {choice for choice in choices if _bare(choice) == bare}
    return alike.pop() if len(alike) == 1 else None


def _response_format(**properties: object) -> dict[str, object]:
    """Inside an object, because OpenAI demands one."""
    schema = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {
        "type": "json_schema",
        "json_schema": {"name": "choice", "strict": True, "schema": schema},
    }


def _storable(text: str) -> str:
    """JSON can spell half of a character, which no file can hold."""
    return text.encode(errors="replace").decode()


def _bare(text: str) -> str:
    return text.removeprefix("- ").rstrip(" \"'`*.").lstrip(" \"'`*").casefold()

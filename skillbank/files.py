"""A bank as a YAML file that people edit. What is written reads back as the same bank.

Reading builds nothing but text, lists and tables, so a file from a stranger can run nothing, and
`name: no` or `summary: 1.10` mean what they say.
"""

import os
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from ..traces.errors import InputError, unknown
from ..traces.storage import RUN_FORMAT, write_whole
from ..traces.text import folded
from .checksums import as_edited, seal
from .skill import Bank

FORMAT = 2
MAX_BYTES = 20_000_000
LEARNED = "learned:"

_Place: TypeAlias = tuple[str | int, ...]

_FORMATS = [str(number) for number in range(1, FORMAT + 1)]
_RUN_FORMATS = [str(number) for number in range(1, RUN_FORMAT + 1)]
_whole_schema = cache(Bank.model_json_schema)
_HEADER = b"# A cosplay skill bank, highest priority first. Check edits with: cosplay skills FILE\n"


def read_bank(path: str | os.PathLike[str]) -> Bank:
    """The bank in a file, or an `InputError` that says where the file is wrong and what to do.

    `learned:GAME` stands for the bank that ships with cosplay for that game. A skill that has been
    edited since it was written comes back as a person's, with no evidence.
    """
    lines: dict[_Place, int] = {}
    try:
        document = _parse(_bytes_of(_learned(path) if is_learned(path) else Path(path)), lines)
        contents = _contents(document)
        if contents is not document:  # A run's own record, which people do not edit.
            return Bank.model_validate(contents)
        entries = [entry for entry in document.get("skills", ()) if isinstance(entry, dict)]
        seals = [str(entry.pop("seal", None) or "") for entry in entries]
        bank = Bank.model_validate(document)
        skills = (as_edited(*each, bank.sensors) for each in zip(bank.skills, seals, strict=True))
        return bank.model_copy(update={"skills": tuple(skills)})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and the misspelling says more.
        problem = min(error.errors(), key=lambda problem: not _is_unknown_key(problem))
        where = ", ".join([str(path), *_whereabouts(problem["loc"], document, lines)])
        raise InputError(f"{where}: {_complaint(problem)}") from None


def write_bank(bank: Bank, path: str | os.PathLike[str]) -> None:
    """Write a bank, leaving out defaults. It replaces only an export that nobody edited."""
    require_replaceable(path := Path(path))
    document = {"format": FORMAT, **bank.model_dump(mode="json", exclude_defaults=True)}
    for skill, written in zip(bank.skills, document.setdefault("skills", []), strict=True):
        if written.keys() & {"origin", "evidence"}:
            written["seal"] = seal(skill, bank.sensors)
    for sensor in document.get("sensors", ()):
        sensor["code"] = _Code(sensor["code"])
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    text = text.replace("\N{NO-BREAK SPACE}", r"\_")  # Reading takes a bare one for a space.
    if len(content := _headed(text.encode())) > MAX_BYTES:
        raise InputError(f"The bank takes over {MAX_BYTES:,} bytes. Shorten its conditions.")
    write_whole(path, content)


def require_replaceable(path: Path) -> None:
    """Raise unless a bank can be written there without losing anybody's edits."""
    if is_learned(path):
        raise InputError(f"{path} names a bank that ships with cosplay. Name a file of your own.")
    if path.suffix == ".json":  # It may be a run's own record of a bank.
        raise InputError(f"{path} cannot hold a bank, which is written as YAML. Name a .yaml file.")
    home = next(folder for folder in path.absolute().parents if folder.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise InputError(f"{home} is not a folder that you can write in. Name a file elsewhere.")
    if not path.exists():
        return
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} exists and is not a bank. Name another file.")
    content = path.read_bytes().replace(b"\r\n", b"\n")
    if content and content != _headed(content.split(b"\n", 2)[-1]):
        raise InputError(
            f"{path} exists, and is not an untouched export, so it may hold somebody's work. "
            "Name another file, or delete that one."
        )


def _headed(body: bytes) -> bytes:
    """The file with its own digest, by which a later export knows that it is untouched."""
    return b"%b# Export %b\n%b" % (_HEADER, sha256(body).hexdigest()[:16].encode(), body)


def is_learned(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().startswith(LEARNED)


def _learned(name: str | os.PathLike[str]) -> Path:
    banks = {file.stem: file for file in Path(__file__).with_name("learned").glob("*.yaml")}
    if (game := folded(os.fspath(name)[len(LEARNED) :])) not in banks:
        raise unknown("learned bank", game, sorted(banks))
    return banks[game]


class _Loader(yaml.SafeLoader):
    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        # Text pasted from a web page has no-break spaces where YAML needs plain ones.
        self.buffer = self.buffer.replace("\N{NO-BREAK SPACE}", " ")

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if event.anchor or event.tag:  # A few nested aliases can stand for gigabytes.
            raise InputError(
                f"Line {event.start_mark.line + 1} has a YAML anchor, alias or tag (&, * or !). "
                "Write the value out, in quotes if it starts with one of those."
            )
        return super().compose_node(parent, index)


class _Code(str):
    """Text that is written line by line, as a block."""


class _Dumper(yaml.SafeDumper):
    """Indents lists under their key, and keeps a list of conditions on one line."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, _Code):
            style = "|" if data.replace("\n", "").isprintable() else '"'
            return self.represent_scalar("tag:yaml.org,2002:str", str(data), style=style)
        if isinstance(data, str) and not data.isprintable():  # Only this style has escapes.
            return self.represent_scalar("tag:yaml.org,2002:str", data, style='"')
        node = super().represent_data(data)
        if isinstance(node, yaml.SequenceNode):
            node.flow_style = not any(isinstance(item, dict) for item in data)
        elif isinstance(node, yaml.MappingNode):
            node.flow_style = "mean" in data or "seed" in data  # An estimate or a citation.
        return node


def _bytes_of(path: Path) -> bytes:
    if path.is_dir():
        raise InputError("It is a folder. Name a bank's YAML file, or give a run as --from.")
    if not path.is_file():
        raise InputError("There is no such file. Name a bank's YAML file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"It has over {MAX_BYTES:,} bytes. Name a bank's file, or shorten it.")
    return path.read_bytes()


def _parse(content: bytes, lines: dict[_Place, int]) -> Any:
    try:
        root = yaml.compose(content, _Loader)
        return _plain(root, (), lines) if root else None
    except yaml.MarkedYAMLError as error:
        marks = filter(None, [error.context_mark, error.problem_mark])
        span = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks))
        raise InputError(
            f"Line {span} is not valid YAML: {error.problem}. "
            "Indent with spaces, close every bracket, and quote any text that holds a colon."
        ) from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError, OverflowError):
        raise InputError("It is not text that YAML allows. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError("It is nested too deeply for a bank. Check its brackets.") from None


def _plain(node: yaml.Node, place: _Place, lines: dict[_Place, int]) -> Any:
    """The node as text, lists and tables. `lines` gains the line that each part starts on."""
    lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*place, index), lines) for index, item in enumerate(node.value)]
    table = {}
    for key_node, child in node.value:
        key, line = key_node.value, key_node.start_mark.line + 1
        if not isinstance(key, str):
            raise InputError(f"Line {line} has brackets for a key. Put the text in quotes.")
        key = key.lower() if "properties" in _schema(place) else key
        if first := lines.get((*place, key)):
            raise InputError(
                f"Line {line} repeats the key {key!r} of line {first}. "
                "Remove one, or start a new skill or step with a dash."
            )
        lines[*place, key] = line
        value = _plain(child, (*place, key), lines)
        if _schema((*place, key)).get("type") == "array" and not isinstance(value, list):
            value = [] if value is None else [value]
        if len(place) == 2 and key in ("name", "origin") and isinstance(value, str):
            value = folded(value)
        table[key] = value
    return table


def _schema(place: _Place) -> dict[str, Any]:
    """The JSON schema of what a bank holds at this place, which is empty if it holds nothing."""
    schema = whole = _whole_schema()
    for part in place:
        inner = schema.get("properties", {}).get(part, {})
        inner = schema.get("items", {}) if isinstance(part, int) else inner
        inner = inner.get("anyOf", [inner])[0]
        schema = whole["$defs"].get(inner.get("$ref", "").rpartition("/")[2], inner)
    return schema


def _contents(document: Any) -> Any:
    if not isinstance(document, dict) or "format" not in document:
        raise InputError(f"It is not a bank. Start it with `format: {FORMAT}`, then `skills:`.")
    if document.keys() == {"format", "data"} and document["format"] in _RUN_FORMATS:
        return document["data"]  # One of a run's own banks/NNN.json.
    if (version := document.pop("format")) not in _FORMATS:
        raise InputError(
            f"It has format {version!r:.40} and this cosplay reads up to {FORMAT}. "
            f"Write `format: {FORMAT}`, or upgrade cosplay."
        )
    if document.keys() <= {"version"}:
        raise InputError("It has no `skills:`. Add them, or `skills: []` for an empty bank.")
    return document


def _whereabouts(place: _Place, document: Any, lines: dict[_Place, int]) -> list[str]:
    """The line, the skill and the field, as far as each is known."""
    around = (place[:depth] for depth in range(len(place), 0, -1))
    parts = [f"line {lines[known]}" for known in around if known in lines][:1]
    match place:
        case ("skills", int(index), *rest) if "skills" in document:
            skill = document["skills"][index]
            name = skill.get("name") if isinstance(skill, dict) else None
            parts.append(f"skill {name or index + 1!r:.70}")
            place = tuple(rest)
    field = " ".join(f"#{part + 1}" if isinstance(part, int) else part for part in place)
    return [*parts, field[:80]] if field else parts


def _is_unknown_key(problem: ErrorDetails) -> bool:
    return problem["type"] in ("extra_forbidden", "unexpected_keyword_argument")


def _complaint(problem: ErrorDetails) -> str:
    place = problem["loc"]
    value, context = problem["input"], problem.get("ctx", {})
    if _is_unknown_key(problem):
        return str(unknown("key", str(place[-1])[:80], _schema(place[:-1]).get("properties", ())))
    match problem["type"]:
        case "missing":
            return "It is missing. Add it."
        case _ if value is None:
            return "It is empty. Fill it in, or remove it."
        case "value_error":
            return str(context["error"])
        case "string_pattern_mismatch":
            return "It is not a valid name. Use lowercase letters, digits and single hyphens."
        case "too_long" | "string_too_long":
            return f"It is too long. Cut it from {len(value)} to at most {context['max_length']}."
        case "too_short" if place[-1] == "must":
            return "It has no conditions. Add one, such as `called includes search`."
        case "too_short":
            return "It has no steps. Add one, with `say:`, `move:` or both."
        case "model_type" | "dataclass_type":
            keys = ", ".join(_schema(place).get("properties", ()))
            return f"{value!r:.80} has no keys. Use some of: {keys}."
        case "string_type":
            return f"{value!r:.80} is not text. Put it in quotes."
    advice = problem["msg"].replace("Input should be", "Make it").partition(", unable")[0]
    return f"{value!r:.80} does not fit. {advice}."

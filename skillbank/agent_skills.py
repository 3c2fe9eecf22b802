"""A bank as Agent Skills: a folder for each skill, holding a `SKILL.md` that other agents load.

A skill's words and its sensors' code stay text, in the front matter and in the Markdown. The only
files ever replaced are those of an earlier export that nobody has edited since.
"""

import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from pathlib import Path

from ..traces.errors import InputError
from ..traces.records import TEXT
from .conditions import Either, StateCondition, tests_in
from .sensing import givers
from .skill import Bank, PlanStep, Sensor, Skill

MAX_DESCRIPTION = 1024
# Anthropic's validator refuses < and > in a description, so each use has another spelling.
_ANGLE_BRACKETS = {
    r"<[-=]+>": "↔",
    r"[-=]+>": "→",
    r"<-+(?![-\d.])": "←",
    r" ?<= ?": " at most ",
    r" ?>= ?": " at least ",
    r"<(/?[^\W\d][^<>]*+)(?<! )>": "\u2039\\1\u203a",
    r" ?< ?": " less than ",
    r" ?> ?": " more than ",
}
_WEIGHTS = (
    "Where a step has weights, multiply each by its fact, and play the remaining move with the "
    "highest sum. A test counts as 1 where it holds, and an absent fact as 0. A weight with `when` "
    "counts only in the states that pass that test."
)
_SENSORS = (
    "The task itself may not state every fact above. This Python code defines the others: before "
    "each move, `sense(view, memory)` gets the state's text and facts and the legal moves, and "
    "returns further facts of the state and of each move. `memory` lasts for one episode. The code "
    "is here to be read. cosplay runs it only in a sandbox, so do not run it outside one."
)


def export_agent_skills(bank: Bank, folder: str | os.PathLike[str]) -> list[Path]:
    """Write `folder/NAME/SKILL.md` for every skill, or for none if anything is in the way."""
    paths = [Path(folder, _name(skill), "SKILL.md") for skill in bank.skills]
    if Path(folder).is_file():
        raise InputError(f"{folder} is a file. Name a folder.")
    for path in paths:
        if paths.count(path) > 1:
            raise InputError(f"Two skills would both be exported as {path.parent}. Rename one.")
        if not _is_free(path):
            raise InputError(
                f"{path.parent} was not exported by cosplay, or has been edited since. "
                "Move it away, or name another folder."
            )
    for rank, (skill, path) in enumerate(zip(bank.skills, paths, strict=True), 1):
        page = _front_matter(skill, rank) + "\n\n".join(_paragraphs(skill, bank)) + "\n\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_sealed(page.encode()))
    return paths


def sensors_behind(skill: Skill, bank: Bank) -> tuple[Sensor, ...]:
    """The sensors that may give the skill its facts, as far as can be told without running any.

    They are those whose code names one of its facts. A sensor that names no skill's facts may
    compute their names, so it counts for every skill that uses a fact.
    """

    def facts_of(each: Skill) -> set[str]:
        return (each.needs | {test.fact for test in tests_in(each.ensures)}) - {TEXT}

    if not (facts := facts_of(skill)):
        return ()
    own = givers(bank.sensors, facts, ())
    claimed = givers(bank.sensors, facts.union(*map(facts_of, bank.skills)), ())
    return tuple(sensor for sensor in bank.sensors if sensor in own or sensor not in claimed)


def _is_free(path: Path) -> bool:
    home = path.parent
    if home.is_symlink() or path.is_symlink() or home.is_file():
        return False
    if not path.is_file():
        return not home.exists() or not any(home.iterdir())
    content = path.read_bytes().replace(b"\r\n", b"\n")
    return content == _sealed(content.rpartition(b"<!--")[0])


def _sealed(page: bytes) -> bytes:
    """The page with its own digest, by which a later export knows that it is untouched."""
    return b"%b<!-- cosplay export %b -->\n" % (page, sha256(page).hexdigest()[:16].encode())


def _name(skill: Skill) -> str:
    """Anthropic refuses a name that holds its own or Claude's, so each loses its last letter."""
    return re.sub("(?<=anthropi)c+|(?<=claud)e+", "", skill.name)


def _front_matter(skill: Skill, rank: int) -> str:
    return (
        f'---\nname: "{_name(skill)}"\ndescription: {_quoted(_description(skill))}\nmetadata:\n'
        f'  version: "{skill.version}"\n  priority: "{rank}"\n  origin: {skill.origin}\n---\n\n'
    )


def _description(skill: Skill) -> str:
    """The summary and the preconditions. A condition is never cut short, which would change it."""
    summary = _without_angle_brackets(skill.summary) or skill.name.replace("-", " ")
    when = ""
    if skill.requires:
        several = len(skill.requires) > 1
        tests = (
            f"({_in_words(each)})" if several and isinstance(each, Either) else _in_words(each)
            for each in skill.requires
        )
        when = f" Use when {' and '.join(tests)}."
        if len(summary + when) > MAX_DESCRIPTION:
            when = " Use when the conditions in this skill's body hold."
    return textwrap.shorten(summary, MAX_DESCRIPTION - len(when), placeholder="…") + when


def _in_words(condition: StateCondition) -> str:
    # Brackets inside quotes are text, and this escape means the same there.
    text = re.sub(
        r'"(?:[^"\\]|\\.)*"',
        lambda quoted: quoted[0].replace("<", r"\u003c").replace(">", r"\u003e"),
        str(condition),
    )
    return _without_angle_brackets(re.sub(" (?=[<>])", " is ", text))


def _without_angle_brackets(text: str) -> str:
    for pattern, spelling in _ANGLE_BRACKETS.items():
        text = re.sub(pattern, spelling, text)
    return _one_line(text)


def _paragraphs(skill: Skill, bank: Bank) -> Iterator[str]:
    yield f"# {skill.name}"
    if summary := _escaped(skill.summary):
        yield summary
    yield from _section("Use while all of these hold", skill.requires)
    yield "## Plan"
    yield "\n".join(f"{number}. {_step(step)}" for number, step in enumerate(skill.plan, 1))
    if any(step.move for step in skill.plan):
        yield "Narrow the legal moves by each condition in turn. Skip one that would leave none."
    if any(step.prefer for step in skill.plan):
        yield _WEIGHTS
    yield from _section("Expect afterwards", skill.ensures)
    yield from _section("Stop if any of these holds", skill.abort)
    yield from _section("Check each call", skill.checks)
    yield from _sensors(sensors_behind(skill, bank))
    yield "## Evidence"
    evidence = skill.evidence
    if gain := evidence.gain:
        yield f"Its last change moved the score by {gain.mean:+.4g} over {gain.n} paired episodes."
    else:
        yield "Not gated: its effect on the score has not been measured."
    if evidence.pass_rate is not None:
        yield f"Its effects held in {evidence.pass_rate:.0%} of {evidence.verified_on} segments."
    if about := _escaped(bank.about):
        yield f"About its bank: {about}"


def _sensors(sensors: Sequence[Sensor]) -> Iterator[str]:
    if sensors:
        yield from ("## Sensors", _SENSORS)
    for sensor in sensors:
        yield f"### {sensor.name}"
        yield f"It takes about {sensor.milliseconds} ms a move."
        yield _fenced(sensor.code)


def _section(title: str, conditions: Iterable[object]) -> list[str]:
    items = [f"- {_code(condition)}" for condition in conditions]
    return [f"## {title}", "\n".join(items)] if items else []


def _step(step: PlanStep) -> str:
    parts = [_escaped(step.say)]
    if step.move:
        parts.append(f"Conditions on the move: {', '.join(map(_code, step.move))}.")
    if step.prefer:
        weights = (_code(f"{weight:+g} {term}") for term, weight in step.prefer)
        parts.append(f"Weights: {', '.join(weights)}.")
    words = " ".join(parts).strip() or "Play any move."
    return f"{words} Keep to this for {step.repeat} moves." if step.repeat > 1 else words


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _quoted(text: str) -> str:
    """A YAML string with no `---`, which readers take for the end of the front matter."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", _one_line(text)).replace("---", r"--\x2d")
    return f'"{escaped}"'


def _escaped(text: str) -> str:
    """Markdown that reads as the text: no link, image, tag, heading or list can come of it."""
    inline = re.sub(r"[\\`*_\[\]<>&#~]", r"\\\g<0>", _one_line(text))
    return re.sub(r"^(\d+(?=[.)])|(?=[-+]))", r"\1\\", inline)


def _fenced(code: str) -> str:
    """A block that the code cannot close, since the fence is longer than any that it holds."""
    lines = re.sub(r"\r\n?", "\n", code).rstrip("\n")
    shown = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    return f"{fence}python\n{shown}\n{fence}"


def _code(condition: object) -> str:
    # Backticks occur only inside a condition's quotes, where this escape means the same.
    return "`" + _one_line(str(condition)).replace("`", r"\u0060") + "`"

"""Skills for the terminal: a bank, one skill with its history, and what changed in a bank."""

from collections.abc import Iterable
from difflib import SequenceMatcher

from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table

from ..graphs import Mined
from ..runtime.lineage import BankDiff, Excerpt, Revision, SkillHistory
from ..skillbank import Bank, Sensor, Skill, naming
from ..skillbank.search.archive import Ruling
from ..traces import Estimate
from ..traces.text import number, percent, plain
from .display import render, text, with_interval

_Row = tuple[str, str]
_MARKS = {" ": "", "+": "green", "-": "red"}
_JUDGES = {"paired": "", "shared": " in shared trials", "logs": " as estimated from logs"}


def gain_of(ruling: Ruling) -> str:
    return with_interval(ruling.gain, "+", ruling.confidence) + _JUDGES[ruling.judge]


@render.register
def _bank(bank: Bank) -> RenderableType:
    return bank_cards(bank)


def bank_cards(bank: Bank, code_lines: int | None = None) -> RenderableType:
    """`code_lines` is the most that is shown of each sensor."""
    title = (
        text(f"Bank version {bank.version}, highest priority first", "bold")
        if bank.skills
        else text(f"Bank version {bank.version} is empty: it has no skill yet.")
    )
    about = [text(bank.about)] if bank.about else []
    sensors = (_sensor_card(sensor, code_lines) for sensor in bank.sensors)
    return Group(title, *about, *map(_card, bank.skills), *sensors, "")


@render.register
def _history(history: SkillHistory) -> RenderableType:
    lineage = [_revision_row(revision) for revision in history.lineage]
    skills = [history.skill, *(revision.skill for revision in history.lineage)]
    traced = {skill.label for skill in skills}
    parents = dict.fromkeys(parent for skill in skills for parent in skill.parents)
    lineage += [("earlier", parent) for parent in parents if parent not in traced]
    excerpts = [*map(_excerpt_row, history.excerpts)]
    return Group(
        _card(history.skill),
        *map(_sensor_card, history.sensors),
        text("\nEvidence", "bold"),
        _grid(excerpts) if excerpts else "No segment is cited.",
        text("\nLineage, newest first", "bold"),
        _grid(lineage) if lineage else "It has no earlier version.",
    )


@render.register
def _diff(diff: BankDiff) -> RenderableType:
    parts = [_change(f"removed {was.label}", _rows(was), []) for was in diff.removed]
    parts += [_change(f"added {now.label}", [], _rows(now)) for now in diff.added]
    for was, now in diff.changed:
        names = " to ".join(dict.fromkeys([was.label, now.label]))
        parts.append(_change(f"changed {names}", _rows(was), _rows(now)))
    parts += [_change(f"dropped sensor {s.name}", _code(s), []) for s in diff.sensors_dropped]
    parts += [_change(f"added sensor {s.name}", [], _code(s)) for s in diff.sensors_added]
    parts += [
        _change(f"changed sensor {new.name}", _code(old), _code(new))
        for old, new in diff.sensors_changed
    ]
    if diff.reordered:
        parts.append("The order of priority changed.")
    title = text(f"From bank version {diff.old} to {diff.new}", "bold")
    return Group(title, *(parts or ["Nothing changed."]))


@render.register
def _mined(mined: Mined) -> RenderableType:
    if mined.tasks:
        return _from_conversations(mined)
    source = f"{mined.episodes} of {mined.found} episodes of {mined.game} ({mined.steps:,} steps)"
    if not mined.bank.skills:
        return text(f"No skill is supported by {source}. Try more episodes, with varied moves.")
    seed = " --seed NEW_SEED" if mined.saw_test_seeds else ""
    return Group(
        *map(_card, mined.bank.skills),
        text(f"Mined from {source}. Not gated: no game was played to test them."),
        text(f"Measure them with: cosplay eval {mined.game} --agent follower --bank FILE{seed}"),
    )


def _from_conversations(mined: Mined) -> RenderableType:
    kept = {skill.name for skill in mined.bank.skills}
    lines = [
        f"Read {mined.episodes} of {mined.found} conversations, on {mined.tasks} tasks, with "
        f"{mined.steps:,} calls and answers, {mined.tool_errors} tool errors and a mean score of "
        f"{number(mined.mean_score or 0)}. {mined.held_out} tasks were held out.",
        *(f"{each.name}: {each.detail}" for each in mined.written if each.name not in kept),
    ]
    if kept:
        lines.append("No agent has tried these skills yet. Try them with learn_skills(bank=...).")
    elif not mined.usage:
        lines.append("Statistics support no skill. To have a model read them, pass --writer MODEL.")
    else:
        lines.append("The writer wrote no skill that could be kept.")
    cards = *map(_card, mined.bank.skills), *map(_sensor_card, mined.bank.sensors)
    return Group(*cards, *map(text, lines))


def _card(skill: Skill) -> Panel:
    return _panel(f"{skill.name} v{skill.version}", _grid(_rows(skill)))


def _sensor_card(sensor: Sensor, most: int | None = None) -> Panel:
    time, *code = _code(sensor)
    if most and len(code) > most + 1:
        code[most:] = [("", f"[{len(code) - most} more lines, which `cosplay skills` shows]")]
    return _panel(f"sensor {sensor.name}", _grid([time, *code]))


def _code(sensor: Sensor) -> list[_Row]:
    """A row for each line, so that a diff marks only the lines that changed."""
    lines = sensor.code.replace("\r\n", "\n").rstrip("\n").expandtabs(4).split("\n")
    time = ("time", f"about {sensor.milliseconds} ms a move")
    return [time, *(("" if number else "code", line) for number, line in enumerate(lines))]


def _rows(skill: Skill) -> list[_Row]:
    evidence = skill.evidence
    rows = [("summary", skill.summary), ("requires", _listed(skill.requires) or "nothing")]
    for step in skill.plan:
        # Mined prose only spells out the conditions.
        say = "" if step.rules and step.say == naming.advice(step.rules) else step.say
        weights = str(step.prefer) if step.prefer else ""
        advice = "\n".join(filter(None, [say, _listed(step.move), weights])) or "any move"
        rows.append(("plan", advice + (f" (for {step.repeat} moves)" if step.repeat > 1 else "")))
    rows += [("ensures", _listed(skill.ensures)), ("abort", _listed(skill.abort))]
    rows += [("check", str(check)) for check in skill.checks]
    if logs := evidence.logs:
        shares = {
            "applied in": logs.applied,
            "broken in failed": logs.broken_in_failures,
            "broken in successful": logs.broken_in_successes,
        }
        lines = (f"{title}: {_share(share)}" for title, share in shares.items() if share)
        rows.append((f"on {logs.tasks} unseen tasks", "\n".join(lines)))
        cited = (f"{citation.batch} #{citation.seed}" for citation in evidence.segments)
        rows.append(("conversations", _listed(dict.fromkeys(cited))))
    if evidence.pass_rate is not None:
        rate = f"{percent(evidence.pass_rate)} of {evidence.verified_on} held-out segments"
        rows.append(("pass rate", rate))
    gain = with_interval(evidence.gain, "+", evidence.confidence) if evidence.gain else "not gated"
    standing = "from logs, and not yet tried" if evidence.logs and not evidence.gain else ""
    rows += [
        ("standing", standing or skill.standing),
        ("last gain", gain),
        ("origin", skill.origin),
    ]
    spans = (f"{first} to {last}" for first, last in skill.mined_on_test)
    rows.append(("test seeds seen", _listed(spans)))
    return [(name, value) for name, value in rows if value]


def _share(share: Estimate) -> str:
    span = f"{percent(share.low or 0)} to {percent(share.high or 0)}"
    return f"{percent(share.mean)} of {share.n} conversations ({span})"


def _excerpt_row(excerpt: Excerpt) -> _Row:
    cited = excerpt.citation
    where = f"{cited.batch}, seed {cited.seed}\nsteps {cited.start} to {cited.stop - 1}"
    if excerpt.reward is None:
        return where, "The episode is not here."
    return f"{where}, reward {plain(excerpt.reward)}", "\n".join(excerpt.moves) + "\n"


def _revision_row(revision: Revision) -> _Row:
    skill = revision.skill
    steps = "; then ".join(_listed(step.rules) or step.say or "any move" for step in skill.plan)
    lines = [skill.label, steps + (f" when {_listed(skill.requires)}" if skill.requires else "")]
    if revision.gain:
        lines.append(f"{revision.change}: {with_interval(revision.gain, '+')}")
    return f"round {revision.round}", "\n".join(lines) + "\n"


def _change(title: str, old: list[_Row], new: list[_Row]) -> RenderableType:
    grid = _grid([])
    for verb, start, stop, new_start, new_stop in SequenceMatcher(a=old, b=new).get_opcodes():
        was, now = old[start:stop], new[new_start:new_stop]
        for mark, rows in [(" ", now)] if verb == "equal" else [("-", was), ("+", now)]:
            for name, value in rows:
                grid.add_row(text(f"{mark} {name}"), text(value), style=_MARKS[mark])
    if old == new:
        grid.add_row("", "Only its lineage, mined prose or cited segments differ.")
    return _panel(title, grid)


def _panel(title: str, body: RenderableType) -> Panel:
    return Panel(body, title=text(title, "bold"), title_align="left", expand=False)


def _grid(rows: Iterable[_Row]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(overflow="fold")
    grid.add_column(overflow="fold")
    for name, value in rows:
        grid.add_row(text(name, "dim"), text(value))
    return grid


def _listed(conditions: Iterable[object]) -> str:
    return ", ".join(map(str, conditions))

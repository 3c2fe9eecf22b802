"""A run's banks over time: where a skill came from, what supports it, and what changed.

A bank may be a stranger's, so no citation in it ever leads outside the run's folder.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..skillbank.agent_skills import sensors_behind
from ..skillbank.edits import Kind
from ..skillbank.search.archive import BankReport
from ..skillbank.skill import Bank, Citation, Sensor, Skill
from ..traces.errors import InputError, unknown
from ..traces.folder import RunFolder
from ..traces.records import Episode, Step
from ..traces.statistics import Estimate
from ..traces.storage import load
from .reports import RoundReport, Run


@dataclass(frozen=True, slots=True)
class Revision:
    """A version of a skill, with the round and the gated change, if any, that made it."""

    skill: Skill
    round: int
    change: Kind | None = None
    gain: Estimate | None = None


@dataclass(frozen=True, slots=True)
class Excerpt:
    """What was played in a cited segment. It has no moves if the episode is not in the run."""

    citation: Citation
    moves: tuple[str, ...] = ()
    reward: float | None = None


@dataclass(frozen=True, slots=True)
class SkillHistory:
    """A skill with its evidence, and its lineage from itself back to its earliest ancestor.

    `sensors` are those of its bank that may give it facts.
    """

    skill: Skill
    excerpts: tuple[Excerpt, ...]
    lineage: tuple[Revision, ...]
    sensors: tuple[Sensor, ...] = ()


@dataclass(frozen=True, slots=True)
class BankDiff:
    """From one bank version to another. `changed` pairs each skill with what became of it.

    `sensors_changed` likewise pairs the sensors that kept their name and got other code.
    """

    old: int
    new: int
    added: tuple[Skill, ...]
    removed: tuple[Skill, ...]
    changed: tuple[tuple[Skill, Skill], ...]
    reordered: bool
    sensors_added: tuple[Sensor, ...] = ()
    sensors_dropped: tuple[Sensor, ...] = ()
    sensors_changed: tuple[tuple[Sensor, Sensor], ...] = ()


def bank_at(run: Run, version: int) -> Bank:
    """The bank as the round of that number left it, even if the round was then rolled back."""
    latest = max(len(run.rounds) - 1, 0)
    if not 0 <= version <= latest:
        raise InputError(f"{run.path} has no bank version {version}. Choose from 0 to {latest}.")
    return load(RunFolder(run.path).bank(version), Bank)


def skill_history(bank: Bank, name: str, run: Run | None = None) -> SkillHistory:
    """All that is known of a skill. Without the bank's run, that is what the skill itself says."""
    names = [skill.name for skill in bank.skills]
    if not names:
        raise InputError(f"The bank is empty, so it has no {name!r}. Name another bank or version.")
    if name not in names:
        raise unknown("skill", name, names)
    skill = bank[name]
    sensors = sensors_behind(skill, bank)
    if run is None:
        return SkillHistory(skill, tuple(map(Excerpt, skill.evidence.segments)), (), sensors)
    history = traced(skill, _revisions(run, bank.version), lambda cited: _steps(run, cited))
    return replace(history, sensors=sensors)


def traced(
    skill: Skill, revisions: Sequence[Revision], steps_of: Callable[[Citation], Sequence[Step]]
) -> SkillHistory:
    """Trace a skill through its run's revisions. `steps_of` reads a cited episode."""
    is_foreign = cites_another_run(skill, [each.skill for each in revisions if not each.round])
    excerpts = (_excerpt(c, () if is_foreign else steps_of(c)) for c in skill.evidence.segments)
    return SkillHistory(skill, tuple(excerpts), tuple(_lineage(skill, revisions)))


def cites_another_run(skill: Skill, brought: Sequence[Skill]) -> bool:
    """Whether the skill still cites what it did among those that the run was `brought`.

    Runs with the same seed give their episodes the same names, so a name proves nothing.
    """
    return any(skill.evidence.segments == first.evidence.segments for first in brought)


def diff(run: Run, old: int, new: int) -> BankDiff:
    """What changed from one bank version to another. Sensors pair by name."""
    was, now = ({s.name: s for s in bank_at(run, version).sensors} for version in (old, new))
    return replace(
        _diff_of_skills(run, old, new),
        sensors_added=tuple(sensor for name, sensor in now.items() if name not in was),
        sensors_dropped=tuple(sensor for name, sensor in was.items() if name not in now),
        sensors_changed=tuple(
            (was[name], sensor)
            for name, sensor in now.items()
            if name in was and was[name].id != sensor.id
        ),
    )


def _diff_of_skills(run: Run, old: int, new: int) -> BankDiff:
    """Skills pair by name, then by descent, since a change may have renamed one."""
    before, after = bank_at(run, old).skills, bank_at(run, new).skills
    if old > new:
        forward = _diff_of_skills(run, new, old)
        changed = tuple((now, was) for was, now in forward.changed)
        return BankDiff(old, new, forward.removed, forward.added, changed, forward.reordered)
    revisions = _revisions(run, new)

    removed = {skill.name: skill for skill in before}
    sources = {now.name: removed.pop(now.name) for now in after if now.name in removed}
    # A split-off skill stands above its parent's next version, which is met first from below.
    for now in reversed(after):
        ancestors = {revision.skill.label for revision in _lineage(now, revisions)}
        kin = (name for name, was in removed.items() if was.label in ancestors)
        if now.name not in sources and (name := next(kin, None)):
            sources[now.name] = removed.pop(name)
    pairs = [(sources[now.name], now) for now in after if now.name in sources]
    places = [before.index(was) for was, _ in pairs]
    return BankDiff(
        old,
        new,
        added=tuple(now for now in after if now.name not in sources),
        removed=tuple(removed.values()),
        changed=tuple((was, now) for was, now in pairs if was != now),
        reordered=places != sorted(places),
    )


def _revisions(run: Run, version: int) -> list[Revision]:
    folder = RunFolder(run.path)

    def search_of(round: int) -> BankReport:
        path = folder.report(round, "bank")
        return load(path, BankReport) if path.exists() else BankReport()

    return revisions_of(run.rounds, version, lambda n: load(folder.bank(n), Bank), search_of)


def revisions_of(
    rounds: Sequence[RoundReport],
    version: int,
    bank_of: Callable[[int], Bank],
    search_of: Callable[[int], BankReport],
) -> list[Revision]:
    """Every skill on the way to a bank version, oldest first, with those that no bank kept."""
    revisions: list[Revision] = []
    for report in rounds:
        if (report.kept and report.round < version) or report.round == version:
            search = search_of(report.round)
            revisions += [
                Revision(edit.skill, report.round, edit.kind, ruling.gain)
                for ruling in report.trials
                if ruling.verdict == "accepted"
                for edit in search.edits_of(ruling)
                if edit.kind not in ("retire", "reorder")
            ]
            known = {revision.skill.label for revision in revisions}
            skills = bank_of(report.round).skills
            revisions += [Revision(s, report.round) for s in skills if s.label not in known]
    return revisions


def _lineage(skill: Skill, revisions: Sequence[Revision]) -> Iterator[Revision]:
    # A name can be used again once it is free, so a parent is the latest earlier one so labelled.
    wanted = {skill.label}
    for revision in reversed(revisions):
        if revision.skill.label in wanted:
            wanted.remove(revision.skill.label)
            wanted.update(revision.skill.parents)
            yield revision


def _steps(run: Run, citation: Citation) -> Sequence[Step]:
    try:
        path = RunFolder(run.path).episode(citation.batch, citation.seed).resolve()
        inside = path.is_relative_to(run.path.resolve())
        return load(path, Episode).steps if inside else ()
    except (OSError, ValueError):
        return ()


def _excerpt(citation: Citation, steps: Sequence[Step]) -> Excerpt:
    if not 0 <= citation.start < citation.stop <= len(steps):
        return Excerpt(citation)
    cited = steps[citation.start : citation.stop]
    moves = tuple(step.move.text for step in cited)
    return Excerpt(citation, moves, sum(step.reward for step in cited))

"""Runs the learning loop on what was logged: `mine`, and `learn_from_traffic`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from ..agents.messages import read_messages
from ..agents.transcripts import FactsOf, episode_of
from ..runtime.play.conversations import Conversations, read_conversations
from ..runtime.play.logs import MAX_EPISODES, LoggedTask
from ..runtime.play.transcript_files import transcript_files
from ..runtime.progress import Progress
from ..runtime.sync import run_sync
from ..runtime.task_runs import LearnConfig
from ..skillbank.evidence.segments import Batches
from ..skillbank.library.library import DEFAULT_SCOPE, RETIRED, Change, Library
from ..skillbank.library.shelf import Shelf
from ..skillbank.propose.proposers import Statistics
from ..skillbank.search.archive import Written
from ..skillbank.search.held_out import FromHalfTheLogs
from ..skillbank.search.interfaces import flat
from ..skillbank.sensing import givers, sensed_anew
from ..skillbank.skill import MAX_SENSORS, Bank, Evidence, Sensor, Skill
from ..traces.errors import InputError
from ..traces.records import Episode, Usage
from .learning import LearnedSkills, Out, run_rounds

RECENT_TASKS, NEW_TASKS, MOST_ON_TRIAL, MOST_SHOWN = 200, 40, 8, 48
"""Traffic proposes from its latest tasks, once enough are new, while its trial has room."""
_NOT_FOR_LOGS = {"rounds", "concurrency", "max_attempts", "bank"}


@dataclass(frozen=True, slots=True)
class Mined:
    """A bank that has not been tried, from `episodes` of the `found` files or records.

    With `saw_test_seeds`, the bank can be scored only on other test seeds. Conversations are on a
    number of `tasks`, of which some were `held_out`, and have `tool_errors`.
    """

    game: str
    found: int
    episodes: int
    steps: int
    saw_test_seeds: bool
    bank: Bank
    tasks: int = 0
    held_out: int = 0
    tool_errors: int = 0
    mean_score: float | None = None
    written: tuple[Written, ...] = ()
    usage: tuple[Usage, ...] = ()


def mine(
    *paths: str | os.PathLike[str],
    episodes: int = MAX_EPISODES,
    fields: Mapping[str, str] | None = None,
    facts: FactsOf | None = None,
    out: Out = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Mined:
    """Mine up to `episodes` of the conversations or saved episodes there. `out` becomes a run.

    A `writer`, with the settings of `learn` that bear on it, reads conversations.
    """
    progress, config = progress or Progress(), _config(settings)
    files = [transcript_files(Path(path)) for path in paths]
    if any(files):
        if not all(files):
            raise InputError(
                "Conversations and saved episodes cannot be mined at once. Name one kind."
            )
        once = list({file.resolve(): file for own in files for file in own}.values())
        batches, found = read_conversations(once, fields or {}, episodes, facts, progress)
        return _from_conversations(batches, found, config, out, progress)
    task = LoggedTask([*map(Path, paths)], episodes, progress)
    if all(episode.messages for episode in task.read.values()):
        return _from_conversations(task.batches(), task.found, config, out, progress)
    if config.writer:
        raise InputError(
            f"These are episodes of {task.name}, and the writer mines only conversations. "
            f"Leave it out, or have it play: cosplay evolve {task.name} --writer MODEL"
        )
    bank = run_sync(run_rounds(task, [FromHalfTheLogs()], config, out, progress)).bank
    steps = sum(len(episode.steps) for episode in task.read.values())
    return Mined(task.name, task.found, len(task.read), steps, bool(task.tested), bank)


def learn_from_traffic(
    library: Library,
    scope: str = DEFAULT_SCOPE,
    *,
    promote: bool = True,
    facts: FactsOf | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> list[Change]:
    """Rule on the scope's skills by their scores, and put new ones on trial. Call it now and then.

    Without `promote`, a skill that proves itself waits for a person to approve it.
    """
    config, changes = _config(settings), library.review(scope, promote=promote)
    served, shelf = library.traffic.latest(scope, RECENT_TASKS), library.shelf(scope)
    room = MOST_ON_TRIAL - sum(offer.on_trial for offer in shelf.offers)
    if sum(not task.is_read for task in served) < NEW_TASKS or room <= 0:
        return changes
    bank, episodes = library.bank(scope, on_trial=True), []
    for each in served:
        messages = read_messages(each.messages)
        episode = episode_of(messages, each.score, each.feedback, str(each.number), facts)
        if episode.steps:  # Sensed here once, for all that follows.
            episodes.append(sensed_anew(replace(episode, seed=each.number), bank.sensors))
    task = Conversations({"traffic": episodes}, holds_out=False)
    retired = [entry for entry in library.entries(scope) if entry.status == "retired"]
    task.rules += "".join(
        f"\nThe skill {entry.skill.name} ({entry.skill.summary}) was {entry.reason}."
        for entry in sorted(retired, key=lambda entry: entry.time)[-MOST_ON_TRIAL:]
    )
    task.rules += "\nThe bank's sensors cannot be rewritten here. Add one with other facts."
    before, progress = _in_use(bank, episodes), progress or Progress()
    after = _learned(task, config.model_copy(update={"bank": before}), None, progress).bank
    library.traffic.mark_read(served)
    vetoed = (entry.skill for entry in retired if entry.reason == RETIRED)
    known = {*map(_policy, vetoed), *map(_policy, before.skills)}
    new = after.with_skills([s for s in after.skills if _policy(s) not in known][:room])
    return changes + library.add(_harmless(new, shelf, episodes, progress), scope, live=False)


def _harmless(new: Bank, shelf: Shelf, episodes: Sequence[Episode], progress: Progress) -> Bank:
    """The skills whose sensors can be added without changing what any other skill sees.

    A sensor runs in every task, and not only in those that explore.
    """
    views = [step.view for e in episodes for step in sensed_anew(e, new.sensors).steps]
    facts = {
        s.name: {f for view in views for f in view.sensed.get(s.name, ())} for s in new.sensors
    }
    taken = {fact for offer in shelf.offers for fact in offer.skill.needs}
    names, sensors, skills = {sensor.name for sensor in shelf.sensors}, list[Sensor](), []
    for skill in new.skills:
        own = [
            s
            for s in givers(new.sensors, skill.needs, views)
            if s not in (*shelf.sensors, *sensors)
        ]
        if len(names) + len(sensors) + len(own) > MAX_SENSORS:
            progress.warn(f"{skill.name} is left out, as its sensor has no room. Retire another.")
        elif any(sensor.name in names or facts[sensor.name] & taken for sensor in own):
            progress.warn(f"{skill.name} is left out, as its sensor would affect other skills.")
        else:
            sensors += own
            evidence = Evidence(segments=skill.evidence.segments)
            skills.append(skill.model_copy(update={"evidence": evidence}))
    return Bank(sensors=tuple(sensors), skills=tuple(skills))


def _config(settings: dict[str, Any]) -> LearnConfig:
    for key in settings.keys() & _NOT_FOR_LOGS:
        raise InputError(f"`{key}` is for tasks that can be run. Leave it out.")
    return LearnConfig.read(settings | {"rounds": 1})


def _learned(
    task: Conversations, config: LearnConfig, out: Out, progress: Progress
) -> LearnedSkills:
    """Statistics are judged on the held-out tasks, so a writer must not read their rulings."""
    config = config.model_copy(update={"rounds": task.rounds if config.writer else 1})
    learned = run_sync(
        run_rounds(task, [] if config.writer else [Statistics()], config, out, progress)
    )
    if learned.stopped_early:
        progress.warn(learned.stopped_early)
    return learned


def _from_conversations(
    batches: Batches, found: int, config: LearnConfig, out: Out, progress: Progress
) -> Mined:
    task, episodes = Conversations(batches, config.seed), flat(batches)
    learned = _learned(task, config, out, progress)
    return Mined(
        task.name,
        found,
        len(episodes),
        sum(len(episode.steps) for episode in episodes),
        False,
        learned.bank,
        tasks=len({episode.task for episode in episodes}),
        held_out=len({episode.task for episode in task.held_out}),
        tool_errors=sum(m.get("failed", False) for e in episodes for m in e.messages),
        mean_score=sum(episode.score or 0 for episode in episodes) / len(episodes),
        written=tuple({w.name: w for report in learned.rounds for w in report.written}.values()),
        usage=learned.usage,
    )


def _in_use(bank: Bank, episodes: Sequence[Episode]) -> Bank:
    """The skills that apply at the start or the end of these tasks. A scope may hold far more."""
    states = [step.view.known for e in episodes for step in (e.steps[0], e.steps[-1])]
    applying = (skill for skill in bank.skills if any(map(skill.applies, states)))
    return bank.with_skills(islice(applying, MOST_SHOWN))


def _policy(skill: Skill) -> str:
    return Bank(skills=(skill,)).policy_id()

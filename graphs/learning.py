"""Runs the learning loop on a task, round after round: `learn` and `learn_skills`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from ..agents.dialogues import FROM_LOGS
from ..agents.draft_checks import Checks
from ..agents.sampler import Sampler
from ..agents.transcripts import FactsOf
from ..agents.writer import Writer
from ..agents.writer_prompts import ON_TRIAL, few_cases
from ..llm.ledger import ENVIRONMENT
from ..runtime.plan import Plan, covers_a_round, plan_for
from ..runtime.play.tasks import Runner, Task, TasksFailedError
from ..runtime.play.tool_task import RunTask, ToolTask
from ..runtime.progress import Progress
from ..runtime.reports import RoundReport, Run
from ..runtime.results import Difference
from ..runtime.sync import run_sync
from ..runtime.task_runs import LearnConfig, open_task
from ..skillbank.propose.proposers import Statistics
from ..skillbank.search.archive import Archive, BankReport, Ruling
from ..skillbank.search.interfaces import Attempt, Proposer
from ..skillbank.search.policy import Mining
from ..skillbank.search.shared_trials import SharedTrials
from ..skillbank.skill import Bank
from ..traces.errors import BudgetSpentError, InputError
from ..traces.records import Episode, Usage
from ..traces.statistics import cautious_gaps, estimate
from ..traces.storage import load, save
from .search import Search
from .skill_bank import search_round, skill_bank_graph

T = TypeVar("T")
Out = str | os.PathLike[str] | None

FEWEST_CASES, FIRST_CASES = 16, 3
"""A budget is planned on the cost of the first few cases, so that one of them may fail."""
EPISODES, PAIRS, TEST_CASES, TEST_SHARE = 48, 48, 64, 0.2
"""The most cases that a round plays, that a round's trial plays, and that the test plays."""
_ON_TASKS, _ON_LOGS = Mining(replay=400, candidates=12), Mining(replay=0, candidates=64, changes=8)


@dataclass(frozen=True, slots=True)
class LearnedSkills:
    """The bank, every ruling on the way to it, and how many attempts were made and failed.

    `differences` has the sealed test, if the bank changed: its score less that of the bank that the
    run began with, on cases that nothing else has seen. `stopped_early` says if the budget ran out.
    """

    bank: Bank
    trials: tuple[Ruling, ...]
    attempts: int
    failed: int
    rounds: tuple[RoundReport, ...] = ()
    differences: tuple[Difference, ...] = ()
    usage: tuple[Usage, ...] = ()
    stopped_early: str | None = None


def learn_skills(
    run_task: RunTask[T], tasks: Sequence[T], *, facts: FactsOf | None = None, **settings: Any
) -> LearnedSkills:
    """`learn`, for an agent with tools.

    `run_task(task, bank)`, sync or async, returns the agent's messages, their score, and optionally
    feedback for the writer.
    """
    return run_sync(alearn_skills(run_task, tasks, facts=facts, **settings))


async def alearn_skills(
    run_task: RunTask[T], tasks: Sequence[T], *, facts: FactsOf | None = None, **settings: Any
) -> LearnedSkills:
    """`learn_skills`, for asynchronous callers."""
    return await alearn(ToolTask(run_task, tasks, facts), **settings)


def learn(task: Task, **settings: Any) -> LearnedSkills:
    """Learn a bank for any task. `alearn` and `LearnConfig` have the settings."""
    return run_sync(alearn(task, **settings))


async def alearn(
    task: Task,
    *,
    proposers: Sequence[Proposer] = (Statistics(),),
    out: Out = None,
    progress: Progress | None = None,
    **settings: Any,
) -> LearnedSkills:
    """`learn`, for asynchronous callers. The same `out` resumes. Without it, nothing is saved."""
    if task.cases is not None and task.cases < FEWEST_CASES:
        raise InputError(f"There are {task.cases} tasks. Give at least {FEWEST_CASES}.")
    config, progress = LearnConfig.read(settings), progress or Progress()
    learned = await run_rounds(task, proposers, config, out, progress)
    if config.rounds and not any(trial.verdict == "accepted" for trial in learned.trials):
        progress.warn(f"Nothing was learned. {learned.stopped_early or _why_not(learned)}")
    return learned


async def run_rounds(
    task: Task,
    proposers: Sequence[Proposer],
    config: LearnConfig,
    out: Out,
    progress: Progress,
) -> LearnedSkills:
    async with open_task(task, config, out, progress) as (runner, sampler):
        if sampler:
            proposers = [_writer(sampler, runner, config.rounds), *proposers]
        folder, ledger, run, stop = runner.folder, runner.ledger, Run(runner.folder.path), None
        tested = int(min(TEST_CASES, TEST_SHARE * ledger.budget.attempts / 2))
        cases = () if task.judge else runner.cases("test")[:tested]
        if not run.rounds:
            save(folder.report(0, "round"), RoundReport(0, None, {}, None, kept=True, bank=0))
        try:
            try:
                with ledger.saving(test=2 * len(cases)):
                    for round in range(len(run.rounds), config.rounds + 1):
                        if (
                            round > 1
                            and not task.judge
                            and _found_all(runner, round - 1, sampler is not None)
                        ):
                            break
                        await _round(runner, proposers, run.bank, round, config.rounds)
            except BudgetSpentError as spent:
                stop = f"Learning stopped after {len(run.rounds) - 1} rounds: {spent}"
            differences = await _test(runner, load(folder.bank(0), Bank), run.bank, cases)
        except TasksFailedError as error:
            bank = error.bank if error.bank.skills else run.bank
            raise TasksFailedError(str(error), bank) from None
        attempts = sum(usage.calls for usage in ledger.usage if usage.role == ENVIRONMENT)
        trials = tuple(trial for report in run.rounds for trial in report.trials)
        totals = attempts, runner.failed, tuple(run.rounds), differences, ledger.usage, stop
        save(folder.results, learned := LearnedSkills(run.bank, trials, *totals))
        return learned


def _writer(sampler: Sampler, runner: Runner, rounds: int) -> Writer:
    task, judged_on = runner.task, len(runner.cases("confirm"))
    remarks = [FROM_LOGS if task.judge else ON_TRIAL] if task.converses else []
    if judged_on < PAIRS:
        remarks.append(few_cases(judged_on))
    checks = Checks(sensors=task.converses, converses=task.converses)
    rules, warn = "\n\n".join([task.rules, *remarks]).strip(), runner.progress.warn
    return Writer(sampler, task.name, rules, rounds, runner.ledger, warn, checks=checks)


async def _round(
    runner: Runner, proposers: Sequence[Proposer], bank: Bank, round: int, rounds: int
) -> None:
    """Gather episodes, run the loop, and report."""
    task, folder, ledger, progress = runner.task, runner.folder, runner.ledger, runner.progress
    progress.stage(f"Round {round}: {'reading logs' if task.judge else 'running tasks'}")
    playing = Archive.before(round, folder).with_waiting(bank)
    if not task.judge and not ledger.knows_episode_cost:
        await task.gather(runner, playing, 1, FIRST_CASES)
    train, confirm = runner.cases("train"), runner.cases("confirm")
    wanted = Plan(min(EPISODES, len(train)), 0, min(PAIRS, 2 * len(confirm)))
    plan = wanted if task.judge else plan_for(round, rounds, wanted, folder, ledger, progress)
    if not plan.pairs:
        raise ledger.spent_error()
    outages: list[TasksFailedError] = []

    async def until_an_outage(attempts: Sequence[Attempt]) -> Sequence[Episode]:
        """The judge still rules on the earlier attempts, so that the error has what they taught."""
        try:
            return await runner.within_budget(attempts)
        except TasksFailedError as error:
            outages.append(error)
            return []

    if task.judge:
        search = Search(runner, proposers, [task.judge], _ON_LOGS, round)
    else:
        covers = partial(covers_a_round, ledger)
        paid = SharedTrials(until_an_outage, confirm, plan.pairs, plan.last, covers)
        search = Search(runner, proposers, [paid], _ON_TASKS, round)
    with ledger.journaling(folder.journal(round)):
        played = await task.gather(runner, playing, round, plan.episodes)
        loop = skill_bank_graph().compile(checkpointer=False)
        end = await search_round(loop, search, bank, played)
    if outages:  # The round has no report, so a resumed run goes on with its trial.
        raise TasksFailedError(str(outages[0]), end["bank"])
    report = end["archive"].now
    rulings, written = tuple(trial.ruling for trial in report.trials), tuple(report.written())
    finished = RoundReport(round, None, {}, None, True, round, trials=rulings, written=written)
    save(folder.report(round, "round"), finished)
    folder.journal(round).unlink(missing_ok=True)
    progress.round_finished(finished)


def _found_all(runner: Runner, round: int, has_writer: bool) -> bool:
    """Whether this round had seen every training case, and found nothing to try."""
    report = load(runner.folder.report(round, "bank"), BankReport)
    was_busy = report.trials or report.waiting or report.returned
    writer_failed = has_writer and not report.calls
    return not (was_busy or writer_failed) and round * EPISODES >= len(runner.cases("train"))


async def _test(
    runner: Runner, before: Bank, after: Bank, cases: Sequence[int]
) -> tuple[Difference, ...]:
    """Both banks play the test cases, as many as the budget covers."""
    if before.policy_id() == after.policy_id() or not cases:
        return ()
    runner.progress.stage("Testing what was learned", 2 * len(cases))
    banks = {"test-before": before, f"test-after-{after.policy_id()}": after}
    episodes = await runner.within_budget(
        [Attempt(batch, bank, case) for case in cases for batch, bank in banks.items()]
    )
    pairs = list(zip(episodes[::2], episodes[1::2], strict=False))
    old, new = ({p[n].seed: s for p in pairs if (s := p[n].score) is not None} for n in (0, 1))
    if len(old) + len(new) < 2 * len(pairs):
        runner.progress.warn(
            f"Of {len(pairs)} test cases, {len(pairs) - len(old)} failed with the first bank and "
            f"are left out, and {len(pairs) - len(new)} with the last and count as the worst score."
        )
    if not (gaps := cautious_gaps(old, new)):
        return ()
    gap = estimate(gaps)
    return (Difference("agent before", "agent after", gap.mean, (gap.low, gap.high), gap.n),)


def _why_not(learned: LearnedSkills) -> str:
    if learned.failed > learned.attempts / 10:
        return f"{learned.failed} of {learned.attempts} attempts failed. Correct `run_task`."
    if learned.trials:
        return (
            "No change that was tried was clearly better. "
            "Check that the agent is given the bank's advice, or add tasks."
        )
    if any(usage.role == "contract" for usage in learned.usage):
        return "The writer wrote no change that could be tried. See each round's `written`."
    return (
        "No change was worth trying. Name a `writer`, or have the agent call tools, and vary in "
        "calls and scores."
    )

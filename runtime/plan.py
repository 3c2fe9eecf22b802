"""Sizes each round to what is left of the budget, so that a run ends with a tested bank.

The settings are the most that a round does. If the rounds to come do not all fit, a run takes fewer
rounds before it takes smaller ones, and spends most of each on the shared trials.
"""

from dataclasses import dataclass

from ..llm.ledger import Ledger
from ..traces.folder import RunFolder
from ..traces.storage import load, save
from .progress import Progress

FEWEST_ROUNDS, SMALL_ROUND = 3, 40
"""The writer gets this many rounds to revise in, if each can have so many episodes."""
FEWEST_PAIRS, PAIRS = 8, 32
PLAY_SHARE, VALIDATION_SHARE = 0.2, 0.08


@dataclass(frozen=True, slots=True)
class Plan:
    """A round's episodes of play and of validation, and its pairs of episodes on trial.

    In the `last` round that the budget covers, every change on trial gets its verdict.
    """

    episodes: int
    validation: int
    pairs: int
    last: bool = False

    @property
    def total(self) -> int:
        return self.episodes + self.validation + 2 * self.pairs

    def within(self, affordable: float, rounds: int, done: int = 0) -> "Plan":
        """The plan of the next of so many rounds, which have `affordable` episodes between them.

        `done` counts the rounds before it.
        """
        if affordable < rounds * self.total:
            small = min(affordable // SMALL_ROUND, FEWEST_ROUNDS - done)
            rounds = int(min(max(affordable // self.total, small, 1), rounds))
        if (share := affordable / rounds) >= self.total:
            return Plan(self.episodes, self.validation, self.pairs, last=rounds == 1)
        episodes = min(self.episodes, int(max(PLAY_SHARE * share, min(share / 2, 4))))
        validation = min(self.validation, int(VALIDATION_SHARE * share))
        validation *= validation > 1  # One episode could not show that a round did harm.
        pairs = min(self.pairs, int(share - episodes - validation) // 2)
        pairs *= pairs >= min(FEWEST_PAIRS, self.pairs)
        return Plan(episodes, validation, pairs, last=rounds == 1)


def plan_for(
    round: int, rounds: int, wanted: Plan, folder: RunFolder, ledger: Ledger, progress: Progress
) -> Plan:
    """The round's plan. It is saved, so a resumed round goes on at the size that it began with."""
    if (path := folder.report(round, "plan")).exists():
        return load(path, Plan)
    affordable = ledger.affordable_episodes() if ledger.knows_episode_cost else float("inf")
    plan = wanted.within(affordable, rounds - round + 1, round - 1)
    if wanted.pairs and not plan.pairs and round > 1 and saved_plan(folder, round - 1).pairs:
        raise ledger.spent_error()
    if plan.total < wanted.total:
        parts = [f"{plan.episodes} episodes of play", f"{2 * plan.pairs} on trial"]
        *first, last = parts + [f"{plan.validation} of validation"] * bool(wanted.validation)
        progress.note(f"To fit the budget, round {round} has {', '.join(first)} and {last}.")
    if plan.pairs or wanted.validation:  # Otherwise the round cannot begin.
        save(path, plan)
    return plan


def covers_a_round(ledger: Ledger) -> bool:
    """Whether one more round of the smallest size fits. The writer's calls may have used it up."""
    return ledger.affordable_episodes() >= 3 * FEWEST_PAIRS or not ledger.knows_episode_cost


def saved_plan(folder: RunFolder, round: int) -> Plan:
    """The plan of a round that has begun. A round of format 1 has none, and counts as empty."""
    path = folder.report(round, "plan")
    return load(path, Plan) if path.exists() else Plan(0, 0, 0)

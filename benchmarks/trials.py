"""What each rule for admitting skills keeps of a simulated gain, and how often noise passes.

python benchmarks/trials.py gates [RUNS [ATTEMPTS]]
python benchmarks/trials.py noise [RUNS]

There are 8 candidates: 3 help, 3 do nothing and 2 harm. There are 40 tasks, each won or lost. In
log-odds, a task starts at a normal draw (mean -0.9, sd 1.2), and each effect adds 0.8 or -0.8.
"""

import asyncio
import logging
import sys
from concurrent.futures import ProcessPoolExecutor
from random import Random
from statistics import fmean

from scipy.special import expit

from cosplay.graphs import Task, learn
from cosplay.skillbank import Bank, Candidate, Edit, PlanStep, Proposal, Proposer, Skill
from cosplay.skillbank.search import gate
from cosplay.skillbank.search.archive import Archive, BankReport
from cosplay.skillbank.search.interfaces import Evidence, Scores
from cosplay.skillbank.search.shared_trials import SharedTrials
from cosplay.traces import Episode, GameSpec
from cosplay.traces.statistics import estimate

TASKS = 40
FIRST_SEED = 2_000_000  # The judge's risks were chosen on lower seeds.
EFFECTS = dict(zip("abcdefgh", [0.8] * 3 + [0] * 3 + [-0.8] * 2, strict=True))


class Simulated(Task):
    def __init__(self, seed, effects=EFFECTS, cases=TASKS):
        self.rng, self.effects, self.cases = Random(seed), effects, cases
        self.starts = [self.rng.gauss(-0.9, 1.2) for _ in range(cases)]

    def chance(self, names, case):
        return expit(self.starts[case] + sum(self.effects[name] for name in names))

    def rate(self, names):
        return fmean(self.chance(names, case) for case in range(self.cases))

    async def run(self, bank, case):
        won = self.rng.random() < self.chance(names_in(bank), case)
        return Episode(GameSpec("simulated"), case, "agent", float(won))

    async def episodes(self, attempts):
        return [await self.run(attempt.bank, attempt.case) for attempt in attempts]

    async def scores(self, banks, cases):
        return [Scores({c: (await self.run(b, c)).score for c in cases}, 0) for b in banks]


def names_in(bank):
    return [skill.name for skill in bank.skills]


def candidates(bank, rng):
    names = rng.sample(
        [name for name in EFFECTS if name not in names_in(bank)], 8 - len(bank.skills)
    )
    skills = (Skill(name=name, summary=name, plan=[PlanStep(say=name)]) for name in names)
    return [Candidate.of(bank, Edit("materialize", skill), written=True) for skill in skills]


async def shared_trials(task, attempts, rounds=1):
    bank, archive = Bank(), Archive()
    waiting = candidates(bank, task.rng)
    for round in range(1, rounds + 1):
        judge = SharedTrials(task.episodes, range(TASKS), attempts // 2 // rounds, round == rounds)
        evidence = Evidence(bank, archive, seed=task.rng.getrandbits(32), round=round)
        judgement = await judge.rule(waiting, evidence)
        bank, waiting = judgement.bank, judgement.waiting
        report = BankReport(pairs=tuple(judgement.pairs), waiting=tuple(waiting))
        archive = Archive((*archive.past, report))
    return bank


async def in_five_rounds(task, attempts):
    return await shared_trials(task, attempts, rounds=5)


async def one_at_a_time(task, attempts, admits=lambda trial: trial.verdict == "accepted"):
    bank = Bank()
    for candidate in candidates(bank, task.rng):
        cases, candidate = task.rng.sample(range(TASKS), attempts // 16), candidate.on(bank)
        trial = await gate.confirm(bank, candidate, task.scores, cases, confidence=0.997, margin=0)
        bank = candidate.bank if admits(trial) else bank
    return bank


async def any_higher_score(task, attempts):
    """The score to beat is the best so far, so each candidate has a whole ninth of the attempts."""
    cases, bank = task.rng.sample(range(TASKS), attempts // 9), Bank()

    async def score(bank):
        return sum((await task.scores([bank], cases))[0].scores.values())

    best = await score(bank)
    for candidate in candidates(bank, task.rng):
        if (new := await score(changed := candidate.on(bank).bank)) > best:
            bank, best = changed, new
    return bank


RULES = {
    "Shared trials": shared_trials,
    "Shared trials, spread over five rounds": in_five_rounds,
    "One at a time, at 99.7%": one_at_a_time,
    "Any higher score": any_higher_score,
}


def outcome(rule, attempts, seed):
    """The share of the reachable gain that was kept, and of the useless and harmful admitted."""
    task = Simulated(seed)
    kept = names_in(asyncio.run(RULES[rule](task, attempts)))
    base, best = task.rate([]), task.rate("abc")
    shares = (fmean(name in kept for name in names) for names in ("def", "gh"))
    return (task.rate(kept) - base) / (best - base), *shares


class Guesses(Proposer):
    phase = "written"

    async def propose(self, evidence):
        return Proposal(candidates(evidence.bank, Random(evidence.round)))


def claims(seed):
    """Whether a run on pure noise admits a skill, and whether its sealed test shows a gain."""
    logging.disable()
    task = Simulated(seed, dict.fromkeys(EFFECTS, 0), cases=100)
    learned = learn(task, proposers=[Guesses()], max_attempts=400, seed=seed)
    return bool(learned.bank.skills), any((gap.ci95[0] or 0) > 0 for gap in learned.differences)


def percent(values):
    found = estimate([float(value) for value in values])
    return f"{found.mean:.1%}" + (f" ± {100 * (found.high - found.mean):.1f}" if found.high else "")


def main(mode, runs=1000, attempts=320):
    seeds = range(FIRST_SEED, FIRST_SEED + int(runs))
    with ProcessPoolExecutor() as pool:
        if mode == "noise":
            admitted, claimed = zip(*pool.map(claims, seeds), strict=True)
            print(
                f"A skill is admitted in {percent(admitted)}, a gain claimed in {percent(claimed)}"
            )
            return
        print("| Rule | Attempts | Gain kept | Useless admitted | Harmful admitted |")
        for rule in RULES:
            settings = [rule] * len(seeds), [int(attempts)] * len(seeds)
            columns = zip(*pool.map(outcome, *settings, seeds, chunksize=50), strict=True)
            print(f"| {rule} | {attempts} | {' | '.join(map(percent, columns))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Shared trials, on a world whose true effects are known."""

import asyncio
from random import Random

import pytest

from cosplay.skillbank import Bank, Candidate, Edit, PlanStep, Skill
from cosplay.skillbank.search.archive import Archive
from cosplay.skillbank.search.interfaces import Evidence
from cosplay.skillbank.search.shared_trials import SharedTrials
from cosplay.traces import Choice, Episode, GameSpec, Move, Step, View

CASES = range(200)


def tip(name, *requires):
    return Skill(name=name, summary=name, requires=requires, plan=[PlanStep(say=name)])


def world(score, played=None, budget=None):
    """It rains on every fourth case. `score(names, case)` is None for an attempt that fails."""

    def episode(attempt):
        view = View("", {"rain": attempt.case % 4 == 0}, (Move(0, "go", {}),))
        names = {skill.name for skill in attempt.bank.applicable(view.known)}
        if (earned := score(names, attempt.case)) is None:
            return Episode(GameSpec("world"), attempt.case, "", None, "It crashed.")
        steps = (Step(0, view, Choice(0, "model"), earned),)
        return Episode(GameSpec("world"), attempt.case, "agent", earned, steps=steps)

    async def play(attempts):
        attempts = attempts if budget is None else attempts[: budget - len(played)]
        if played is not None:
            played.extend(attempts)
        return [episode(attempt) for attempt in attempts]

    return play


def noisy(effects, seed=0):
    """Cases differ far more than any effect, which only pairing can see past."""
    rng = Random(seed)
    return lambda names, case: case % 7 * 10 + rng.gauss(0, 0.5) + sum(map(effects.get, names))


def judge(play, *skills, pairs=96, last=True):
    candidates = [Candidate.of(Bank(), Edit("materialize", skill)) for skill in skills]
    trials = SharedTrials(play, CASES, pairs, last)
    judgement = asyncio.run(trials.rule(candidates, Evidence(Bank(), Archive())))
    return judgement, {trial.candidate.names[0]: trial for trial in judgement.trials}


@pytest.mark.parametrize("seed", range(3))
def test_helpful_skills_get_in_with_their_own_effects_and_harmful_ones_do_not(seed):
    effects, played = {"large": 3, "small": 1, "harmful": -1, "ruinous": -3}, []
    judgement, trials = judge(world(noisy(effects, seed), played), *map(tip, effects))
    assert {skill.name for skill in judgement.bank.skills} == {"large", "small"}
    assert [trials[name].verdict for name in ("harmful", "ruinous")] == ["rejected"] * 2
    for skill in judgement.bank.skills:
        assert skill.standing == "proven"
        assert skill.evidence.gain.mean == pytest.approx(effects[skill.name], abs=0.5)
    assert len(played) <= 96, "Clear cases are settled early."


def test_each_case_is_played_with_one_half_of_the_candidates_and_then_with_the_other():
    names, played = {*"abcdef"}, []
    judge(world(lambda names, case: 0, played), *map(tip, sorted(names)), pairs=16)
    assert len(played) == 32
    for one, other in zip(played[::2], played[1::2], strict=True):
        first, second = ({skill.name for skill in each.bank.skills} for each in (one, other))
        assert (one.case, first ^ second) == (other.case, names)


def test_a_skill_counts_only_where_its_trigger_fired():
    effects = {"umbrella": 2, "never": 0, "always": 1}
    skills = tip("umbrella", "rain == true"), tip("never", "snow == true"), tip("always")
    judgement, trials = judge(world(noisy(effects)), *skills)
    umbrella = trials["umbrella"]
    counted = [pair.case for pair in judgement.pairs if pair.sides.get(umbrella.candidate.id)]
    assert all(case % 4 == 0 for case in counted)
    assert (umbrella.verdict, umbrella.gain.n) == ("accepted", len(counted))
    assert umbrella.gain.mean == pytest.approx(2, abs=0.6), "Dry cases would dilute it to 0.5."
    assert (trials["never"].verdict, trials["never"].gain.n) == ("undecided", 0)


def test_failures_do_not_flatter_a_candidate():
    """Among the attempts that finish, the reckless skill always gains."""

    def score(names, case):
        if "reckless" in names:
            return 6 if case % 2 else None
        return 5 if case % 10 else 0

    judgement, trials = judge(world(score), tip("reckless"))
    assert not judgement.bank.skills
    assert trials["reckless"].gain.mean < 0


def test_failures_do_not_flatter_a_candidate_when_every_other_score_is_the_same():
    def score(names, case):
        if "reckless" in names:
            return None if case % 4 else 6
        return 5

    assert not judge(world(score), tip("reckless"))[0].bank.skills


def test_a_close_call_waits_unless_the_round_is_the_last():
    for last in (False, True):
        judgement, trials = judge(world(lambda names, case: 0), tip("idle"), pairs=16, last=last)
        assert trials["idle"].verdict == "undecided"
        assert bool(judgement.waiting) is not last


def test_a_budget_that_ends_within_a_pair_still_gives_verdicts():
    play = world(noisy({"good": 3}), [], budget=21)
    judgement, trials = judge(play, tip("good"), last=False)
    assert (trials["good"].verdict, len(judgement.pairs)) == ("accepted", 10)

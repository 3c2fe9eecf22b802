"""Segmentation, and the contracts and skills that are learned from segments."""

from dataclasses import replace
from itertools import pairwise
from random import Random

import pytest
from play import bank, episode, followed, planted, skill, view

from cosplay.skillbank.conditions import Change, parse
from cosplay.skillbank.evidence.boundaries import boundaries
from cosplay.skillbank.evidence.contracts import Instances
from cosplay.skillbank.evidence.segments import decode
from cosplay.skillbank.guard import fitting
from cosplay.skillbank.memory import steady_facts
from cosplay.skillbank.propose import clustering
from cosplay.traces.records import Choice, Episode, GameSpec, Step

HABITS = {"high": "u is highest", "low": "v is lowest", "sign": "w == mu"}
BANK = bank(*(skill(name, move, repeat=12) for name, move in HABITS.items()))


def moody(seed, mistakes=0.05):
    """An episode whose player changes habit with nothing to show it, and its true labels."""
    rng, labels = Random(seed), []
    while len(labels) < 30:
        labels += [rng.choice([name for name in HABITS if [name] != labels[-1:]])] * rng.randint(
            5, 9
        )
    habits = iter(labels)

    def player(seen):
        kept = fitting([parse(HABITS[next(habits)])], seen)
        return Choice(rng.randrange(4) if rng.random() < mistakes else rng.choice(kept), "model")

    return episode(planted("Sequence"), seed, player), labels[:30]


def decoded(skills, episodes, **more):
    steady = steady_facts(episodes)
    cuts = {("play", e.seed): boundaries(e, steady) for e in episodes}
    return decode(skills, {"play": episodes}, cuts, **more)


def changes(labels):
    return {index for index, (one, two) in enumerate(pairwise(labels), start=1) if one != two}


def test_planted_boundaries_are_found_to_within_a_step():
    hits = found = true = 0
    for played, labels in map(moody, range(40)):
        ours = changes([s.skill for s in decoded(BANK, [played]) for _ in s.steps])
        hits += sum(bool(ours & {cut - 1, cut, cut + 1}) for cut in changes(labels))
        found, true = found + len(ours), true + len(changes(labels))
    assert 2 * hits / (found + true) >= 0.8


def test_labels_come_from_play_and_not_from_what_the_player_claims():
    played, labels = moody(0, mistakes=0)
    boasts = [
        replace(s, choice=replace(s.choice, skill="low", intention="low")) for s in played.steps
    ]
    stretches = decoded(BANK, [replace(played, steps=tuple(boasts))])
    ours = [stretch.skill for stretch in stretches for _ in stretch.steps]
    assert sum(one == other for one, other in zip(ours, labels, strict=True)) >= 26


def test_boundaries_follow_steady_facts_rewards_and_aims_but_not_restless_facts():
    steps = [
        Step(n, view({}, tick=n, wing=n >= 4), Choice(0, "model", skill="a" * (n >= 12)), n == 7)
        for n in range(16)
    ]
    played = Episode(GameSpec("any"), 0, "player", 1, steps=tuple(steps))
    assert boundaries(played, steady_facts([played])) == {4, 8, 12}


def test_a_habit_that_no_skill_explains_becomes_a_candidate():
    known = bank(BANK["low"])
    stretches = decoded(known, [moody(seed)[0] for seed in range(30)])
    skills = [candidate.edits[0].skill for candidate in clustering.propose(known, stretches)]
    leads = {str(each.plan[0].move[0]) for each in skills}
    assert leads == {"u is highest", "w == mu"}


DIG = bank(skill("dig", "deep == true", origin="statistics"))


def digging(seed, pays=True):
    """Digging deep finds gold, if it pays. The clock runs whatever is played."""
    rng, steps, gold = Random(seed), [], 0
    for tick in range(24):
        seen = view({"deep": True}, {"deep": False}, {"deep": False}, gold=gold, tick=tick)
        move = 0 if tick // 8 != 1 else rng.randrange(3)
        steps.append(Step(tick, seen, Choice(move, "model"), 0))
        gold += pays and move == 0
    final = {"gold": gold, "tick": 24}
    return Episode(GameSpec("any"), seed, "player", gold, steps=tuple(steps), final_facts=final)


def test_a_contract_is_a_change_that_the_skill_brings_about():
    learned = with_contract(DIG, DIG["dig"], decoded(DIG, [digging(n) for n in range(20)]))
    assert learned.ensures == (Change("gold", "rises"),)
    assert learned.evidence.pass_rate == 1


def test_a_contract_is_verified_on_episodes_that_it_was_not_fitted_to():
    instances = Instances.of(DIG, DIG["dig"], decoded(DIG, [digging(n) for n in range(20)]))
    fitted = {stretch.seed for stretch in instances.learning.segments}
    assert fitted.isdisjoint(stretch.seed for stretch in instances.held_out.segments)
    fluke = decoded(DIG, [digging(n, pays=n in fitted) for n in range(20)])
    assert Instances.of(DIG, DIG["dig"], fluke).candidates()
    learned = with_contract(DIG, DIG["dig"], fluke)
    assert (learned.ensures, learned.evidence.pass_rate) == ((), None)


@pytest.mark.parametrize("claim", ["gold >= 0", "tick rises", "gold falls"])
def test_a_claimed_effect_that_is_idle_or_false_is_dropped(claim):
    instances = Instances.of(DIG, DIG["dig"], decoded(DIG, [digging(n) for n in range(20)]))
    assert instances.verified((parse(claim), parse("gold rises"))).ensures == (parse("gold rises"),)


def test_the_fact_that_ends_a_skill_is_not_taken_for_its_effect():
    skills = bank(skill("high", "u is highest", requires=["p < 50"]), skill("low", "u is lowest"))
    stretches = decoded(skills, followed(planted("Regimes"), skills, 150, threshold=50))
    assert [with_contract(skills, each, stretches).ensures for each in skills.skills] == [(), ()]


def with_contract(skills, learner, segments):
    instances = Instances.of(skills, learner, segments)
    return instances.verified(next(iter(instances.candidates()), learner.ensures))

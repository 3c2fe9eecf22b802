from collections import Counter
from random import Random

import numpy as np
from doors import GAME
from play import bank, followed, skill, view

from cosplay.skillbank import edits
from cosplay.skillbank.conditions import parse
from cosplay.skillbank.evidence.credit import TRUST, Experience, z_scores
from cosplay.skillbank.follower import Follower
from cosplay.skillbank.guard import fitting
from cosplay.skillbank.propose import mining

MENU = view(*({"size": size} for size in range(4)))


def picks(skills):
    follower = Follower(skills, Random(0))
    return [follower(MENU).move for _ in range(400)]


def test_two_banks_on_one_seed_make_the_same_move_wherever_both_allow_it():
    free, held = picks(bank()), picks(bank(skill("small", "size <= 2")))
    assert all(one == other for one, other in zip(free, held, strict=True) if one <= 2)
    assert sorted(Counter(held)) == [0, 1, 2]
    assert min(Counter(held).values()) > 110


def test_no_two_candidates_would_have_played_alike():
    old = bank(skill("rich", "coins >= 5, coins is highest, door is lowest"))
    experience = Experience.of(followed(GAME, old, 60))
    banks = [old, *(edit.bank for edit in mining.propose(old, experience, 32))]
    views = [step.view for step in experience.steps]
    ways = {
        str([fitting(s.plan[0].move if (s := b.in_charge(v)) else (), v) for v in views])
        for b in banks
    }
    assert len(ways) == len(banks) > 2


def test_the_look_ahead_counts_only_as_far_as_real_returns_bear_it_out():
    nothing, steady = np.resize([1.0, -1.0], 100), np.ones(100)

    def support(*estimates):
        return z_scores(np.column_stack(estimates)[:, None], np.ones((100, 1)))[0, 0]

    assert support(nothing, nothing, steady) == TRUST
    assert support(steady, nothing, nothing) == 10


def test_a_persons_contract_outlasts_a_change_to_the_plan():
    old = skill("rich", "coins >= 5", ensures=["left falls"])
    [edit] = edits.replan(bank(old), old, [parse("coins is highest")]).edits
    assert (edit.kind, edit.skill.ensures) == ("refine", old.ensures)

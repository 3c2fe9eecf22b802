"""Weights, and conditions joined by "or"."""

from random import Random

import pytest
from pydantic import ValidationError

from cosplay.skillbank import Bank, PlanStep, Skill, edits
from cosplay.skillbank.guard import fitting
from cosplay.skillbank.lint import mistakes
from cosplay.skillbank.propose.terms import fresh
from cosplay.traces import Move, View

MOVES = [
    {"lines": 0, "bump": -2, "kind": "hold"},
    {"lines": 1, "bump": 1, "kind": "drop", "safe": True},
    {"lines": 2, "bump": 4, "kind": "drop"},
]
VIEW = View("this or that", {"height": 9}, tuple(Move(n, "", m) for n, m in enumerate(MOVES)))


def skill(name="a", **fields):
    return Skill(**{"name": name, "summary": "", "plan": [{"say": "Go."}]} | fields)


@pytest.mark.parametrize(
    ("step", "kept"),
    [
        ({"prefer": {"lines": 1, "bump": -0.7}}, [0]),
        ({"prefer": {"lines": 3, "bump": -1}}, [0, 1, 2]),
        ({"prefer": {"lines": 0.3, "bump": -0.1}}, [0, 1, 2]),
        ({"move": ["lines > 0"], "prefer": {"bump": -1}}, [1]),
        ({"prefer": {"safe": 1, "kind": 5}}, [1]),
        ({"prefer": {"kind == hold": 2.5, "lines": 1}}, [0]),
        ({"prefer": {"bump": -1, "lines when height > 8": 4}}, [2]),
        ({"prefer": {"bump": -1, "lines when height > 9": 4}}, [0]),
        ({"move": ["kind == hold or lines >= 2"]}, [0, 2]),
    ],
)
def test_the_highest_sum_wins_among_the_moves_that_the_conditions_leave(step, kept):
    step = PlanStep(**step)
    assert fitting(step.rules, VIEW) == kept
    assert PlanStep.model_validate_json(step.model_dump_json()) == step


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("height > 10 or height == 9", True),
        ("height > 10 OR absent == 1", False),
        ('text contains "s or t"', True),
        ("text == or or height < 10", True),
    ],
)
def test_or_holds_where_any_test_does(condition, holds):
    assert skill(requires=[condition]).applies(VIEW.known) is holds


def test_a_contract_may_promise_either_effect():
    either = skill(ensures=["holes falls or height < 5"])
    ends = [({"holes": 1, "height": 9}), ({"holes": 2, "height": 4}), ({"holes": 2, "height": 9})]
    assert [either.delivered({"holes": 2}, end) for end in ends] == [True, True, False]


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        ({"prefer": ["lines"]}, "has no weights"),
        ({"prefer": {"lines": "many"}}, "plain number"),
        ({"prefer": {"lines": float("inf")}}, "plain number"),
        ({"prefer": {"lines is highest": 1}}, "cannot have a weight"),
        ({"move": ["lines is highest or bump < 0"]}, "Use `prefer`"),
        ({"move": ["lines rises or bump < 0"]}, "does not fit here"),
    ],
)
def test_a_mistake_names_its_fix(step, complaint):
    with pytest.raises(ValidationError, match=complaint):
        PlanStep(**step)


def test_the_facts_of_weights_and_alternatives_are_checked_against_the_game():
    step = {"move": ["lines > 0 or Bump < 0"], "prefer": {"kind": 1, "lines when heigth > 1": 1}}
    found = mistakes(Bank(skills=[skill(plan=[step])]), [VIEW])
    assert [(m.kind, m.fact) for m in found] == [
        ("spelling", "Bump"),
        ("type", "kind"),
        ("unseen fact", "heigth"),
    ]


@pytest.mark.parametrize("names", ["cba", "ad", "dbe", "b", "cab"])
def test_the_edits_between_two_banks_lead_from_one_to_the_other(names):
    bank = Bank(skills=[skill(name, summary=name) for name in "abc"])
    goal = Bank(skills=[skill(name, summary=name * (1 + (name == "b"))) for name in names])
    assert edits.between(bank, goal).bank.policy_id() == goal.policy_id()
    assert edits.between(bank, bank) is None


def random_menus(count=200):
    rng = Random(0)

    def move(number):
        return Move(number, "", {name: rng.randint(0, 5) for name in ("risk", "gain", "noise")})

    return [View("", {}, tuple(map(move, range(8)))) for _ in range(count)]


def test_a_fresh_bank_of_weights_begins_by_playing_as_the_mined_one_does():
    mined = skill(plan=[{"move": ["risk is lowest", "gain is highest"]}], origin="statistics")
    views = random_menus()
    [[step]] = [each.plan for each in fresh(Bank(skills=[mined]), views, None).skills]
    assert not step.move
    agrees = [{*fitting(step.rules, v)} <= {*fitting(mined.plan[0].rules, v)} for v in views]
    assert sum(agrees) > 0.9 * len(views)


def test_a_fresh_bank_prefers_nothing_where_there_was_no_skill():
    views = random_menus()
    [[step]] = [each.plan for each in fresh(Bank(), views, None).skills]
    assert all(len(fitting(step.rules, view)) == len(view.moves) for view in views)

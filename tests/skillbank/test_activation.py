from dataclasses import replace

import pytest
from play import bank, skill, view

from cosplay.skillbank.activation import begin, review

CALM = {"danger": 0, "room": 5, "gold": 0}
BANK = bank(
    skill("flee", "a is lowest", requires=["danger == 1"]),
    skill(
        "dig",
        "a is highest",
        repeat=8,
        requires=["room > 0"],
        ensures=["gold rises"],
        abort=["danger >= 2"],
    ),
)


def after(moves, dry_spell=0, start=CALM, **changes):
    active = begin(BANK, "dig", 10, view({}, **start))
    now = replace(view({}, **start | changes), dry_spell=dry_spell)
    return review(BANK, active, 10 + moves, now)


@pytest.mark.parametrize(
    ("moves", "changes", "ending", "passed"),
    [
        (8, {}, "done", False),
        (8, {"gold": 1}, "done", True),
        (2, {"gold": 1}, "succeeded", True),
        (2, {"danger": 2}, "aborted", False),
        (2, {"room": 0}, "inapplicable", False),
        (2, {"danger": 1}, "outranked", False),
        (4, {"dry_spell": 4}, "stalled", False),
    ],
)
def test_each_reason_ends_a_skill_and_its_contract_is_checked(moves, changes, ending, passed):
    segment = after(moves, **changes)
    assert (segment.start, segment.stop) == (10, 10 + moves)
    assert (segment.ending, segment.passed) == (ending, passed)


def test_a_skill_goes_on_while_nothing_has_changed():
    assert after(3, dry_spell=9) is None
    assert after(2, start=CALM | {"danger": 1}) is None


def test_an_empty_contract_neither_passes_nor_fails():
    assert BANK["flee"].delivered(CALM, CALM) is None


def test_an_effect_that_was_already_true_is_no_success():
    rich = bank(skill("hoard", "a is highest", ensures=["gold >= 0"]))
    assert review(rich, begin(rich, "hoard", 0, view({}, **CALM)), 1, view({}, **CALM)) is None

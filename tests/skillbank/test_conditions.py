import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from play import skill, view
from pydantic import ValidationError

from cosplay.skillbank.conditions import TRENDS, Change, Comparison, Extreme, Relation, parse
from cosplay.skillbank.evidence.vocabulary import fits, holding
from cosplay.skillbank.guard import fitting, following
from cosplay.traces import InputError

seeded = settings(derandomize=True, deadline=None)
OPERATORS = st.sampled_from(["==", "!=", "<", "<=", ">", ">="])
NUMBERS = st.booleans() | st.integers(-9, 9) | st.floats(allow_nan=False, allow_infinity=False)


def comparisons(names, texts):
    on_text = st.builds(Comparison, names, st.sampled_from(["==", "!="]), texts)
    return st.builds(Comparison, names, OPERATORS, NUMBERS) | on_text


def on_moves(names, texts):
    extremes = st.builds(Extreme, names, st.sampled_from(["lowest", "highest"]))
    return comparisons(names, texts) | extremes | st.builds(Relation, names, OPERATORS, names)


ANY, FEW = st.text(max_size=20), st.sampled_from("abc")
FACTS = st.dictionaries(FEW, st.integers(-2, 2) | st.booleans() | FEW)
VIEWS = st.builds(lambda m, s: view(*m, **s), st.lists(FACTS, min_size=1, max_size=6), FACTS)


@seeded
@given(on_moves(ANY, ANY) | st.builds(Change, ANY, st.sampled_from(list(TRENDS))))
def test_any_condition_reads_back_as_written(condition):
    assert parse(str(condition)) == condition


@seeded
@given(st.text() | st.text('ab1 <=!$."\\-e'))
def test_any_text_is_a_condition_or_is_refused(text):
    try:
        condition = parse(text)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert parse(str(condition)) == condition


@pytest.mark.parametrize(
    "text", ["", "holes", "holes = 3", "a < b", "a < 1e999", "a < 1 and b < 2", "__import__('os')"]
)
def test_a_malformed_condition_is_quoted_in_its_error(text):
    with pytest.raises(InputError) as error:
        parse(text)
    assert repr(text) in str(error.value)


@pytest.mark.parametrize("text", ["a == 1", "a != 1", "a < 1", "b == x", "b != x"])
def test_an_absent_or_mistyped_fact_meets_no_condition(text):
    assert not parse(text).holds({})
    assert not parse(text).holds({"a": "1", "b": 1})


@pytest.mark.parametrize("field", [{"requires": ["a rises"]}, {"ensures": ["a is lowest"]}])
def test_a_condition_of_the_wrong_kind_is_refused(field):
    with pytest.raises(ValidationError, match="does not fit here"):
        skill("odd", "a is lowest", **field)


@seeded
@given(st.builds(Comparison, FEW, OPERATORS, st.integers(-2, 2)), st.integers(-3, 3))
def test_a_test_or_its_opposite_holds(test, value):
    assert test.holds({test.fact: value}) != test.opposite().holds({test.fact: value})


@seeded
@given(st.lists(on_moves(FEW, FEW), max_size=4), VIEWS)
def test_the_guard_narrows_and_never_empties(conditions, seen):
    kept = fitting(conditions, seen)
    assert kept
    assert set(kept) <= set(fitting(conditions[:-1], seen))
    assert kept == [index for index, fit in enumerate(following(conditions, seen)) if fit == 1]


@seeded
@given(on_moves(FEW, FEW), comparisons(FEW, FEW), st.lists(VIEWS, min_size=1, max_size=4))
def test_mining_reads_conditions_as_the_guard_does(condition, test, views):
    pools = [range(len(seen.moves)) for seen in views]
    expected = [n in fitting([condition], v) for v in views for n in range(len(v.moves))]
    assert fits([condition], views, pools)[:, 0].tolist() == expected
    states = [seen.facts for seen in views]
    assert holding([test], states)[:, 0].tolist() == [test.holds(state) for state in states]


def test_a_condition_that_no_move_meets_is_skipped():
    seen = view({"a": 1, "b": 5}, {"a": 2, "b": 3}, {"a": 2, "b": 4}, cue=2)
    assert fitting([parse("a > 7"), parse("a == $cue"), parse("b is highest")], seen) == [2]

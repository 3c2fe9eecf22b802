from play import bank, skill, view

from cosplay.skillbank.propose import early_endings
from cosplay.traces.records import Choice, Episode, GameSpec, Step

BANK = bank(skill("rush", "speed is highest"))


def walk(gaps, speeds=3, by="guard"):
    """An episode at full speed, which ends at the last of these gaps."""
    moves = [{"speed": speed} for speed in range(speeds)]
    choice = Choice(speeds - 1, by, skill="rush")
    steps = (Step(turn, view(*moves, gap=gap), choice, 1.0) for turn, gap in enumerate(gaps))
    return Episode(GameSpec("walk"), 0, "player", len(gaps), steps=tuple(steps))


def falls(**how):
    return [walk([9] * length + [2], **how) for length in range(5, 11)]


def test_each_other_move_is_proposed_for_the_states_where_play_ends():
    proposed = list(early_endings.propose(BANK, falls()))
    assert [str(edit) for edit in proposed] == [
        "materialize: speed is lowest when gap == 2",
        "materialize: speed == 1 when gap == 2",
    ]
    assert all(each.bank.skills == (each.edits[0].skill, *BANK.skills) for each in proposed)


def test_nothing_is_proposed_without_an_early_end_that_the_bank_caused_or_among_many_moves():
    assert not list(early_endings.propose(BANK, [walk([9] * 7 + [2])] * 6))
    assert not list(early_endings.propose(BANK, falls(by="random")))
    assert not list(early_endings.propose(BANK, falls(speeds=12)))

import json

import pytest
from play import bank, skill, view

from cosplay.agents.draft_sensors import Bench
from cosplay.agents.drafts import read_changes
from cosplay.skillbank import Bank
from cosplay.skillbank.lint import mistakes
from cosplay.traces import Choice, Episode, GameSpec, Step

VIEWS = [
    view({"lines": 1, "side": "left"}, {"lines": 0, "side": "right"}, piece=p, height=h, full=False)
    for p, h in [("T", 3), ("L", 5)]
]


def written(move="lines is highest", **fields):
    return bank(skill("mine", move, **fields))


@pytest.mark.parametrize(
    ("skills", "ending"),
    [
        (written(requires=["piece == t"]), "Write `piece == T`."),
        (written(abort=["earlier.piece != l"]), "Write `earlier.piece != L`."),
        (written("side == Left"), "Write `side == left`."),
        (written(requires=['height == "3"']), "Write `height == 3`."),
        (written(requires=['full == "false"']), "Write `full == false`."),
        (written(requires=["Height > 3"]), "Write 'height'."),
        (written("height is lowest"), "Put it under `requires`."),
        (written(requires=["lines > 0"]), "Put it under a step's `move`."),
        (written(ensures=["lines rises"]), "Put it under a step's `move`."),
        (written("side == $lines"), "Name a fact of the state there."),
        (written(requires=["height == tall"]), "such as 3, 5. Compare it with a value like those."),
        (written(requires=["full == no"]), "such as false. Compare it with a value like those."),
        (written(requires=["piece > 1"]), "such as T, L. Compare it with a value like those."),
        (written("side is lowest"), "Test them with == or !=."),
        (written("side < $piece"), "Test them with == or !=."),
        (written(ensures=["piece rises"]), "Test them with == or !=."),
        (written("lines == $piece"), "Name facts of one type."),
    ],
)
def test_a_certain_slip_ends_with_its_fix(skills, ending):
    [mistake] = mistakes(skills, VIEWS)
    assert mistake.certain
    assert mistake.message.startswith("In mine, `") and mistake.message.endswith(ending)


@pytest.mark.parametrize(
    ("skills", "part"),
    [
        (written(requires=["heigth > 3"]), "Write 'height' if you meant that."),
        (written("door == $cue"), "'door', which has not been shown"),
        (written(requires=["piece == Z"]), "Check it against: T, L."),
        (written(requires=["piece == t"], origin="statistics"), "Write `piece == T`."),
    ],
)
def test_what_more_play_could_clear_is_not_certain(skills, part):
    [mistake] = mistakes(skills, VIEWS)
    assert not mistake.certain and part in mistake.message


def test_case_is_no_slip_in_a_game_that_gives_it_a_meaning():
    views = [view({"lines": 0}, piece=piece) for piece in "pPQ"]
    assert not any(mistake.certain for mistake in mistakes(written(requires=["piece == q"]), views))


def test_sound_conditions_are_no_slips():
    sound = written(
        "side != left, lines <= $height, side == $first.piece",
        requires=["piece == T", "height > 90", "full == true", "earlier.height == 4"],
        ensures=["piece changes", "height falls"],
    )
    assert mistakes(sound, VIEWS) == []


def test_a_model_is_told_of_its_slip_and_the_skill_is_not_kept():
    reply = json.dumps({"name": "left", "plan": [{"move": ["side == Left"]}]})
    steps = tuple(Step(0, each, Choice(0, "random"), 0) for each in VIEWS)
    bench = Bench(Bank(), [Episode(GameSpec("game"), 0, "player", 0, steps=steps)])
    skills, [returned] = read_changes(reply, bench)
    assert not skills and returned.detail.endswith("Write `side == left`.")
    assert read_changes(reply.replace("Left", "left"), bench)[0]

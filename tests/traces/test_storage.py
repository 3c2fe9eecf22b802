import gzip
import json

import pytest

from cosplay.traces.errors import InputError
from cosplay.traces.records import (
    Answer,
    Choice,
    Episode,
    GameSpec,
    Group,
    Move,
    Prompt,
    Step,
    Tokens,
    Turn,
    View,
)
from cosplay.traces.storage import RUN_FORMAT, load, save

FACTS = {"flag": True, "count": 1, "ratio": 1.0, "name": "1"}
VIEW = View("h\u00e9llo \U0001f3b2\n", FACTS, (Move(7, "seven", FACTS), Move("7", "text", {})))
EPISODE = Episode(
    GameSpec("game", options=FACTS),
    seed=2**32 - 1,
    seat="north",
    score=0.1 + 0.2,
    steps=(Step(0, VIEW, Choice(1, "model", words='"hi"'), -1.5),),
    turns=(Turn("7", '"hi"'),),
    final_facts=FACTS,
)


@pytest.mark.parametrize("name", ["episode.json", "episode.json.gz"])
def test_a_record_comes_back_unchanged(tmp_path, name):
    path = tmp_path / "new" / name
    save(path, EPISODE)
    loaded = load(path, Episode)
    assert loaded == EPISODE
    assert [type(value) for value in loaded.final_facts.values()] == [bool, int, float, str]
    assert list(path.parent.iterdir()) == [path]


def test_a_list_is_stored_as_plain_json_that_names_its_format(tmp_path):
    answer = Answer("a", Tokens((1, 2), (3, 4), ((3, 5), (4,))), 0.5)
    groups = [Group("action", Prompt("system", "user"), (answer,), None, held_out=True)]
    path = tmp_path / "groups.json.gz"
    save(path, groups, list[Group])
    assert load(path, list[Group]) == groups
    assert json.loads(gzip.decompress(path.read_bytes()))["format"] == RUN_FORMAT


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    path = tmp_path / "episode.json"
    path.write_text(json.dumps({"format": RUN_FORMAT + 1, "data": {"anything": "else"}}))
    with pytest.raises(InputError, match=rf"episode.json has format {RUN_FORMAT + 1}.*Upgrade"):
        load(path, Episode)


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="emptied"),
        pytest.param(lambda content: content[: len(content) // 2], id="cut short"),
        pytest.param(lambda content: content[:10] + b"\xff" * 20 + content[30:], id="overwritten"),
        pytest.param(lambda content: b"[]", id="another file"),
    ],
)
@pytest.mark.parametrize("name", ["episode.json", "episode.json.gz"])
def test_a_corrupt_file_is_named(tmp_path, name, damage):
    path = tmp_path / name
    save(path, EPISODE)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=rf"{name} is unreadable.*Restore it"):
        load(path, Episode)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.json is missing"):
        load(tmp_path / "gone.json", Episode)


@pytest.mark.parametrize(
    ("data", "message"),
    [({"action": []}, r"action\S* is \[\]"), ({}, "action is missing"), (3, "the content is 3")],
)
def test_a_wrong_field_is_named(tmp_path, data, message):
    path = tmp_path / "turn.json"
    path.write_text(json.dumps({"format": RUN_FORMAT, "data": data}))
    with pytest.raises(InputError, match=rf"turn\.json: {message}"):
        load(path, Turn)

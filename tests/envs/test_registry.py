import sys

import pytest

from cosplay.envs.catalogue import catalogue
from cosplay.envs.games.tetris.game import Tetris
from cosplay.envs.registry import canonical, game_names, make
from cosplay.envs.table import first_table
from cosplay.traces.errors import InputError
from cosplay.traces.records import GameSpec

SOURCE = """
from cosplay.envs.games.tetris.game import Tetris

def make(size=1):
    env = Tetris()
    env.size = size
    return env

def not_a_game():
    return {}
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "my_game.py").write_text(SOURCE)
    return path


@pytest.fixture
def plug_ins(file, monkeypatch):
    """Installs a distribution, as pip would, for the length of a test."""
    (folder := file.parent / "my_games-1.0.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: my-games\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(
        "[cosplay.games]\nmy-game = my_game:make\nbroken = absent:make\ntetris = absent:make\n"
    )
    monkeypatch.syspath_prepend(file.parent)


def test_names_are_forgiving_and_a_typo_gets_a_suggestion():
    assert canonical("Candy_Crush") == "candy-crush"
    with pytest.raises(InputError, match="Did you mean 'tetris'"):
        canonical("tetriss")


def test_a_file_has_one_name_from_any_directory(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    assert canonical("my_game.py:make") == f"{file.resolve()}:make"


def test_a_factory_in_a_file_gets_its_options(file):
    assert make(GameSpec(f"{file}:make", options={"size": 3})).size == 3


@pytest.mark.parametrize(
    ("suffix", "settings", "message"),
    [
        ("", {}, "names no factory"),
        (":maek", {}, "Did you mean 'make'"),
        (":not_a_game", {}, "returned a dict"),
        (":make", {"options": {"colour": 1}}, "Its options are: size"),
        (":make", {"facts": "paper"}, "only one level of facts"),
        (".gone.py:make", {}, "There is no file"),
    ],
)
def test_refuses_a_wrong_file_factory_or_option(file, suffix, settings, message):
    with pytest.raises(InputError, match=message):
        make(GameSpec(f"{file}{suffix}", **settings))


def test_reports_a_file_that_does_not_import(file):
    file.write_text("import absent")
    with pytest.raises(InputError, match=r"failed to import: .*absent"):
        make(GameSpec(f"{file}:make"))


def test_finds_installed_plug_ins(plug_ins):
    assert {"my-game", "broken"} < set(game_names())
    assert make(GameSpec("my-game")).size == 1
    with pytest.raises(InputError, match="The plug-in broken failed"):
        make(GameSpec("broken"))


def test_a_plug_in_cannot_replace_a_built_in_game(plug_ins):
    assert game_names().count("tetris") == 1
    assert isinstance(make(GameSpec("tetris")), Tetris)


def test_a_file_imports_the_modules_beside_it(file, monkeypatch):
    monkeypatch.setattr("sys.path", sys.path[:])
    (main := file.with_name("main.py")).write_text("from rules_beside import make")
    file.rename(file.with_name("rules_beside.py"))
    assert make(GameSpec(f"{main}:make")).size == 1


def test_a_factory_that_raises_is_located_and_does_not_hide_other_games(file, monkeypatch):
    file.write_text("def make(size=1):\n    return size + 'a'")
    with pytest.raises(InputError, match=r"TypeError.*my_game.py, line 2.*'size': 2"):
        first_table(GameSpec(f"{file}:make", options={"size": 2}))
    monkeypatch.setattr("cosplay.envs.catalogue.game_names", lambda: [f"{file}:make", "tetris"])
    assert [game.seats for game in catalogue().games] == [None, 1]

from pathlib import Path

import pytest

from cosplay.traces.errors import InputError
from cosplay.traces.folder import RunFolder


def test_a_folder_has_one_holder_at_a_time(tmp_path):
    folder = RunFolder(tmp_path / "new" / "run")
    with folder.claimed(), pytest.raises(InputError, match="Another process"), folder.claimed():
        pass
    with folder.claimed():
        assert folder.path.is_dir()


def test_a_failure_lets_go_of_the_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), RunFolder(tmp_path).claimed():
        raise ZeroDivisionError
    with RunFolder(tmp_path).claimed():
        pass


def test_somebody_elses_files_are_left_alone(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(InputError, match="holds other files"), RunFolder(tmp_path).claimed():
        pass
    with pytest.raises(InputError, match="is a file"), RunFolder(notes).claimed():
        pass
    assert list(tmp_path.iterdir()) == [notes]
    assert notes.read_text() == "mine"


def test_runs_begun_together_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = {RunFolder.fresh("game").path for _ in range(3)}
    assert paths == set(Path("runs").iterdir())
    assert len(paths) == 3


@pytest.mark.parametrize("name", ["ALE/Pong-v5", "../up", "a:b"])
def test_any_game_name_gives_a_folder_directly_under_runs(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert RunFolder.fresh(name).path.parent == Path("runs")


def test_a_file_named_runs_is_explained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs").touch()
    with pytest.raises(InputError, match="runs is a file"):
        RunFolder.fresh("game")

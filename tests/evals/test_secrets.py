"""No secret reaches a run's folder or an error, and a key's variable stays with its server."""

import gzip
import pickle
from pathlib import Path

import pytest
from doors import GAME, quick

from cosplay.cli.settings import gather
from cosplay.evals import EvolveConfig, evolve
from cosplay.graphs import TasksFailedError
from cosplay.skillbank import Bank
from cosplay.traces import BudgetSpentError, InputError, Usage
from cosplay.traces.secrets import redacted, withheld

LEAKY = """

def make(api_key, database, level):
    game = Doors()
    advance = game.advance

    def leaking(action):
        if game.number % 7 == 0 and game.number < 2**29:
            raise RuntimeError(f"{api_key} {database} {os.environ['JUDGE_TOKEN']} was refused")
        return advance(action)

    game.advance = leaking
    return game
"""


def test_options_and_errors_are_stored_without_their_secrets(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("JUDGE_TOKEN", "from-the-environment")
    (file := tmp_path / "leaky.py").write_text(Path(GAME.rpartition(":")[0]).read_text() + LEAKY)
    options = {"api_key": "hunter2", "database": "postgres://me:swordfish@db/x", "level": "seven"}
    config = EvolveConfig.read(quick(game=f"{file}:make", options=options))
    run = evolve(config, tmp_path / "run").run
    files = [path for path in run.rglob("*") if path.is_file()]
    stored = b"".join(
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in files
    )
    for text in (stored.decode(errors="replace"), caplog.text):
        assert "$JUDGE_TOKEN was refused" in text
        assert not any(word in text for word in ("hunter2", "swordfish", "from-the-environment"))
    assert b"seven" in stored
    assert evolve(config.model_copy(update={"rounds": 2}), run).rounds[-1].round == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GET https://x.test/a?api_key=abc&b=1", "GET https://x.test/a?api_key=[hidden]&b=1"),
        ("Authorization: Bearer abcdefghijkl.", "Authorization: Bearer [hidden]"),
        ("bad key sk-proj-abcdefghijklmnopq", "bad key [hidden]"),
        ("the red key opens http://x.test/door", "the red key opens http://x.test/door"),
    ],
)
def test_what_looks_like_a_key_is_hidden(text, expected):
    assert redacted(text) == expected


def test_a_games_own_keys_and_tokens_are_no_secrets():
    options = {
        "key": "red",
        "token": "X",
        "max_tokens": 5,
        "secret_word": "apple",
        "level": "a-long-level-name",
    }
    assert withheld(options) == options
    assert withheld({"token": "abcdefghij"}) != withheld({"token": "abcdefghik"})


def test_a_keys_variable_does_not_follow_a_flag_to_another_server(tmp_path):
    (file := tmp_path / "lab.toml").write_text(
        'base_url = "https://lab.test/v1"\nkey_variable = "LAB_KEY"\n'
    )
    assert gather({"config": file, "model": "m"})[0]["key_variable"] == "LAB_KEY"
    assert "key_variable" not in gather({"config": file, "base_url": "https://other.test/v1"})[0]


def test_a_quoted_false_is_false(tmp_path):
    (file := tmp_path / "c.toml").write_text('dry_run = "false"\njson = "no"\nno_train = "false"')
    settings, job = gather({"config": file})
    assert (job.dry_run, job.json, settings["train"]) == (False, False, True)
    file.write_text('dry_run = "perhaps"')
    with pytest.raises(InputError, match="Set it to true or false"):
        gather({"config": file})


@pytest.mark.parametrize(
    "error",
    [
        BudgetSpentError("spent", (Usage("a", "b"),)),
        TasksFailedError("no", Bank()),
        InputError("x"),
    ],
)
def test_errors_survive_pickling(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))

"""What was stored in each format still opens, whole.

When a format is added, store a sample of it with: python tests/test_formats.py
"""

import os
import shutil
from pathlib import Path
from tempfile import gettempdir

import pytest
from extras import needs
from mock_endpoint import MockEndpoint
from runs import Interruption, Listener, episodes, first_option

from cosplay.evals import EvalConfig, EvolveConfig, compare, evaluate, evolve, measuring
from cosplay.evals.evaluation import Evaluation
from cosplay.evals.evolution import Evolution
from cosplay.graphs import Run
from cosplay.runtime.opening import resumed
from cosplay.runtime.progress import Progress
from cosplay.skillbank import read_bank, write_bank
from cosplay.skillbank.search.archive import BankReport
from cosplay.traces import Group, InputError
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import Lesson
from cosplay.traces.storage import RUN_FORMAT, load
from cosplay.training.plan import TrainingJob

STORED = Path(__file__).with_name("formats")
SETTINGS = {
    "game": "game.py:Doors",
    "model": "hf:model",
    "embedder": "lexical",
    "concurrency": 1,
}


@pytest.fixture(params=range(1, RUN_FORMAT + 1))
def sample(request, tmp_path, monkeypatch):
    shutil.unpack_archive(STORED / f"{request.param}.tar.gz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_record_of_a_run_opens(sample):
    run, evolution = Run("run"), load(sample / "run/results.json", Evolution)
    assert [report.round for report in run.rounds] == [0, 1, 2]
    assert run.rounds == list(evolution.rounds)
    assert run.bank == evolution.bank == read_bank("bank.yaml")
    assert str(run.bank.skills[0].plan[0].move[0]) == "coins is highest"
    assert "action" in run.adapters
    assert run.usage[0].calls >= evolution.usage[0].calls > 0
    assert all(len(episode.steps) == 5 for episode in episodes(run.path))
    kinds = {"groups/action*": list[Group], "lessons/action*": list[Lesson]}
    kinds |= {"rounds/*/orders.json": list[TrainingJob], "rounds/*/bank.json": BankReport}
    for pattern, kind in kinds.items():
        records = [load(path, kind) for path in run.path.glob(pattern)]
        assert records
        assert all(records)


@needs("train")
def test_a_run_that_was_stopped_mid_round_resumes_and_its_eval_can_be_compared(sample):
    assert list(sample.glob("run/rounds/003/*.jsonl"))
    evolution = evolve(EvolveConfig(**SETTINGS, test_episodes=2), "run")
    assert evolution.rounds[3].training[0].seen
    evaluate(EvalConfig(**SETTINGS, from_run="run", episodes=2), out="again")
    assert compare("eval", "again").results[0].n == (2, 2)


@pytest.mark.parametrize("sample", [1], indirect=True)
def test_an_old_run_goes_on_with_the_prompts_and_rewards_that_it_had(sample):
    settings = resumed(EvolveConfig(**SETTINGS), RunFolder(sample / "run"), Progress())
    assert settings.preset == "small"
    assert (settings.lean_prompts, settings.training.following_fade) == (False, 1)


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """Folders that version 0.1.0 stored, on an endpoint and with a game of three files.

    `free` and `paid` are runs that were stopped in round 2. `eval` and `tetris` are evals.
    """
    shutil.unpack_archive(STORED / "1-endpoint.tar.gz", tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(measuring, "FREE_EPISODES", 2)
    with MockEndpoint(first_option) as server:
        yield server


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in Path(folder).glob("episodes/*/*.gz")}


def on(server):
    return SETTINGS | {"game": "game.py:Prized", "model": "m", "base_url": server.url}


@pytest.mark.parametrize("run", ["free", "paid"])
def test_a_stopped_run_resumes_and_plays_no_episode_again(endpoint, run):
    given, saved = on(endpoint) if run == "paid" else {"game": "game.py:Prized"}, stamps(run)
    assert len(evolve(EvolveConfig(**given), run).rounds) == 3
    assert saved.items() < stamps(run).items()
    assert "not-a-real-token" not in Path(run, "run.json").read_text()


def test_a_secret_that_was_stored_in_the_clear_can_be_given_again(endpoint):
    config = EvolveConfig(game="game.py:Prized", options={"api_token": "not-a-real-token"})
    assert len(evolve(config, "free").rounds) == 3


def test_stored_evals_are_not_paid_for_again(endpoint, monkeypatch):
    monkeypatch.setattr("cosplay.agents.prompts.VERSION", 2)  # Other prompts are another agent.
    saved = stamps("tetris")
    evaluate(EvalConfig(**on(endpoint) | {"game": "tetris"}, episodes=1), out="tetris")
    evaluate(EvalConfig(**on(endpoint), episodes=2), out="eval")
    assert (endpoint.requests, stamps("tetris")) == ([], saved)


def test_stored_folders_are_not_taken_for_those_of_an_edited_game(endpoint):
    [stored] = load(Path("eval/results.json"), Evaluation).results
    Path("prize.py").write_text("FACTOR = 100")
    [result] = evaluate(EvalConfig(**on(endpoint), episodes=2), out="eval").results
    assert (result.mean, result.baselines[0].mean) == (
        100 * stored.mean,
        100 * stored.baselines[0].mean,
    )
    with pytest.raises(InputError, match="no longer plays its saved episodes"):
        evolve(EvolveConfig(**on(endpoint)), "paid")


def store():
    from conftest import CHAT_TEMPLATE, _model, _tokenizer
    from transformers import LlamaConfig

    if (STORED / f"{RUN_FORMAT}.tar.gz").exists():
        raise SystemExit(
            f"Format {RUN_FORMAT} has its sample, which must stay. Raise RUN_FORMAT first."
        )
    (home := Path(gettempdir(), "sample")).mkdir()
    os.chdir(home)
    shutil.copy(STORED.with_name("doors.py"), "game.py")
    shape = {"hidden_size": 8, "num_attention_heads": 2}
    _model(Path("model"), _tokenizer("<|start|>", "<|end|>", CHAT_TEMPLATE), LlamaConfig, shape)
    measuring.FREE_EPISODES = 2
    sizes = {"episodes": 2, "validation_episodes": 2, "test_episodes": 2, "teacher_episodes": 5}
    mining = {"effort": 0.01, "changes": 1, "gate_episodes": 8}
    training = {"groups": 5, "rank": 1, "max_lessons": 10, "horizon": 0}
    config = EvolveConfig(**SETTINGS, **sizes, teacher="follower", mining=mining, training=training)
    write_bank(evolve(config.over({"rounds": 2}), "run").bank, "bank.yaml")
    evaluate(EvalConfig(**SETTINGS, from_run="run", episodes=2), out="eval")
    with pytest.raises(Interruption):
        evolve(config.over({"rounds": 3}), "run", progress=Listener("groups for action", after=2))
    for cache in [*home.glob("__pycache__"), home / "run/qdrant"]:
        shutil.rmtree(cache)
    shutil.make_archive(STORED / str(RUN_FORMAT), "gztar", home)
    shutil.rmtree(home)


if __name__ == "__main__":
    store()

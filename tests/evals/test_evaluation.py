import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest
from doors import GAME, TURNS, quick
from mock_endpoint import MockEndpoint
from runs import Interruption, Listener, episodes, first_option, obedient

from cosplay.evals import EvalConfig, EvolveConfig, compare, evaluate, evolve
from cosplay.runtime.config.resolving import resolved
from cosplay.runtime.reports import Manifest
from cosplay.traces.errors import CosplayError, InputError
from cosplay.traces.folder import RunFolder
from cosplay.traces.storage import save


def result_of(out, progress=None, **settings):
    config = EvalConfig.read({"game": GAME, "concurrency": 1, "episodes": 6} | settings)
    [result] = evaluate(config, out=out, progress=progress).results
    return result


@pytest.fixture(scope="module")
def evolution(tmp_path_factory):
    return evolve(EvolveConfig.read(quick()), tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize("model", [False, True])
def test_a_failed_episode_is_counted_and_never_scored(tmp_path, model):
    with MockEndpoint(first_option) as server:
        agent = {"model": "mock", "base_url": server.url} if model else {"agent": "random"}
        whole = result_of(tmp_path / "whole", **agent)
        broken = {"options": {"broken": 3}, "max_failures": 0.5}
        result = result_of(tmp_path / "run", listener := Listener(), **broken, **agent)
    survivors = {s: score for s, score in zip(whole.seeds, whole.scores, strict=True) if s % 3}
    assert (result.episodes, result.failed) == (4, 2)
    assert dict(zip(result.seeds, result.scores, strict=True)) == survivors
    assert result.mean == fmean(survivors.values())
    expected = r"2 of 6 episodes failed: RuntimeError: the hinge broke \(doors\.py, line \d+\)"
    assert re.fullmatch(expected, listener.warnings[0])
    assert {episode.score for episode in episodes(tmp_path / "run") if episode.error} == {None}


def test_no_episode_finishing_is_an_error_and_no_result(tmp_path):
    with pytest.raises(CosplayError, match=r"the hinge broke.*No episode finished"):
        result_of(tmp_path, agent="random", options={"broken": 1})
    assert not (tmp_path / "results.json").exists()


def test_a_model_scores_the_same_at_any_concurrency(tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 1)
    one, two = (
        result_of(tmp_path / str(n), model=f"hf:{tiny_model}", concurrency=n) for n in (1, 2)
    )
    assert one == two
    assert (one.model_share, one.style, one.guard) == (1, "brief", True)


def test_no_model_call_is_paid_for_twice(tmp_path):
    with MockEndpoint(first_option) as server:
        model = {"model": "mock", "base_url": server.url}
        expected, cost = result_of(tmp_path / "straight", **model), len(server.requests)
        with pytest.raises(Interruption):
            result_of(tmp_path / "resumed", Listener("cosplay", after=2), episodes=2, **model)
        assert result_of(tmp_path / "resumed", **model) == expected
    assert len(server.requests) == 2 * cost


def test_the_follower_of_a_run_scores_as_it_did_in_the_run(evolution, tmp_path):
    result = result_of(tmp_path, agent="follower", from_run=evolution.run)
    [expected] = (row for row in evolution.results if row.agent == "follower")
    assert result.scores == expected.scores[:6]
    assert result.bank_version == evolution.bank.version
    assert result.baselines[0].seeds == result.seeds


def test_a_bank_serves_another_model(evolution, tmp_path):
    with MockEndpoint(obedient) as server:
        model = {"model": "mock", "base_url": server.url}
        bare = result_of(tmp_path / "bare", **model)
        skilled = result_of(tmp_path / "skilled", from_run=evolution.run, **model)
    assert skilled.mean > bare.mean
    assert (skilled.guard, skilled.model_share) == (False, 1)


def test_a_run_never_decides_where_requests_go(tmp_path):
    with MockEndpoint(first_option) as server:
        settings = quick(model="mock", base_url=server.url, guard="on", episodes=1)
        run = evolve(EvolveConfig.read(settings), tmp_path / "run").run
        server.requests.clear()
        with pytest.raises(InputError, match="Pass --base-url"):
            result_of(tmp_path / "eval", from_run=run)
        assert not server.requests


def test_runs_and_evals_are_not_mixed_up(evolution, tmp_path):
    with pytest.raises(InputError, match="Evaluate it on that game"):
        result_of(tmp_path, game="tetris", from_run=evolution.run)
    with pytest.raises(InputError, match="was made by `evolve`"):
        result_of(evolution.run, agent="random")
    result_of(tmp_path, agent="random")
    with pytest.raises(InputError, match="was begun with agent = 'random'"):
        result_of(tmp_path, agent="first")
    with pytest.raises(InputError, match="is an eval"):
        result_of(tmp_path / "other", from_run=tmp_path)


def test_a_game_that_is_edited_between_two_evals_is_loaded_again(tmp_path):
    source, file = Path(GAME.rpartition(":")[0]).read_text(), tmp_path / "edited.py"
    means = []
    for reward in (1, 2):
        file.write_text(source.replace('{"player": reward}', f'{{"player": {reward}}}'))
        means.append(result_of(tmp_path / "run", game=f"{file}:Doors", agent="random").mean)
    assert means == [TURNS, 2 * TURNS]


def test_a_config_made_in_python_gives_the_commands_own_errors():
    with pytest.raises(InputError, match="Did you mean 'episodes'"):
        EvalConfig(game=GAME, episods=3)


def test_warnings_are_logged_when_nobody_listens(tmp_path, caplog):
    result_of(tmp_path, agent="random", options={"broken": 3}, max_failures=0.5)
    assert "2 of 6 episodes failed" in caplog.text


def test_a_run_that_has_gone_on_since_its_test_is_not_compared(evolution, tmp_path):
    run = shutil.copytree(evolution.run, tmp_path / "run")
    with pytest.raises(Interruption):
        evolve(EvolveConfig.read(quick(rounds=2)), run, progress=Listener("Round 2"))
    with pytest.raises(InputError, match="has gone on since it was tested"):
        compare(evolution.run, run)


def test_a_score_is_in_sample_unless_its_options_open_another_game_than_was_learned(tmp_path):
    source, file = Path(GAME.rpartition(":")[0]).read_text(), tmp_path / "few.py"
    file.write_text(source.replace('"name": "doors"', '"name": "doors", "starts": 3'))
    run = evolve(EvolveConfig.read(quick(game=f"{file}:Doors")), tmp_path / "run").run
    tested = {"game": f"{file}:Doors", "agent": "follower", "from_run": run}
    other = result_of(tmp_path / "other", options={"noisy": True}, **tested)
    assert (result_of(tmp_path / "same", **tested).in_sample, other.in_sample) == (True, False)
    assert result_of(tmp_path / "named", options={"noisy": False}, **tested).in_sample
    assert other.conditions == ("Facts: full.", "Options: noisy true.")


LEVELS = """
from cosplay.envs import Game

class Levels(Game):
    def __init__(self, level):
        super().__init__(actions=1)
        self.levels = level.split(",")
        self.metadata = {"starts": len(self.levels), "breakdown": ["level"] * ("," in level)}

    def begin(self, seed):
        self.level, self.over = self.levels[seed % len(self.levels)], False

    def to_move(self):
        return None if self.over else "player"

    def describe(self, seat):
        facts = dict.fromkeys(self.metadata["breakdown"], self.level)
        return {"text": self.level, "facts": facts, "moves": [{"action": 0, "text": "go"}]}

    def advance(self, action):
        self.over = True
        return {"player": 1}
"""


def test_only_levels_that_were_never_trained_on_are_out_of_sample(tmp_path):
    (file := tmp_path / "levels.py").write_text(LEVELS)
    game = f"{file}:Levels"
    learned = resolved(EvolveConfig.read(quick(game=game, options={"level": "a,b"})))
    save(RunFolder(run := tmp_path / "run").manifest, Manifest("evolve", [learned.stored()]))
    tested = {"game": game, "agent": "follower", "from_run": run}
    found = {
        level: result_of(tmp_path / level, options={"level": level}, **tested).in_sample
        for level in ("b", "b,a", "c,b", "c", "c,d")
    }
    assert found == {"b": True, "b,a": True, "c,b": True, "c": False, "c,d": False}

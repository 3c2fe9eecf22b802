"""Episodes that fail, replies that cannot be read and states that do not fit give no score."""

import json
from pathlib import Path
from statistics import fmean

import pytest
from doors import GAME, TURNS, quick
from mock_endpoint import MockEndpoint
from runs import Listener, asked, episodes, first_option

from cosplay.evals import EvalConfig, EvolveConfig, compare, evaluate, evolve
from cosplay.graphs import episode_graph, with_node
from cosplay.traces import InputError, RunStoppedError
from cosplay.traces.seeds import seeds_for

DOORS = Path(GAME.rpartition(":")[0]).read_text()
ADVANCE = "    def advance(self, action):\n"


def variant(folder, old, new):
    assert old in DOORS
    (file := folder / "variant.py").write_text(DOORS.replace(old, new))
    return f"{file}:Doors"


def with_line(folder, line):
    return variant(folder, ADVANCE, f"{ADVANCE}        {line}\n")


def result_of(out, **settings):
    config = EvalConfig.read({"game": GAME, "concurrency": 1, "episodes": 6} | settings)
    return evaluate(config, out=out, progress=Listener()).results[0]


@pytest.fixture
def server():
    with MockEndpoint(first_option) as running:
        running.model = {"model": "mock", "base_url": running.url}
        yield running


def test_an_incomplete_eval_keeps_its_episodes_and_gives_no_result(tmp_path):
    broken = {"agent": "random", "options": {"broken": 3}}
    says = r"2 of 6 episodes .* hinge broke .* The 4 that finished are saved.*--max-failures 0.34"
    with pytest.raises(RunStoppedError, match=says):
        result_of(tmp_path, **broken)
    assert not (tmp_path / "results.json").exists()
    assert sum(episode.score is not None for episode in episodes(tmp_path)) == 4

    result = result_of(tmp_path, max_failures=0.34, **broken)
    scores = result.scores
    ends = [fmean([*scores, end, end]) for end in (min(scores), max(scores))]
    assert (result.episodes, result.failed, result.mean) == (4, 2, fmean(scores))
    assert result.mean_with_failed == pytest.approx(ends)
    assert all(seed % 3 == 0 for seed in result.failed_seeds)
    assert f"it would be {ends[0]:.1f} to {ends[1]:.1f}" in (tmp_path / "results.md").read_text()


@pytest.mark.parametrize("model", [False, True])
def test_a_passing_failure_is_tried_again_without_paying_twice(tmp_path, server, model):
    agent = server.model if model else {"agent": "random"}
    expected, calls = result_of(tmp_path / "steady", **agent), len(server.requests)
    once = "if self.left == 2 and self.number not in FELL: FELL.add(self.number); raise OSError"
    game = with_line(tmp_path, once)
    (file := Path(game.rpartition(":")[0])).write_text(
        f"{file.read_text()}\nimport sys\nFELL = vars(sys).setdefault('fell_{model}', set())\n"
    )
    result = result_of(tmp_path / "flaky", game=game, **agent)
    assert (result.scores, result.failed) == (expected.scores, 0)
    assert len(server.requests) == 2 * calls


@pytest.mark.parametrize("model", [False, True])
def test_a_game_that_exits_is_a_crash(tmp_path, server, model):
    game = with_line(tmp_path, "raise SystemExit(0)")
    with pytest.raises(RunStoppedError, match=r"called sys.exit\(0\) \(variant.py, line"):
        result_of(tmp_path / "run", game=game, **server.model if model else {"agent": "random"})


def test_a_node_that_always_raises_is_paid_for_in_three_episodes(tmp_path, server):
    async def faulty(state, runtime):
        if runtime.context.step == 3:
            raise KeyError("plan")
        return {}

    agent = with_node(episode_graph(), faulty, after="choose_move")
    with pytest.raises(RunStoppedError, match=r"3 of the first 3 episodes .* KeyError"):
        result_of(tmp_path, agent=agent, episodes=40, **server.model)
    assert sum("Choose one" in asked(body) for body in server.requests) == 3 * 4


def test_a_round_that_wins_only_where_it_does_not_crash_is_rolled_back(tmp_path):
    best = "self.streak = (self.left == TURNS or self.streak) and reward == max(self.coins)"
    validating = f"self.number in {seeds_for('validate', 0)[:9:3]}"
    crash = f"assert not (self.streak and self.left == 1 and {validating})"
    game = with_line(tmp_path, f"reward = self.coins[action]; {best}; {crash}")
    evolution = evolve(EvolveConfig.read(quick(game=game, validation_episodes=9)), tmp_path / "run")
    before, after = evolution.rounds
    assert after.validation.mean > before.validation.mean + 10
    assert (after.failed, after.kept, evolution.bank.skills) == (3, False, ())


def test_crashing_where_it_loses_does_not_win_a_comparison(tmp_path, server):
    async def best_door(state, runtime):
        seat = runtime.context
        coins = [move.facts["coins"] for move in seat.view.moves]
        if seat.view.facts["wing"] == "west":
            raise RuntimeError("lost")
        return {"move": coins.index(max(coins))} if seat.step == 0 else {}

    agent = with_node(episode_graph(), best_door, after="choose_move")
    result_of(tmp_path / "steady", episodes=40, **server.model)
    result_of(tmp_path / "crashing", episodes=40, agent=agent, max_failures=0.5, **server.model)
    [found] = compare(tmp_path / "steady", tmp_path / "crashing").results
    assert found.failed == (0, 20)
    assert found.ci95[0] < 0 < found.difference

    # The first release stored only the number of failed episodes.
    stored = json.loads((path := tmp_path / "crashing/results.json").read_text())
    del stored["data"]["results"][0]["failed_seeds"]
    path.write_text(json.dumps(stored))
    assert compare(tmp_path / "steady", tmp_path / "crashing").results == (found,)


def test_an_unreadable_model_is_stopped_early_and_a_mended_one_starts_clean(tmp_path, server):
    server.answer = lambda body: "Hmm."
    with pytest.raises(RunStoppedError, match=r"10 of 10 questions were unreadable.*'Hmm.'"):
        result_of(tmp_path, episodes=40, **server.model)
    assert len(server.requests) < 25
    server.answer = first_option
    result = result_of(tmp_path, **server.model)
    assert (result.invalid_replies, result.model_share) == (0, 1)


def test_one_short_episode_of_random_moves_is_no_result_either(tmp_path, server):
    server.answer = lambda body: "Hmm."
    with pytest.raises(RunStoppedError, match="most moves were random"):
        result_of(tmp_path, episodes=1, **server.model)


def test_an_unreadable_opponent_stops_the_eval(tmp_path, server):
    server.answer = lambda body: "Hmm."
    with pytest.raises(RunStoppedError, match="questions were unreadable"):
        result_of(tmp_path, game="avalon", agent="random", opponent=f"mock@{server.url}")


def test_a_few_unreadable_replies_are_counted_and_their_moves_are_not_the_models(tmp_path, server):
    server.answer = lambda body: "Hmm." if "Facts:\nleft 1," in asked(body) else "ANSWER: 1"
    result = result_of(tmp_path, **server.model)
    assert (result.invalid_replies, result.model_share) == (2 * 6, (TURNS - 1) / TURNS)
    assert result.caveats == ("cosplay: 6 of 30 moves were random, after unreadable replies.",)


@pytest.mark.parametrize("style", ["full", "brief"])
def test_a_state_that_does_not_fit_stops_the_run_unless_clipping_is_asked_for(
    tmp_path, server, style
):
    long = '"facts": {}, "text": "a " * 6000 + "MIDDLE" + " z" * 6000'
    settings = {"game": variant(tmp_path, '"text": text, "facts": facts', long), "episodes": 1}
    settings |= server.model | {"style": style}
    server.answer = lambda body: "ANSWER: 1" if style == "full" else asked(body).split("\n- ")[1]
    with pytest.raises(RunStoppedError, match=r"may need 12,\d+ tokens.*--clip-prompts"):
        result_of(tmp_path / "run", **settings)
    assert not server.requests

    whole = result_of(tmp_path / "run", max_prompt_tokens=12_400, **settings)
    assert all("MIDDLE" in asked(body) for body in server.requests)
    assert (whole.clipped_prompts, whole.caveats) == (0, ())

    server.requests.clear()
    clipped = result_of(tmp_path / "clipped", clip_prompts=True, **settings)
    assert clipped.clipped_prompts == len(server.requests) >= TURNS
    assert clipped.caveats == (f"cosplay: {len(server.requests)} prompts were clipped.",)


def test_the_interval_follows_what_the_game_declares(tmp_path):
    pays = '{"player": float(self.left == 0 and self.number % 1000 == 0)}'
    silent = result_of(
        tmp_path / "a", game=variant(tmp_path, '{"player": reward}', pays), agent="random"
    )
    assert (silent.mean, silent.ci95) == (0, (None, None))

    file = tmp_path / "variant.py"
    file.write_text(file.read_text().replace('"name": "doors"', '"win_or_lose": True'))
    declared = result_of(tmp_path / "b", game=f"{file}:Doors", agent="random")
    assert declared.ci95 == pytest.approx((0, 0.39), abs=0.005)

    with pytest.raises(InputError, match=r"win_or_lose.* is set, but player scored \d+"):
        result_of(
            tmp_path / "c",
            game=variant(tmp_path, '"name": "doors"', '"win_or_lose": True'),
            agent="random",
        )


def test_small_means_and_odd_names_are_written_as_they_are(tmp_path):
    game = variant(tmp_path, '{"player": reward}', '{"player": reward / 50_000}')
    (file := tmp_path / "variant.py").write_text(
        file.read_text().replace('"name": "doors"', r'"name": "\x1b[2Jdoors\x9b"')
    )
    result = result_of(tmp_path / "run", game=game, agent="random")
    markdown, sheet = ((tmp_path / f"run/results.{kind}").read_text() for kind in ("md", "csv"))
    assert f"| {result.mean:.5f} |" in markdown
    assert not {"\x1b", "\x9b"} & {*markdown, *sheet}


def test_a_served_model_may_be_called_first(tmp_path, server):
    result = result_of(tmp_path / "served", model="first", base_url=server.url)
    assert (result.model, result.model_share) == ("first", 1)
    with pytest.raises(InputError, match="--agent first"):
        result_of(tmp_path / "rule", model="first")


def test_a_slip_in_a_bank_is_refused_before_any_call(tmp_path, server):
    (bank := tmp_path / "bank.yaml").write_text(
        "format: 1\nskills:\n- {name: a, summary: b, requires: [wing == EAST], plan: [{say: c}]}"
    )
    for job, config in ((evaluate, EvalConfig), (evolve, EvolveConfig)):
        with pytest.raises(InputError, match="Write `wing == east`"):
            settings = config(game=GAME, bank=bank, embedder="lexical", **server.model)
            job(settings, out=tmp_path / job.__name__)
    assert not server.requests

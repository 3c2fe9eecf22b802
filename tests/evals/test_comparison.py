import json
import shutil
from functools import cache

import numpy as np
import pytest
from doors import GAME, quick
from lessons import game

from cosplay.evals import EvalConfig, EvolveConfig, compare, evaluate, evolve
from cosplay.evals.gaps import gap
from cosplay.traces import InputError
from cosplay.traces.statistics import estimate_score

SIMULATED = 2000
SCORES = {
    "bell-shaped": (lambda rng, n: rng.normal(500, 80, n), 500),
    "skewed": (lambda rng, n: rng.gamma(2, 170, n), 340),
    "wins": (lambda rng, n: (rng.random(n) < 0.4).astype(float), 0.4),
}


def by_seed(scores, first=0):
    return dict(enumerate(map(float, scores), first))


def false_alarms(draw, wins=False):
    rng = np.random.default_rng(0)
    gaps = [gap(*draw(rng), wins) for _ in range(SIMULATED)]
    return sum(found.above(0) or found.below(0) for found in gaps) / SIMULATED


@pytest.mark.parametrize("episodes", [16, 200])
@pytest.mark.parametrize("kind", SCORES)
def test_intervals_cover_the_truth_about_95_times_in_100(kind, episodes):
    (draw, truth), rng = SCORES[kind], np.random.default_rng(0)
    estimate = cache(estimate_score)  # Samples of wins recur, once they are sorted.
    samples = (tuple(sorted(draw(rng, episodes).tolist())) for _ in range(SIMULATED))
    found = [estimate(sample, kind == "wins") for sample in samples]
    covered = sum(each.low <= truth <= each.high for each in found) / SIMULATED
    print(f"coverage, {kind}, n={episodes}: {covered:.1%}")
    assert 0.92 < covered < 0.97


@pytest.mark.parametrize("kind", SCORES)
def test_two_equal_agents_are_called_different_about_5_times_in_100(kind):
    rate = false_alarms(
        lambda rng: [[by_seed(SCORES[kind][0](rng, 16))] for _ in range(2)], kind == "wins"
    )
    print(f"false alarms, {kind}: {rate:.1%}")
    assert 0.03 < rate < 0.07


@pytest.mark.parametrize(
    ("own_seeds", "by_run", "by_method", "by_episode"),
    [(True, 200, 0, 80), (False, 200, 0, 80), (False, 20, 80, 40), (False, 0, 80, 0)],
)
def test_and_so_are_two_equal_methods_however_their_runs_differ(
    own_seeds, by_run, by_method, by_episode
):
    def side(rng):
        shared = rng.normal(500, by_method, 16)  # How each seed suits all of this method's runs.
        scores = (rng.normal(shared + rng.normal(0, by_run), by_episode) for _ in range(4))
        return [by_seed(own, 100 * run * own_seeds) for run, own in enumerate(scores)]

    rate = false_alarms(lambda rng: (side(rng), side(rng)))
    print(f"false alarms across runs, {own_seeds, by_run, by_method, by_episode}: {rate:.1%}")
    assert 0.03 < rate < 0.07


def test_a_few_wins_never_give_a_sure_difference():
    none, all = by_seed([0] * 4), by_seed([1] * 4)
    assert gap([none], [all], True).low < 0.2
    assert gap([none], [none], True).high > 0.4


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    home = tmp_path_factory.mktemp("evals")
    variants = {
        "random": {},
        "first": {"agent": "first"},
        "nearby": {"seed": 1},
        "flaky": {"options": {"broken": 5}, "max_failures": 0.2},
        "heaps": {"game": game("Heaps")},
    }
    for name, settings in variants.items():
        usual = {"game": GAME, "agent": "random", "episodes": 20, "concurrency": 1}
        evaluate(EvalConfig(**usual | settings), out=home / name)
    for seed in range(2):
        evolve(EvolveConfig.read(quick(seed=seed)), home / f"learned-{seed}")
        evolve(EvolveConfig.read(quick(seed=seed, arm="no-bank")), home / f"bankless-{seed}")
    return home


def test_it_pairs_by_seed_and_counts_what_it_cannot_pair(folders):
    [found] = compare(folders / "random", folders / "learned-0").results
    first, second = (
        json.loads((folders / n / "results.json").read_text())["data"]["results"][-1]
        for n in ("random", "learned-0")
    )
    assert found.difference == pytest.approx(np.mean(second["scores"][:20]) - first["mean"])
    assert (found.across, found.n, found.unpaired) == ("seeds", (20, 20), 20)
    assert found.ci95[0] > 0
    assert "agent: random and follower" in found.differs


def test_several_seeds_a_side_give_an_interval_across_runs(folders):
    [found] = compare(
        *(sorted(folders.glob(f"{side}-*")) for side in ("bankless", "learned"))
    ).results
    assert (found.across, found.n) == ("runs", (2, 2))
    assert found.ci95[0] < found.difference < found.ci95[1]
    assert found.difference > 10


@pytest.mark.parametrize(
    ("second", "says"),
    [
        (["nearby"], "share no seed of doors"),
        (["flaky"], "options is none in .* and {'broken': 5}"),
        (["heaps"], "No game is in all of them"),
        (["first", "nearby"], "Give each side several"),
        (["first", "first"], "none of them twice"),
        (["missing"], "has no results"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_the_reason(folders, second, says):
    with pytest.raises(InputError, match=says):
        compare(folders / "random", [folders / name for name in second])


def test_the_folders_of_a_side_must_be_of_one_agent(folders):
    with pytest.raises(InputError, match="runs may differ only in seed"):
        compare(sorted(folders.glob("learned-*")), [folders / "first", folders / "nearby"])


def test_a_run_without_a_game_is_refused(folders, tmp_path):
    manifest = shutil.copytree(folders / "random", tmp_path / "task") / "run.json"
    manifest.write_text(manifest.read_text().replace('"eval"', '"learn"'))
    with pytest.raises(InputError, match="no scores in a game"):
        compare(folders / "random", manifest.parent)


def test_an_edited_game_is_another_game(tmp_path):
    file = shutil.copy(GAME.partition(":")[0], tmp_path / "doors.py")
    for name in ("old", "new"):
        evaluate(
            EvalConfig(game=f"{file}:Doors", agent="random", episodes=2, concurrency=1),
            out=tmp_path / name,
        )
        file.write_text(file.read_text() + "# Edited.\n")
    with pytest.raises(InputError, match=r"versions\.game is"):
        compare(tmp_path / "old", tmp_path / "new")

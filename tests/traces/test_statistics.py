import numpy as np
import pytest

from cosplay.traces.statistics import estimate, estimate_score, paired, paired_gap, unpaired_gap
from cosplay.traces.text import number


def coverage(estimates, truth):
    return np.mean([not (e.above(truth) or e.below(truth)) for e in estimates])


@pytest.mark.parametrize(("n", "confidence"), [(3, 0.95), (16, 0.95), (8, 0.8), (8, 0.995)])
def test_an_interval_covers_the_mean_as_often_as_it_says(n, confidence):
    samples = np.random.default_rng(n).normal(100, 30, (2000, n)).tolist()
    error = (confidence * (1 - confidence) / len(samples)) ** 0.5
    covered = coverage([estimate(sample, confidence) for sample in samples], 100)
    assert covered == pytest.approx(confidence, abs=3.5 * error)


@pytest.mark.parametrize("rate", [0.05, 0.5, 0.9])
def test_an_interval_covers_a_win_rate_even_near_its_ends(rate):
    samples = np.random.default_rng(0).binomial(1, rate, (400, 20)).tolist()
    assert 0.89 < coverage([estimate_score(sample, True) for sample in samples], rate) < 0.99


def test_a_clean_sweep_is_no_certainty():
    sweep = estimate_score([1.0] * 10, win_or_lose=True)
    assert (sweep.mean, sweep.low, sweep.high) == pytest.approx((1, 0.7225, 1), abs=1e-4)


def test_one_value_gives_no_interval_and_so_no_verdict():
    alone = estimate([5.0])
    assert (alone.mean, alone.low, alone.high, alone.n) == (5, None, None, 1)
    assert not alone.above(0)
    assert not alone.below(10)


@pytest.mark.parametrize("scores", [[0.0] * 16, [7.0, 7.0], [0.1] * 3])
def test_equal_scores_are_no_certainty(scores):
    other = dict(enumerate(scores))
    found = [estimate_score(scores), paired_gap(other, other), unpaired_gap(scores, scores)]
    assert {(each.low, each.high) for each in found} == {(None, None)}


@pytest.mark.parametrize(
    ("figures", "written"),
    [
        ((0.00046,), "0.00046"),
        ((0.0007,), "0.00070"),
        ((2525.26,), "2525.3"),
        ((0.0,), "0.00"),
        ((1000.0123, 1000.011, 1000.014), "1000.012"),
    ],
)
def test_a_figure_keeps_the_digits_that_matter(figures, written):
    assert number(*figures) == written


def test_scores_are_paired_by_seed():
    assert paired({1: 10, 2: 20, 3: 30}, {3: 31, 1: 15, 4: 0}) == [5, 1]

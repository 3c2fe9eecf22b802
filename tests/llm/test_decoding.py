from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from cosplay.llm.local.decoding import choose, write

PROMPT, END = (9, 9), 0
# A model in which each token has a fixed weight. The options part at 1|2|3, and after 1, 7 at 4|5.
WEIGHTS = np.array([1, 5, 3, 2, 1, 4, 100, 100], float)
OPTIONS = [(1, 7, 4, END), (1, 7, 5, END), (2, END), (3, 6, 6, END)]


def run(decoder):
    """The decoder's replies, and the prefixes that it asked about."""
    asked, answers = [], None
    while True:
        try:
            queries = decoder.send(answers)
        except StopIteration as finished:
            return finished.value, asked
        asked += [prefix for prefix, _ in queries]
        answers = [np.log(WEIGHTS[list(tokens)] if tokens else WEIGHTS) for _, tokens in queries]


def chances(temperature):
    first, second = (w ** (1 / temperature) for w in (WEIGHTS[1:4], WEIGHTS[4:6]))
    first, second = first / first.sum(), second / second.sum()
    return dict(zip(OPTIONS, [*(first[0] * second), *first[1:]], strict=True))


def frequencies(samples, temperature, draws=3000):
    rng = np.random.default_rng(0)
    runs = (run(choose(PROMPT, OPTIONS, samples, temperature, rng))[0] for _ in range(draws))
    counts = Counter(tuple(tokens.reply for tokens in replies) for replies in runs)
    return {outcome: count / draws for outcome, count in counts.items()}


@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_one_draw_follows_the_constrained_model(temperature):
    expected = {(option,): chance for option, chance in chances(temperature).items()}
    assert frequencies(1, temperature) == pytest.approx(expected, abs=0.025)


def test_several_draws_are_a_sample_without_replacement():
    p = chances(1.0)
    expected = {(a, b): p[a] * p[b] / (1 - p[a]) for a, b in permutations(OPTIONS, 2)}
    assert frequencies(2, 1.0) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("temperature", [0, 1])
def test_asking_for_too_many_gives_each_option_once(temperature):
    replies, asked = run(choose(PROMPT, OPTIONS * 2, 9, temperature, np.random.default_rng(0)))
    assert sorted(tokens.reply for tokens in replies) == OPTIONS
    assert asked == [PROMPT, (*PROMPT, 1, 7)]


def test_temperature_zero_takes_the_likeliest_branch_and_logs_what_was_allowed():
    [tokens], _ = run(choose(PROMPT, OPTIONS, 1, 0, np.random.default_rng(0)))
    assert tokens.reply == (1, 7, 5, END)
    assert tokens.allowed == ((1, 2, 3), (7,), (4, 5), (END,))


def test_the_planned_option_is_always_in_the_group_and_only_once():
    rng = np.random.default_rng(0)
    for _ in range(50):
        replies, _ = run(choose(PROMPT, OPTIONS, 2, 1.0, rng, planned=OPTIONS[0]))
        [included] = [tokens for tokens in replies if tokens.reply == OPTIONS[0]]
        assert len(replies) == 2
        assert included.allowed == ((1, 2, 3), (7,), (4, 5), (END,))


@pytest.mark.parametrize("planned", OPTIONS)
def test_a_plan_changes_no_single_draw_and_saves_passes_where_it_is_kept(planned):
    for seed in range(30):
        plain, _ = run(choose(PROMPT, OPTIONS, 1, 1.0, np.random.default_rng(seed)))
        assert (
            run(choose(PROMPT, OPTIONS, 1, 1.0, np.random.default_rng(seed), planned))[0] == plain
        )
    first_pass = next(choose(PROMPT, OPTIONS, 1, 1.0, np.random.default_rng(0), planned))
    forks = [PROMPT, (*PROMPT, 1, 7)] if planned[0] == 1 else [PROMPT]
    assert [prefix for prefix, _ in first_pass] == forks


def test_a_lone_option_costs_no_call():
    [tokens], asked = run(choose(PROMPT, OPTIONS[:1], 4, 1, np.random.default_rng(0)))
    assert (tokens.reply, asked) == (OPTIONS[0], [])


def test_free_text_ends_at_a_stop_token_or_at_the_limit():
    replies, _ = run(write(PROMPT, {7}, 3, 2000, 1, np.random.default_rng(0)))
    assert all(7 not in t.reply[:-1] and (t.reply[-1] == 7 or len(t.reply) == 3) for t in replies)
    at_once = np.mean([tokens.reply == (7,) for tokens in replies])
    assert at_once == pytest.approx(WEIGHTS[7] / WEIGHTS.sum(), abs=0.035)

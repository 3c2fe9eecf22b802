from cosplay.traces.replay import Kept, refill


def batch(name, scores):
    return [Kept(name, seed, score) for seed, score in enumerate(scores)]


def test_the_buffer_is_bounded_and_keeps_the_best_with_some_recent_failures():
    buffer = refill((), batch("good", range(100, 110)), 8)
    for round in range(5):
        buffer = refill(buffer, batch(f"poor-{round}", range(10)), 8)
    assert [kept.score for kept in buffer[:6]] == list(range(104, 110))
    assert [kept.batch for kept in buffer[6:]] == ["poor-4"] * 2


def test_an_episode_is_kept_once_and_a_capacity_of_nothing_keeps_none():
    arrivals = batch("play", [1, 2])
    assert refill(arrivals, arrivals, 8) == tuple(arrivals)
    assert refill((), arrivals, 0) == ()

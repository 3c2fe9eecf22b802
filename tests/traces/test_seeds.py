import os
import subprocess
import sys
from itertools import combinations
from typing import get_args

from hypothesis import given, settings
from hypothesis import strategies as st

from cosplay.traces.seeds import Purpose, derive, seeds_for

PARTS = st.lists(st.integers() | st.text(max_size=4), max_size=3)


@settings(derandomize=True, deadline=None)
@given(PARTS, PARTS)
def test_two_purposes_share_no_seed_whatever_the_run(ours, theirs):
    for one, other in combinations(get_args(Purpose), 2):
        first, second = seeds_for(one, *ours), seeds_for(other, *theirs)
        assert first[-1] < second[0] or second[-1] < first[0]
        assert all(0 <= seed < 2**32 for seed in (first[0], first[-1], second[0], second[-1]))


def test_nearby_runs_and_rounds_play_different_episodes():
    batches = [seeds_for("train", run, round)[:100] for run in range(10) for round in range(10)]
    assert len({seed for batch in batches for seed in batch}) == 100 * len(batches)


def test_a_derived_seed_is_the_same_in_another_process():
    code = "from cosplay.traces.seeds import derive; print(derive('menu', 7))"
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    assert int(subprocess.check_output([sys.executable, "-c", code], env=environment)) == derive(
        "menu", 7
    )
    assert len({derive("menu", 7), derive(7, "menu"), derive("menu", "7"), derive("menu7")}) == 4

"""Against a real Ray head and worker, in a network namespace that has nothing but loopback."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.server


def test_a_cluster_gives_the_same_results_and_survives_losing_its_worker(tmp_path):
    script = Path(__file__).parents[1] / "ray_cluster.py"
    command = ["unshare", "--net", "--map-root-user", sys.executable, script, tmp_path]
    assert "Check that the server is running" in subprocess.check_output(command, text=True)

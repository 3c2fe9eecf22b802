"""Runs jobs here and on a Ray head and worker, and checks that they end alike.

Left alone, Ray reaches for outside addresses, so this refuses to run unless loopback is its only
network. tests/servers/test_ray.py starts it under `unshare`.
"""

import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

from doors import quick
from lessons import game, heaps_player, scripted
from mock_endpoint import MockEndpoint
from runs import Listener, episodes

from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.traces import InputError

SET_FLAGS, UP = 0x8914, 1


class Saboteur(Listener):
    """Takes the worker away once the gate is under way."""

    def __init__(self, cluster, worker):
        super().__init__()
        self.cluster, self.worker = cluster, worker

    def advance(self, units=1):
        if self.worker and "at the gate" in self.titles[-1]:
            self.cluster.remove_node(self.worker, allow_graceful=False)
            self.worker = None


def isolate(home):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this under `unshare -n`."
    with socket.socket() as control:
        fcntl.ioctl(control, SET_FLAGS, struct.pack("16sH14x", b"lo", UP))
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(
        HOME=str(home),
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        RAY_USAGE_STATS_ENABLED="0",
        LOKY_MAX_CPU_COUNT="1",
    )


def assert_alike(here, there):
    assert here.bank.skills
    assert (here.bank, here.rounds, here.results) == (there.bank, there.rounds, there.results)
    assert episodes(here.run) == episodes(there.run)


def main(home):
    isolate(home)
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 2**27}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        worker = cluster.add_node(**node)
        os.environ["RAY_ADDRESS"] = cluster.address

        def both(name, settings, progress=None):
            config = EvolveConfig.read(settings | {"concurrency": 4})
            there = evolve(config.over({"executor": "ray"}), home / f"{name}2", progress=progress)
            if log := settings.get("options", {}).get("log"):
                players = {line.split()[1] for line in Path(log).read_text().splitlines()}
                assert len(players - {str(os.getpid())}) == 2
            assert_alike(here := evolve(config, home / name), there)
            return here, there

        both("plain", quick(options={"log": str(home / "log.txt")}))
        with MockEndpoint(scripted(heaps_player(flair=0.3))) as server:
            served = quick(game=game("Heaps"), model="m", base_url=server.url)
            here, there = both("served", served)
            assert here.usage == there.usage
            both("lost", served, saboteur := Saboteur(cluster, worker))
            assert saboteur.worker is None

        gone = {"model": "m", "base_url": server.url, "embedder": "lexical"}
        wrong = EvalConfig(game=game("Heaps"), executor="ray", **gone)
        try:
            evaluate(wrong, out=home / "wrong")
        except InputError as error:
            print(error)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]))

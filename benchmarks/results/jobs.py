"""The jobs of jobs.toml, and where their records are kept."""

import tomllib
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
DATA = HERE / "data"


class Job(NamedTuple):
    kind: str
    template: str
    seed: int | None

    @property
    def name(self):
        return self.kind if self.seed is None else f"{self.kind}-{self.seed}"

    @property
    def command(self):
        return self.template.format(seed=self.seed)


def jobs():
    listed = tomllib.loads((HERE / "jobs.toml").read_text("utf-8"))
    for kind, template in listed["jobs"].items():
        seeds = listed["seeds"].get(kind, listed["seeds"]["default"])
        yield from (
            Job(kind, template, seed) for seed in (seeds if "{seed}" in template else [None])
        )

"""Runs the commands behind docs/results.md, and keeps what each printed in data/NAME.json.

    python benchmarks/results/run.py [PATTERN...]

A job that has its file is skipped, and one that was stopped resumes in runs/results/NAME. Each
record's bank is written to runs/results/NAME.yaml, so later jobs need not learn it again. A job
that has a writer takes it from the variable WRITER, as PROVIDER:NAME or NAME@URL.
"""

import json
import os
import platform
import shlex
import signal
import subprocess
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from jobs import DATA, HERE, ROOT, jobs
from records import RECORDS

from cosplay.skillbank import Bank, write_bank

RUNS = Path("runs/results")


def run(name, command):
    if "$WRITER" in command and "WRITER" not in os.environ:
        sys.exit(f"{name} needs a capable model. Set WRITER to its name.")
    arguments = [*map(os.path.expandvars, shlex.split(command)[1:]), "--out", RUNS / name, "--json"]
    sittings, start = RUNS / f"{name}.seconds", time.monotonic()
    try:
        done = subprocess.run(
            [sys.executable, "-m", "cosplay.cli", *arguments], stdout=subprocess.PIPE, check=True
        )
    finally:
        with sittings.open("a") as file:
            print(time.monotonic() - start, file=file)
    seconds = sum(map(float, sittings.read_text().split()))
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], text=True).strip()
    keep(name, command, commit, seconds, json.loads(done.stdout))


def keep(name, command, commit, seconds, output):
    """Of the rounds, only the validation scores are kept. Their trials would outweigh the rest."""
    rounds = output.pop("rounds", ())
    validation = [report["validation"] for report in rounds]
    output["learning_episodes"] = sum(report["episodes"] for report in rounds)
    output.pop("run")
    record = {"format": 1, "command": command, "commit": commit, "machine": machine()}
    record |= {"minutes": round(seconds / 60, 1), "validation": validation} | output
    (DATA / f"{name}.json").write_text(json.dumps(record) + "\n", "utf-8")
    write_bank_of(name, record)


def write_bank_of(name, record):
    if bank := record.get("bank"):
        write_bank(Bank.model_validate(bank), RUNS / f"{name}.yaml")


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    processor = next(names, platform.machine())
    return {"processor": processor, "cores": cores, "python": platform.python_version()}


def main(*patterns):
    os.chdir(ROOT)  # The commands name their files from there.
    RUNS.mkdir(parents=True, exist_ok=True)
    for name, record in RECORDS.items():
        write_bank_of(name, record)
    for pattern in patterns or ["*"]:
        if not (chosen := [job for job in jobs() if fnmatch(job.name, pattern)]):
            sys.exit(f"No job matches {pattern}. Take a name from {HERE / 'jobs.toml'}.")
        for job in chosen:
            if not (DATA / f"{job.name}.json").exists():
                print(f"{job.name}: {job.command}", file=sys.stderr)
                run(job.name, job.command)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the time is still counted.
    main(*sys.argv[1:])

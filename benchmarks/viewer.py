"""Measures how soon the viewer shows the overview of a large run, in headless Chromium.

    python benchmarks/viewer.py RUN [--episodes N]

A copy of the run is padded to that many episodes with repeats of its own. The clock starts before
the command does, with the browser already open, and stops when the overview is on the page.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, sync_playwright

REPEATS = 7
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


def pad(run: Path, wanted: int) -> int:
    episodes = sorted(run.glob("episodes/*/*.json.gz"))
    for seed, episode in zip(range(wanted - len(episodes)), cycle(episodes)):
        shutil.copy(episode, episode.with_name(f"{2**32 + seed}.json.gz"))
    return len(list(run.glob("episodes/*/*.json.gz")))


def seconds(browser: Browser, run: Path) -> tuple[float, float]:
    """From starting the command, and from opening its address."""
    command = [sys.executable, "-m", "cosplay.cli", "view", str(run), "--no-browser"]
    page, started = browser.new_page(), time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url, opened = server.stdout.readline().decode().strip(), time.perf_counter()
            page.goto(url)
            page.wait_for_selector(".tile")
            shown = time.perf_counter()
        finally:
            page.close()
            server.terminate()
    return shown - started, shown - opened


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--episodes", type=int, default=2000)
    arguments = parser.parse_args()
    if not any(arguments.run.glob("episodes/*/*.json.gz")):
        parser.error(f"{arguments.run} has no episodes. Name a run that has some.")
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        parser.error("Chromium is not on PATH. Install it.")

    with TemporaryDirectory() as scratch, sync_playwright() as playwright:
        unread = shutil.ignore_patterns("adapters", "groups", "qdrant")
        run = shutil.copytree(arguments.run, Path(scratch, "run"), ignore=unread)
        count = pad(run, arguments.episodes)
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        timings = [seconds(browser, run) for _ in range(REPEATS)]
    print(f"| Overview of {count:,} episodes | Median s | Slowest s |\n|---|---|---|")
    for start, own in zip(("command", "address"), zip(*timings, strict=True), strict=True):
        print(f"| From the {start} | {statistics.median(own):.2f} | {max(own):.2f} |")


if __name__ == "__main__":
    main()

"""The records in data/, and the estimates that are drawn from them."""

import json
from statistics import fmean

from jobs import DATA, jobs

from cosplay.envs.games.mario.game import STARTS
from cosplay.traces.statistics import clearly_above, estimate_score, paired_gap

RECORDS = {path.stem: json.loads(path.read_text("utf-8")) for path in DATA.glob("*.json")}


def runs(kind):
    """The records of a job, in the order of its seeds."""
    return [RECORDS[job.name] for job in jobs() if job.kind == kind]


def row_of(record, agent):
    rows = (row for result in record["results"] for row in (result, *result["baselines"]))
    return next((row for row in rows if row["agent"] == agent), None)


def levels(record):
    return record["results"][0].get("options", {}).get("level", "1-1").split(",")


def scores(record, agent, level=None):
    """By seed or, in Mario, by level and start: to play one twice adds little evidence."""
    row, found, every = row_of(record, agent), {}, levels(record)
    for seed, value in zip(row["seeds"], row["scores"], strict=True) if row else ():
        if level in (None, every[seed % len(every)]):
            key = seed % (STARTS * len(every)) if row["game"] == "mario" else seed
            found.setdefault(key, []).append(value)
    return {key: fmean(values) for key, values in found.items()}


def score(record, agent, level=None):
    values = list(scores(record, agent, level).values())
    return estimate_score(values, is_won(record)) if values else None


def gap(record, first, second):
    return paired_gap(scores(record, first), scores(record, second), is_won(record))


def is_won(record):
    return record["results"][0].get("win_or_lose", False)


def beats(records, agent, figure, level=None):
    """Whether, in every run, the agent's interval is above the figure, random and greedy."""

    def bar(record):
        controls = filter(None, (score(record, control, level) for control in ("random", "greedy")))
        return max(figure, *(control.mean for control in controls))

    sides = ((list(scores(record, agent, level).values()), bar(record)) for record in records)
    return all(clearly_above(values, height, 0.95) for values, height in sides)

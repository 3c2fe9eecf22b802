"""The records in data/, and the estimates that are drawn from them."""

import json
from statistics import fmean

from jobs import DATA, jobs

from cosplay.envs.games.mario.game import STARTS
from cosplay.traces.statistics import estimate_score, paired_gap

RECORDS = {path.stem: json.loads(path.read_text("utf-8")) for path in DATA.glob("*.json")}


def runs(kind):
    """The records of a job, in the order of its seeds."""
    return [RECORDS[job.name] for job in jobs() if job.kind == kind]


def row_of(record, agent):
    rows = (row for result in record["results"] for row in (result, *result["baselines"]))
    return next((row for row in rows if row["agent"] == agent), None)


def scores(record, agent):
    """By seed or, in Mario, by start: to play one twice adds little evidence."""
    row, found = row_of(record, agent), {}
    for seed, value in zip(row["seeds"], row["scores"], strict=True) if row else ():
        found.setdefault(seed % STARTS if row["game"] == "mario" else seed, []).append(value)
    return {key: fmean(values) for key, values in found.items()}


def score(record, agent):
    values = list(scores(record, agent).values())
    return estimate_score(values, _is_won(record)) if values else None


def gap(record, first, second):
    return paired_gap(scores(record, first), scores(record, second), _is_won(record))


def _is_won(record):
    return record["results"][0]["game"] == "avalon"


def beats(records, agent, figure):
    """Whether, in every run, the agent's interval is above the figure, random and greedy."""

    def bar(record):
        controls = filter(None, (score(record, control) for control in ("random", "greedy")))
        return max(figure, *(control.mean for control in controls))

    return all(score(record, agent).above(bar(record)) for record in records)

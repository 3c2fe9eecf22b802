"""The tables of docs/results.md and the README, as Markdown."""

import tomllib
from itertools import groupby
from statistics import fmean

from jobs import ROOT, jobs
from records import beats, gap, row_of, runs, score, scores

PAPER = tomllib.loads((ROOT / "evals/paper.toml").read_text("utf-8"))
FLAG = 3161

SOLO = {
    "2048": "2048",
    "tetris": "Tetris",
    "candy-crush": "Candy Crush",
    "mario": "Mario 1-1, in-sample",
}
GAMES = SOLO | {"avalon": "Avalon, % won", "diplomacy": "Diplomacy, centres"}
ON, OFF, UNTRAINED = "agent after", "trained, guard off", "untrained, guard off"
BANKLESS, BEFORE = "trained, no bank", "agent before"
AGENTS = {
    "random": "Random",
    "greedy": "Greedy",
    "follower": "Follower",
    ON: "Trained, guard on",
    OFF: "**Trained, guard off**",
    BANKLESS: "Trained, no bank",
    UNTRAINED: "Untrained, guard off",
    BEFORE: "Untrained, no bank",
}
HEADLINE = {
    "random": "Random",
    "greedy": "Greedy rule",
    "follower": "The learned bank, with no model",
    UNTRAINED: "The untrained model, given that bank",
    OFF: "**The trained model, picking every move**",
}
CONTRASTS = {
    "Training: trained − untrained, guard off": (UNTRAINED, OFF),
    "The bank: trained, guard off − no bank": (BANKLESS, OFF),
    "The model: guard on − follower": ("follower", ON),
    "The model: guard off − follower": ("follower", OFF),
}


def headline():
    return _by_game(_games("trained"), _score_rows(HEADLINE))


def trained(kind="trained"):
    def contrast(pair):
        return lambda record: interval(gap(record, *pair), record, "+")

    rows = {title: contrast(pair) for title, pair in CONTRASTS.items()} | {
        "The model's share of moves, guard on": lambda r: f"{row_of(r, ON)['model_share']:.0%}",
        "Unreadable replies": lambda r: str(sum(row["invalid_replies"] for row in r["results"])),
    }
    return _by_game(_games(kind), _score_rows(AGENTS) | rows)


def trained_on_paper_facts():
    return trained("paper-trained")


def followers():
    titles = {f"follower-{game}": title for game, title in GAMES.items() if game != "avalon"} | {
        "easier-diplomacy": "Diplomacy, against random powers",
        "longer-avalon": GAMES["avalon"],
    }
    return _by_seed(titles)


def mario():
    def row(title, seen, agent, unseen, agent_there):
        flags = (sum(x >= FLAG for x in scores(r, agent).values()) for r in seen)
        elsewhere = (interval(score(r, agent_there), r) for r in unseen)
        return [title, _stacked(map(str, flags)), _stacked(elsewhere)]

    banks, moved = runs("follower-mario"), runs("unseen-mario")
    own, own_moved = runs("trained-mario"), runs("unseen-trained-mario")
    rows = [
        row("Random, by seed", banks, "random", moved, "random"),
        row("Follower, by seed", banks, "follower", moved, "follower"),
        row("The trained run's random", own, "random", own_moved, "random"),
        row("The trained run's follower", own, "follower", own_moved, "follower"),
        row(AGENTS[OFF], own, OFF, own_moved, "cosplay"),
    ]
    return table(["", "Starts of 1-1 that reach the flag", "Score on 4-1, never trained on"], rows)


def followers_on_paper_facts():
    return _by_seed({f"paper-follower-{game}": title for game, title in GAMES.items()})


def like_for_like():
    def cells(records, agent, figure):
        if not records:
            return ["not run", ""]
        means = ", ".join(number(score(record, agent).mean, record) for record in records)
        claim = "in-sample only" if row_of(records[0], agent)["in_sample"] else "yes"
        return [means, claim if beats(records, agent, figure) else "not shown"]

    rows = []
    for game, title in SOLO.items():
        # Mario's moves have no previews, so its two levels of facts are one.
        kind, (figure, half) = "" if game == "mario" else "paper-", PAPER[game]["COS-PLAY"]
        rows.append(
            [
                title,
                f"{figure:.0f} ({figure - half:.0f} to {figure + half:.0f})",
                *cells(runs(f"{kind}follower-{game}"), "follower", figure),
                *cells(runs(f"{kind}trained-{game}"), OFF, figure),
            ]
        )
    head = ["", "The paper's 8B agent", "Follower", "Beats", "Trained, guard off", "Beats"]
    return table(head, rows)


def default_run():
    return _by_game({"Tetris": runs("default-run")[0]}, _score_rows(HEADLINE))


def commands():
    rows = []
    for (kind, template), each in groupby(jobs(), lambda job: (job.kind, job.template)):
        seeds = ", ".join(str(job.seed) for job in each if job.seed is not None)
        minutes = ", ".join(f"{record['minutes']:g}" for record in runs(kind))
        rows.append([f"`{template.format(seed='S')}`", seeds, minutes])
    return table(["Command", "S", "Minutes"], rows)


def _score_rows(titles):
    def cell(agent):
        return lambda record: interval(score(record, agent), record)

    return {title: cell(agent) for agent, title in titles.items()}


def _games(kind):
    return {title: record for game, title in GAMES.items() for record in runs(f"{kind}-{game}")}


def _by_game(records, cells):
    rows = [[title, *map(cell, records.values())] for title, cell in cells.items()]
    return table(["", *records], rows)


def _by_seed(titles):
    def control(records, agent):
        found = [estimate.mean for record in records if (estimate := score(record, agent))]
        return number(fmean(found), records[0]) if found else ""

    rows = [
        [
            title,
            f"{score(records[0], 'follower').n:,}",
            *(control(records, agent) for agent in ("random", "greedy")),
            _stacked(interval(score(record, "follower"), record) for record in records),
            _stacked(interval(gap(r, "greedy", "follower"), r, "+") for r in records),
        ]
        for job, title in titles.items()
        if (records := runs(job))
    ]
    head = ["", "n", "Random", "Greedy", "Follower, by seed", "Follower − greedy, paired"]
    return table(head, rows)


def _stacked(lines):
    return "<br>".join(filter(None, lines))


def interval(found, record, sign=""):
    if found is None:
        return ""
    low, high = (number(bound, record) for bound in (found.low, found.high))
    return f"{number(found.mean, record, sign)} ({low} to {high})"


def number(value, record, sign=""):
    game = record["results"][0]["game"]
    scale, places = {"avalon": (100, 1), "diplomacy": (1, 2)}.get(game, (1, 0))
    return f"{value * scale:{sign}z.{places}f}".replace("-", "−")


def table(head, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])

"""The tables of docs/results.md and the README, as Markdown."""

import tomllib
from itertools import groupby
from statistics import fmean

from jobs import ROOT, jobs
from records import beats, gap, levels, row_of, runs, score, scores

PAPER = tomllib.loads((ROOT / "evals/paper.toml").read_text("utf-8"))
FLAG = 3161  # Where level 1-1 ends.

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
    firsts = {game: runs(f"written-{game}")[0] for game in GAMES}

    def row(title, agent):
        return [title, *(_cell(record, agent) for record in firsts.values())]

    paper = ["The paper's trained 8B agent", *(_paper(game) for game in GAMES)]
    rows = [row("Random", "random"), row("Greedy rule, or the game's bot", "greedy"), paper]
    return table(["", *GAMES.values()], [*rows, row("**The learned bank**", "follower")])


def written():
    def row(game, record):
        level, [writer] = _level(record), record["usage"]
        figure = PAPER[game]["COS-PLAY"][0] if game in SOLO else 0
        claim = "in-sample only" if level else "yes"
        return [
            GAMES[game],
            f"{score(record, 'follower', level).n}",
            *(_cell(record, agent) for agent in ("random", "greedy")),
            _paper(game),
            f"**{_cell(record, 'follower')}**",
            claim if beats([record], "follower", figure, level) else "not shown",
            f"{writer['calls']}",
            f"{writer['prompt_tokens']:,} + {writer['reply_tokens']:,}",
        ]

    rows = [row(game, record) for game in GAMES for record in runs(f"written-{game}")]
    head = ["", "n", "Random", "Greedy", "The paper", "Follower", "Beats them", "Writer's calls"]
    return table([*head, "Its tokens, in + out"], rows)


def written_by_round():
    def means(record):
        return ", ".join(number(found["mean"], record) for found in record["validation"])

    titles = GAMES | {"mario": "Mario, three levels"}
    rows = [[titles[g], means(record)] for g in GAMES for record in runs(f"written-{g}")]
    return table(["", "Validation, from the empty bank to the last round"], rows)


def mario():
    def row(title, record, level):
        cells = (interval(score(record, agent, level), record) for agent in ("random", "follower"))
        found = scores(record, "follower", level).values()
        flags = f"{sum(x >= FLAG for x in found)} of {len(found)}" if level == "1-1" else ""
        return [title, *cells, flags]

    [seen], [unseen] = runs("written-mario"), runs("unseen-mario")
    rows = [row(f"{level}, in-sample", seen, level) for level in levels(seen)]
    rows += [row(level, unseen, level) for level in levels(unseen)]
    rows += [row("**The three that were never trained on**", unseen, None)]
    return table(["", "Random", "Follower", "Starts that reach the flag"], rows)


def weights():
    return _by_seed({"weights-tetris": "Tetris", "longer-weights-avalon": GAMES["avalon"]})


def desk():
    [record] = runs("desk")
    titles = {"random": "Random", BEFORE: "The model alone", ON: "**The model with the bank**"}
    rows = [[title, interval(score(record, agent), record)] for agent, title in titles.items()]
    gain = interval(gap(record, BEFORE, ON), record, "+")
    return table(["", "% right"], [*rows, ["The gain, paired", gain]])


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


def default_run():
    return _by_game({"Tetris": runs("default-run")[0]}, _score_rows(HEADLINE))


def commands():
    rows = []
    for (kind, template), each in groupby(jobs(), lambda job: (job.kind, job.template)):
        seeds = ", ".join(str(job.seed) for job in each if job.seed is not None)
        minutes = ", ".join(f"{record['minutes']:g}" for record in runs(kind))
        commits = ", ".join(dict.fromkeys(record["commit"] for record in runs(kind)))
        rows.append([f"`{template.format(seed='S')}`", seeds, minutes, commits])
    return table(["Command", "S", "Minutes", "Commit"], rows)


def _level(record):
    """The paper plays only the first of Mario's levels."""
    return "1-1" if record["results"][0]["game"] == "mario" else None


def _cell(record, agent):
    return interval(score(record, agent, _level(record)), record)


def _paper(game):
    """Its opponents in the social games were GPT-5.4, so those figures cannot stand beside ours."""
    if game not in SOLO:
        return ""
    figure, half = PAPER[game]["COS-PLAY"]
    return f"{figure:.0f} ({figure - half:.0f} to {figure + half:.0f})"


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
    if found.low is None:
        return f"{number(found.mean, record, sign)} (every time)"
    low, high = (number(bound, record) for bound in (found.low, found.high))
    return f"{number(found.mean, record, sign)} ({low} to {high})"


def number(value, record, sign=""):
    game = record["results"][0]["game"]
    scale, places = {"avalon": (100, 1), "returns desk": (100, 0), "diplomacy": (1, 2)}.get(
        game, (1, 0)
    )
    return f"{value * scale:{sign}z.{places}f}".replace("-", "−")


def table(head, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])

"""The tables of docs/results.md and the README, as Markdown."""

import tomllib
from itertools import groupby
from statistics import fmean

from jobs import ROOT, jobs
from records import beats, gap, is_won, levels, row_of, runs, score, scores

from cosplay.traces.statistics import Estimate, paired_gap

PAPER = tomllib.loads((ROOT / "evals/paper.toml").read_text("utf-8"))
FLAG = 3161  # Where level 1-1 ends.

PUZZLES = {"2048": "2048", "tetris": "Tetris", "candy-crush": "Candy Crush"}
SOLO = PUZZLES | {"mario": "Mario 1-1, in-sample"}
GAMES = SOLO | {"avalon": "Avalon, % won", "diplomacy": "Diplomacy, centres"}
WORLDS = {
    "alfworld": "ALFWorld, % of 134 unseen games",
    "textworld": "TextWorld cooking, % of points",
    "babyai": "BabyAI, % done",
    "crafter": "Crafter, % of achievements",
}
RESKILL = "ReSkill's trained 8B agent"
QUOTED = {
    "Llama-3.1-8B, on BALROG": ("", "6.1", "36.0", "25.5"),
    "GPT-4o, on BALROG": ("", "39.3", "77.6", "33.1"),
    "The best on BALROG, July 2025": ("", "62.9", "80.0", "57.3"),
    RESKILL: ("92.7", "", "", ""),
}
ON, OFF, UNTRAINED = "agent after", "trained, guard off", "untrained, guard off"
BANKLESS, BEFORE = "trained, no bank", "agent before"
HEADLINE = {
    "random": "Random",
    "greedy": "Greedy rule",
    "follower": "The learned bank, with no model",
    UNTRAINED: "The untrained model, given that bank",
    OFF: "**The trained model, picking among all moves, as the bank rates them**",
}
_SCALES = {
    **dict.fromkeys(["avalon", "alfworld", "babyai"], (100, 1)),
    **dict.fromkeys(["textworld", "crafter"], (1, 1)),
    "returns desk": (100, 0),
    "diplomacy": (1, 2),
}
ARMS = {
    "both": "**Co-evolution**",
    "frozen": "A frozen first bank, with GRPO",
    "untrained": "An evolving bank, with no training",
}


def headline():
    def row(game, title, other):
        record = runs(f"written-{game}")[0]
        rival = other or f"{_cell(record, 'greedy').partition(' ')[0]}, the game's bot"
        return [title, _cell(record, "random").partition(" ")[0], rival, _bold(record, "follower")]

    rivals = {game: f"{PAPER[game]['COS-PLAY'][0]:.0f}, the paper's 8B agent" for game in PUZZLES}
    rivals["alfworld"] = f"{QUOTED[RESKILL][0]}, ReSkill's 8B agent"
    titles = PUZZLES | {game: GAMES[game] for game in ("avalon", "diplomacy")}
    titles["alfworld"] = "ALFWorld, % done"
    rows = [row(game, title, rivals.get(game)) for game, title in titles.items()]
    return table(["", "Random play", "For comparison", "cosplay's skills"], rows)


def written():
    def row(game, record):
        level, [writer] = _level(record), record["usage"]
        figure = PAPER[game]["COS-PLAY"][0] if game in SOLO else 0
        claim = "in-sample only" if level else "yes"
        return [
            _titled(GAMES[game], game, record),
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


def _titled(title, game, record):
    """With the run's seed, if the game has several runs."""
    records, seeds = runs(f"written-{game}"), _seeds(f"written-{game}")
    return f"{title}, {seeds[records.index(record)]}" if len(records) > 1 else title


def written_by_round():
    def means(record):
        return ", ".join(number(found["mean"], record) for found in record["validation"])

    titles = GAMES | {"mario": "Mario, three levels"}
    rows = [[_titled(titles[g], g, r), means(r)] for g in GAMES for r in runs(f"written-{g}")]
    return table(["", "Validation, from the empty bank to the last round"], rows)


def text_worlds():
    def usage(record):
        return f"{record['usage'][0]['prompt_tokens']:,} + {record['usage'][0]['reply_tokens']:,}"

    cells = _score_rows({"random": "Random", "follower": "**Follower**"}) | {
        "n": lambda record: str(score(record, "follower").n),
        "Skills": lambda record: str(len(record["bank"]["skills"])),
        "Episodes played to learn": lambda record: f"{record['learning_episodes']:,}",
        "Writer's calls": lambda record: str(record["usage"][0]["calls"]),
        "Its tokens, in + out": usage,
    }
    ours = _by_game({title: runs(f"written-{world}")[0] for world, title in WORLDS.items()}, cells)
    return "\n".join([ours, *(f"| {' | '.join([t, *row])} |" for t, row in QUOTED.items())])


def text_worlds_by_kind():
    rows = [
        [WORLDS[world].partition(",")[0], kind, str(found.n), interval(found, record)]
        for world in ("alfworld", "babyai")
        for record in runs(f"written-{world}")
        for kind, each in row_of(record, "follower")["breakdown"]["kind"].items()
        for found in [Estimate(**each)]
    ]
    return table(["", "Kind of task", "n", "Follower, % done"], rows)


def text_worlds_mined():
    cells = _score_rows({"random": "Random", "follower": "Follower"}) | {
        "The gain, paired": lambda r: interval(gap(r, "random", "follower"), r, "+"),
        "n": lambda record: str(score(record, "follower").n),
    }
    records = {title: own for w, title in WORLDS.items() for own in runs(f"mined-{w}")}
    [records["BabyAI, at four times the effort"]] = runs("longer-mined-babyai")
    return _by_game(records, cells)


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


def shipped():
    def beaten(record):
        figure = PAPER[record["results"][0]["game"]]["COS-PLAY"][0]
        return "yes" if beats([record], OFF, figure) else "not shown"

    cells = _score_rows({"random": "Random", "greedy": "Greedy"})
    cells["The paper's trained 8B agent"] = lambda record: _paper(record["results"][0]["game"])
    cells |= _score_rows({"follower": "Follower", UNTRAINED: "Untrained, guard off"})
    cells |= _score_rows({OFF: "**Trained, guard off**", BANKLESS: "Trained, no bank"})
    cells["Trained − follower, paired"] = lambda r: interval(gap(r, "follower", OFF), r, "+")
    cells["Beats the paper, random and greedy"] = beaten
    return _by_game({title: runs(f"shipped-{game}")[0] for game, title in PUZZLES.items()}, cells)


def passing():
    def row(title, run, tests):
        cells = [str(len(run["bank"]["skills"])), _cell(run, "random"), _cell(run, "follower")]
        for tested, agent in tests:
            lead = paired_gap(scores(run, "follower"), scores(tested, agent), is_won(run))
            cells += [_cell(tested, agent), interval(lead, run, "+")]
        return [title, *cells]

    kitchens = zip(*map(runs, ("kitchen-both", "guarded-both", "tested-both")), strict=True)
    rows = [
        row(f"TextWorld, {seed}", run, [(tested, "cosplay") for tested in tests])
        for seed, (run, *tests) in zip(_seeds("kitchen-both"), kitchens, strict=True)
    ]
    rows += [row("Returns desk, % right", r, [(r, ON), (r, OFF)]) for r in runs("trained-desk")]
    leads = ["Trained, guard on", "Its lead, paired", "Trained, guard off", "Its lead, paired"]
    return table(["", "Skills", "Random", "Follower", *leads], rows)


def ablation():
    def lead(both, other):
        found = paired_gap(scores(other, "cosplay"), scores(both, "cosplay"), False)
        return interval(found, both, "+")

    def tokens(record):
        return f"{sum(usage['prompt_tokens'] for usage in record['usage']):,}"

    tested = {arm: runs(f"guarded-{arm}") for arm in ARMS}
    rows = [[title, *(_cell(r, "cosplay") for r in tested[arm])] for arm, title in ARMS.items()]
    for arm, title in {"frozen": "the frozen bank", "untrained": "no training"}.items():
        rows.append([f"Co-evolution − {title}, paired", *map(lead, tested["both"], tested[arm])])
    unguarded = map(lead, runs("tested-both"), runs("tested-frozen"))
    rows.append(["Co-evolution − the frozen bank, with the guard off", *unguarded])
    by_seed = list(zip(*(runs(f"kitchen-{arm}") for arm in ARMS), strict=True))
    for title, cost in {"Minutes": lambda r: f"{r['minutes']:g}", "Prompt tokens": tokens}.items():
        rows.append([f"{title} of the three arms", *("; ".join(map(cost, own)) for own in by_seed)])
    return table(["% of points", *map(str.capitalize, _seeds("kitchen-both"))], rows)


def default_run():
    records = dict(
        zip(map(str.capitalize, _seeds("default-run")), runs("default-run"), strict=True)
    )
    minutes = {"Minutes": lambda record: f"{record['minutes']:g}"}
    return _by_game(records, _score_rows(HEADLINE) | minutes)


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


def _seeds(kind):
    return [f"seed {job.seed}" for job in jobs() if job.kind == kind]


def _bold(record, agent):
    mean, _, span = _cell(record, agent).partition(" ")
    return f"**{mean}** {span}"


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
    scale, places = _SCALES.get(game, (1, 0))
    return f"{value * scale:{sign}z.{places}f}".replace("-", "−")


def table(head, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])

"""Real runs to look at, and real Chromium to look with."""

import json
import os
import shutil
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from threading import Thread

import pytest
from doors import quick
from mock_endpoint import MockEndpoint
from playwright.sync_api import sync_playwright
from runs import asked

from cosplay.cli import main
from cosplay.envs.catalogue import catalogue
from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve, measuring
from cosplay.graphs import learn_skills
from cosplay.runtime.reports import Manifest, RoundReport
from cosplay.runtime.results import Difference, Results
from cosplay.skillbank import Bank, Candidate, Edit, Skill, edits, write_bank
from cosplay.skillbank.conditions import parse
from cosplay.skillbank.search.archive import BankReport, Ruling, Trial, Written
from cosplay.skillbank.skill import Evidence
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import Choice, Episode, GameSpec, Move, Segment, Step, Turn, Usage, View
from cosplay.traces.statistics import estimate
from cosplay.traces.storage import save
from cosplay.training.plan import AdapterReport
from cosplay.viewer.server import Server
from cosplay.viewer.site import Site

GAMES = ("2048", "tetris", "candy-crush", "mario", "avalon", "diplomacy")
MARKUP = """</script><img src=x onerror="alert(1)"><b>bold</b> $nonce"""
MARKED_GAME = f"""
from doors import Doors

class Marked(Doors):
    def describe(self, seat):
        info = super().describe(seat)
        info["text"] = info["facts"]["sign"] = {MARKUP!r}
        for move in info["moves"]:
            move["text"] += {MARKUP!r}
        return info

def make():
    game = Marked()
    game.metadata["name"] = {MARKUP!r}
    return game
"""
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def making(tmp_path_factory):
    """Calls `evolve` or `evaluate` with few test episodes, and gives the folder."""

    def make(job, *configs):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(measuring, "FREE_EPISODES", 3)
            return job(*configs, out=tmp_path_factory.mktemp("run")).run

    return make


@pytest.fixture(scope="session")
def learned(making):
    """Tetris learned without a model, on the paper's facts."""
    mining = {"effort": 0.1, "changes": 1}
    return making(evolve, EvolveConfig(**quick(game="tetris", facts="paper", mining=mining)))


@pytest.fixture(scope="session")
def training(making, tiny_model):
    """Makes a finished run in which a model played a game, and was trained."""

    @cache
    def make(game):
        plan = {"groups": 10, "rank": 2, "horizon": 1, "futures": 1}
        settings = quick(game=game, model=f"hf:{tiny_model}", episodes=2, validation_episodes=2)
        settings["mining"] |= {"effort": 0.1 if game == "tetris" else 0.02, "agent_trials": 0}
        run = making(evolve, EvolveConfig.read(settings | {"training": plan}))
        assert RunFolder(run).adapter("action", 1).exists()
        return run

    return make


@pytest.fixture(scope="session")
def trained(training):
    return training("tetris")


@pytest.fixture(scope="session")
def trained_own(stored):
    """A trained run of a user's own game, whose board is text."""
    return stored[2]


@pytest.fixture
def run(request):
    """The run of the fixture that an indirect parameter names."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def evaluated(making):
    """Random play in each built-in game that is installed."""
    ready = [game.name for game in catalogue().games if game.name in GAMES and not game.problem]
    settings = {"agent": "random", "episodes": 1, "concurrency": 1}
    return making(evaluate, *(EvalConfig(game=game, **settings) for game in ready))


@pytest.fixture(scope="session")
def marked(making, tmp_path_factory):
    """A user's own game, played by a model under the guard, with markup in every text."""
    files = tmp_path_factory.mktemp("marked")
    (files / "marked.py").write_text(MARKED_GAME)
    plan = [{"say": f"First {MARKUP}", "move": ["door <= 1"]}, {"say": "Then any door."}]
    skill = Skill(name="near-doors", summary=MARKUP, plan=plan, ensures=["left >= 1"])
    write_bank(Bank(skills=[skill]), files / "bank.yaml")

    def answer(body):
        return f"{MARKUP}\nANSWER: 1" if "ANSWER" in asked(body) else MARKUP

    with MockEndpoint(answer) as server:
        settings = quick(game=f"{files / 'marked.py'}:make", bank=files / "bank.yaml", guard="on")
        settings |= {"model": "mock", "base_url": server.url, "prices": {"mock": (1000, 2000)}}
        settings |= {"arm": ["frozen-bank"], "episodes": 1, "validation_episodes": 2}
        run = making(evolve, EvolveConfig(**settings))
    (files / "marked.py").write_text("raise SystemExit('The viewer ran the game.')")
    return run


def writer(reply):
    return MockEndpoint(lambda body: "KEEP" if "reply KEEP" in asked(body) else reply)


@pytest.fixture(scope="session")
def written(making):
    """A game in which the writer's sensor and skill get in, and its other skill does not."""
    code = (
        f"# sensor: purse\n# {MARKUP}\ndef sense(view, memory):\n"
        "    moves = [{'worth': 2 * move['facts']['coins']} for move in view['moves']]\n"
        "    return {'facts': {'late': view['facts']['left'] < 2}, 'moves': moves}\n"
    )
    skills = [
        {"name": "be-rich", "summary": "Take the most.", "plan": [{"move": ["worth is highest"]}]},
        {"name": "be-poor", "summary": "Take the least.", "plan": [{"move": ["coins is lowest"]}]},
    ]
    reply = f"It opens poor doors. {MARKUP}\n```python\n{code}```\n{json.dumps(skills)}"
    with writer(reply) as server:
        settings = quick(writer="writer", base_url=server.url, options={"noisy": False})
        return making(evolve, EvolveConfig(**settings))


def refund(order, bank):
    """An agent that looks an order up before it refunds, if it is advised to or feels like it."""
    if order == 5:
        raise ConnectionError("The desk is closed.")
    careful = order % 4 == 0 or (bool(bank.skills) and order % 7 > 0)
    messages = [("system", "You work at a desk."), ("user", f"Refund order {order}. {MARKUP}")]
    for tool in ["look_up"] * careful + ["refund"]:
        call = {"id": tool, "name": tool, "args": {"order": order}}
        result = "Done." if careful else "Error: that order was never paid for."
        messages += [{"role": "assistant", "content": "One moment.", "tool_calls": [call]}]
        messages += [{"role": "tool", "tool_call_id": tool, "content": result}]
    feedback = "" if careful else "Look the order up first."
    return [*messages, ("assistant", "Is that all?")], float(careful), feedback


@pytest.fixture(scope="session")
def conversed(tmp_path_factory):
    """A finished `learn_skills`, whose skill has a check."""
    skill = {"name": "look-first", "summary": "Look before refunding.", "sources": []}
    skill["plan"] = [{"say": "Call look_up before refund."}]
    skill["checks"] = [{"when": ["tool == refund"], "must": ["called includes look_up"]}]
    with writer(f"It refunds blindly.\n{json.dumps([skill])}") as server:
        settings = {"writer": "writer", "base_url": server.url, "rounds": 1, "concurrency": 1}
        learn_skills(refund, range(40), out=(run := tmp_path_factory.mktemp("desk")), **settings)
    return run


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    """An eval of a text world: a short episode, and a long one that failed."""
    folder, goal = RunFolder(tmp_path_factory.mktemp("world")), f"Put a mug away. {MARKUP}"

    def step(number, text, command, feedback="", **choice):
        moves = (Move("look", "look", {}), Move(command, command, {}))
        view = View(text, {"held": 0}, moves, free_text=True, goal=goal)
        return Step(number, view, Choice(1, "model", **choice), 0, feedback)

    fetching = {"skill": "fetch", "plan_step": 0, "advice": ("be-tidy",)}
    steps = (
        step(0, "You are in a kitchen, and see a shelf and a mug.", "go to shelf", **fetching),
        step(
            1, "You arrive at the shelf.", "grab mug", "The verb is take.", typed=True, **fetching
        ),
        step(2, f"Nothing happens. {MARKUP}", "wait"),
    )
    episode = Episode(
        GameSpec("tetris"),  # It has a built-in game's name and turns, and must not be played.
        *(12, "player", 0),
        steps=steps,
        segments=(Segment("fetch", 0, 2, "done", False),),
        turns=tuple(Turn(each.view.moves[1].action) for each in steps),
        plans={"fetch": ("Go and take it.",)},
        ensures={"fetch": ("held rises",)},
        final_text="You ran out of time.",
        feedback="The mug never moved.",
        task="test 12",
    )
    wandering = tuple(step(n, f"You are in room {n}.", "go north") for n in range(40))
    failed = replace(episode, seed=13, score=None, error="The world hung.", steps=wandering)
    save(folder.manifest, Manifest("eval", [{"game": "kitchen"}]))
    for each in (episode, replace(failed, segments=())):
        save(folder.episode("test-agent", each.seed), each)
    return folder.path


@pytest.fixture(scope="session")
def stored(tmp_path_factory):
    """By format, a stored run that trained adapters, as it was when it had finished."""
    runs = {}
    for format in (1, 2):
        archive = Path(__file__).parents[1] / f"formats/{format}.tar.gz"
        shutil.unpack_archive(archive, home := tmp_path_factory.mktemp("stored"), filter="data")
        run = runs[format] = (home / "run").rename(home / f"format-{format}")
        for later in [*run.glob("*/003*")]:
            shutil.rmtree(later) if later.is_dir() else later.unlink()
        manifest = run / "run.json"
        manifest.write_text(manifest.read_text().replace('"rounds": 3', '"rounds": 2'))
    return runs


@pytest.fixture
def unfinished(tmp_path):
    """An unfinished run's records, with every kind of change and of verdict, and no episodes."""
    folder, empty = RunFolder(tmp_path / "unfinished"), Bank()
    low, high, most = parse("left <= 2"), parse("left >= 3"), parse("coins is highest")
    made = edits.cover(empty, [], [parse("door == 0")], 1)
    refined = edits.replan(made.bank, made.edits[0].skill, [most, parse("door == 0")])
    split = edits.split(refined.bank, refined.edits[0].skill, [low], [most], 1)
    merged = edits.merge(split.bank, split.edits[0].skill, refined.edits[0].skill, [])
    evidence = Evidence(gain=estimate([2, 3, 2]), pass_rate=0.75, verified_on=8)
    measured = merged.edits[0].skill.model_copy(
        update={"evidence": evidence, "ensures": (parse("left falls"),)}
    )
    merged = Candidate((Edit("merge", measured),), Bank(skills=[measured]))
    other = edits.introduce(merged.bank, [high], [[parse("door == 3")]], 1)
    retired = edits.retire(merged.bank, merged.edits[0].skill)

    def trial(edit, verdict, *differences):
        return Trial(edit, "", verdict, estimate(differences), 0.5, differences)

    refused = [
        trial(other, "rejected", -5, -6, -5),
        trial(other, "rejected", 0, 0, 0),
        trial(other, "rejected", 0.1, 0.2, 0.1),
        trial(other, "rejected", 4, 5, 4),
        trial(retired, "rejected", -9, -8, -9),
        trial(other, "undecided", 3, -2, 1),
        trial(other, "undecided", 3, -9.7, 1),
        trial(other, "undecided", 3, 3, 4),
        trial(retired, "undecided", 3, -2, -4),
    ]
    rounds = [
        (10, empty, []),
        (20, refined.bank, [trial(edit, "accepted", 5, 6, 5) for edit in (made, refined)]),
        (30, merged.bank, [trial(edit, "accepted", 2, 3, 2) for edit in (split, merged)] + refused),
        (15, other.bank, [trial(other, "accepted", 1, 2, 1)]),
    ]
    settings = EvolveConfig(**quick(model="hf:tiny", rounds=5)).model_dump(mode="json")
    save(folder.manifest, Manifest("evolve", [settings]))
    save(folder.usage, [Usage("action", "hf:tiny", 10, 4000, 1000, cost=1.25)], list[Usage])
    for number, (score, bank, trials) in enumerate(rounds):
        scores = {seed: score + seed for seed in (-1, 0, 1)}
        training = (AdapterReport("action", 8, 6, {}, number / 4, number / 2),) * bool(number)
        standing = {"kept": number < 3, "bank": min(number, 2), "training": training}
        rulings = tuple(trial.ruling for trial in trials)
        validation = estimate(list(scores.values()))
        report = RoundReport(number, validation, scores, None, trials=rulings, **standing)
        save(folder.bank(number), Bank(version=number, skills=bank.skills))
        save(folder.report(number, "bank"), BankReport(dropped=(("old", "new"),)))
        save(folder.report(number, "round"), report)
    return folder.path


@pytest.fixture
def on_task(tmp_path):
    """Makes the records of a finished `learn` or `mine` run, whose task has a game's name."""

    def make(command):
        folder, judge = RunFolder(tmp_path / command), {"learn": "shared", "mine": "logs"}[command]
        gain = estimate([0.2, 0.3, 0.4])
        tried = Skill(name="check-first", summary="Check.", plan=[{"say": "Look it up."}])
        proven = tried.model_copy(update={"evidence": Evidence(gain=gain, confidence=0.9)})
        waiting = Skill(name="be-brief", summary="Be brief.", plan=[{"say": "Say less."}])
        verdicts = [("materialize", "accepted"), ("retire", "accepted"), ("retire", "rejected")]
        gains = {"accepted": gain, "rejected": estimate([-0.2, -0.3, -0.4])}
        rulings = tuple(Ruling("", k, tried, v, gains[v], 0, judge, 0.8) for k, v in verdicts)
        written = (Written("be-brief", "waiting", "Its turn comes next round."),)
        rounds = (
            RoundReport(0, None, {}, None, True, 0),
            RoundReport(1, None, {}, None, True, 1, trials=rulings, written=written),
        )
        save(folder.manifest, Manifest(command, [{"game": "tetris", "rounds": 3}]))
        for report, skills in zip(rounds, [[], [proven, waiting]], strict=True):
            save(folder.bank(report.bank), Bank(version=report.bank, skills=skills))
            save(folder.report(report.round, "bank"), BankReport())
            save(folder.report(report.round, "round"), report)
        view = View("Where is my order?", {}, (Move("search", "search", {}),))
        step = Step(0, view, Choice(0, "model", advice=("check-first",)), 1)
        ending = {"final_text": "It is in the post.", "feedback": "Give the date."}
        episode = Episode(GameSpec("tetris"), 7, "", 1, steps=(step,), **ending)
        batches, gaps = ["000-validate"], ()
        if command == "learn":
            trials = [f"001-trial-{number}{side}" for number in (2, 10) for side in "ab"]
            batches = ["001-play", *trials, "test-before", "test-after"]
            gaps = (Difference("agent before", "agent after", 0.25, (0.1, 0.4), 20),)
        for batch in batches:
            save(folder.episode(batch, episode.seed), episode)
        save(folder.results, Results((), rounds, gaps))
        return folder.path

    return make


@pytest.fixture
def copied(tmp_path):
    return lambda run: Path(shutil.copytree(run, tmp_path / "copy"))


@pytest.fixture
def view(monkeypatch, capsys, tmp_path):
    """Runs `cosplay view` in an empty folder, checks its exit status, and gives what it said."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["cosplay", "view", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        said = capsys.readouterr().err
        assert exit.value.code == status, said
        return said

    return run


@pytest.fixture
def serve():
    with ExitStack() as stack:

        def start(*folders, episodes=()):
            server = stack.enter_context(Server(Site.of(*folders, episodes=episodes)))
            Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield start


# Playwright keeps an event loop running in this thread, so it must not outlive its module.
@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("Chromium is not on PATH. Install it, as with `apt-get install chromium`.")
    with sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=program, args=QUIET))
        browser.close()


@pytest.fixture(scope="module")
def shared_page(browser):
    """A new one for each test would cost more than most of the tests do."""
    return browser.new_page()


@pytest.fixture
def visit(browser, shared_page, serve):
    """Opens a page. The test fails if it logs an error, opens a dialog or asks another site."""
    complaints = []

    def open_page(url, expected_error=None, viewport=None, **options):
        stack.close()
        page, home = browser.new_page(**options) if options else shared_page, url.partition("#")[0]
        stack.callback(page.close if options else partial(page.goto, "about:blank"))

        def on_request(request):
            if not request.url.startswith((home, "data:", "blob:")):
                complaints.append(request.url)

        def on_console(message):
            if not (expected_error and expected_error in message.text):
                complaints.append(message.text)

        listeners = {"request": on_request, "console": on_console}
        listeners["pageerror"] = lambda error: complaints.append(str(error))
        listeners["dialog"] = lambda dialog: complaints.append(dialog.message)
        for event, listener in listeners.items():
            page.on(event, listener)
            stack.callback(page.remove_listener, event, listener)
        page.set_viewport_size(viewport or {"width": 1280, "height": 720})
        page.goto(url)
        page.wait_for_selector("main[aria-busy=false]", timeout=120_000)
        return page

    with ExitStack() as stack:
        yield open_page
    assert complaints == []

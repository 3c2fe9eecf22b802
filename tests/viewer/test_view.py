"""The command, its exports and its server, without a browser."""

import json
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from http.client import HTTPConnection
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
from mock_endpoint import MockEndpoint
from PIL import Image
from runs import episodes
from test_layout import GAME_NAME

from cosplay.agents.case_studies import case_studies
from cosplay.evals import Evaluation
from cosplay.graphs import Run, mine
from cosplay.skillbank import Bank, Candidate, Edit, Skill
from cosplay.skillbank.search.archive import BankReport, Pair, Trial
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import Call, Prompt
from cosplay.traces.statistics import estimate
from cosplay.traces.storage import load, save
from cosplay.traces.text import interval, number
from cosplay.viewer import gif, gif_boards, lettering, selection
from cosplay.viewer.contracts import contracts
from cosplay.viewer.folder import Folder
from cosplay.viewer.history import History
from cosplay.viewer.versions import key_of, versions_of
from cosplay.viewer.writing import writing


def get(url, path, **headers):
    connection = HTTPConnection("127.0.0.1", urlsplit(url).port)
    connection.request("GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    answer = response.status, response.read().decode(errors="replace")
    connection.close()
    return answer


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({}, "is empty"),
        ({"notes.txt": "hello"}, "is not a run: it has no run.json"),
        ({"one/run.json": "{}"}, "holds some. Name one, such as folder/one"),
        ({"banks/000.json": "{}"}, "is part of a run"),
        ({"run.json": '{"format": 1, "data": {"comm'}, "run.json is damaged"),
        ({"run.json": '{"name": "another tool"}'}, "run.json is damaged"),
        ({"run.json": '{"format": 99, "data": {}}'}, "Upgrade cosplay"),
        ({"run.json": '{"format": 1, "data": {"command": "eval", "games": []}}'}, "games is []"),
        ({"run.json": '{"format": 1, "data": {"command": "mine", "games": [{}]}}'}, "is missing"),
        ({"run.json/inner": ""}, "is not a file"),
    ],
)
def test_a_folder_that_is_no_run_gets_one_clear_message(written, message, view):
    Path("folder").mkdir()
    for name, text in written.items():
        Path("folder", name).parent.mkdir(exist_ok=True)
        Path("folder", name).write_text(text)
    said = view("folder", status=2)
    assert message in said
    assert said.count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--beside nowhere", "nowhere does not exist"),
        ("--beside RUN/run.json", "is a file"),
        ("--beside RUN/episodes/001-play", "is inside a run. Name the run itself: /"),
        ("--export page.pdf", "End its name with .html"),
        ("--export RUN/page.html", "is only read"),
        ("--export link/run.json.html", "is only read"),
        ("--export mine.html", "replaces nothing"),
        ("--export mine.html/page.html", "Cannot write"),
        ("--export curve.svg --beside RUN", "Leave out --beside"),
        ("--episode ../..", "has no batch '..'. Choose from: 000-validate"),
        ("--episode 000-validate/7", "has no seed '7'. Name one such as 000-validate/"),
        ("--episode a --episode b --episode c", "once or twice"),
    ],
)
def test_wrong_flags_are_refused_and_nothing_is_lost(arguments, message, learned, view):
    Path("mine.html").write_text("mine")
    Path("link").symlink_to(learned)
    assert message in view(learned, *arguments.replace("RUN", str(learned)).split(), status=2)
    assert {path.name for path in Path().iterdir()} == {"mine.html", "link"}
    assert Path("mine.html").read_text() == "mine"


def test_there_is_no_export_of_what_a_folder_lacks(unfinished, view):
    assert "no episode yet" in view(unfinished, "--export", "a.gif", status=2)
    manifest = unfinished / "run.json"
    shutil.rmtree(unfinished / "rounds")
    assert "no round yet" in view(unfinished, "--export", "a.png", status=2)
    manifest.write_text(manifest.read_text().replace('"evolve"', '"eval"'))
    assert "no learning curve" in view(unfinished, "--export", "a.png", status=2)


def test_a_gif_of_two_folders_is_of_one_game(learned, evaluated, marked, view):
    said = view(learned, "--beside", evaluated, "--export", "a.gif")
    tetris = [r for r in load(evaluated / "results.json", Evaluation).results if r.game == "tetris"]
    assert re.search(rf"It shows test-follower-\w+/(\d+) beside {tetris[0].batch}/\1\.", said)
    assert "no seed of one game" in view(learned, "--beside", marked, "--export", "b.gif", status=2)


def test_a_task_has_a_page_and_a_gif_but_no_curve(on_task, view):
    run = on_task("learn")
    assert "Left out" not in view(run, "--export", "a.html")
    assert "test-before/7 beside test-after/7" in view(run, "--export", "a.gif")
    assert "no learning curve" in view(run, "--export", "a.svg", status=2)


def test_the_page_is_told_no_private_setting(marked, serve):
    stored = json.loads((marked / "run.json").read_text())["data"]["games"][0]
    overview = get(serve(marked).url, "/runs.json")[1]
    assert stored["base_url"] not in overview
    assert stored["game"] not in overview


def test_a_port_in_use_is_named(unfinished, serve, view):
    port = serve(unfinished).server_address[1]
    assert f"Cannot listen on port {port}" in view(unfinished, "--port", port, status=2)


def test_exports_leave_the_run_as_it_was(learned, view):
    before = contents(learned)
    for name in ("out/page.html", "curve.svg", "curve.PNG", "replay.gif"):
        assert f"Wrote {name}" in view(learned, "--export", name)
    assert contents(learned) == before

    labels = {text.text for text in ElementTree.parse("curve.svg").iterfind("{*}text")}
    assert {"tetris: score by round", "Validation seeds", "Test seeds", "the paper"} <= labels
    curve = Image.open("curve.PNG")
    assert (curve.format, curve.size) == ("PNG", (1920, 1040))
    assert (0x4B, 0x56, 0xE0) in {colour for _, colour in curve.getcolors(1 << 20)}
    pair = [episodes(learned, f"00{round}-validate")[0] for round in (0, 1)]
    assert Image.open("replay.gif").n_frames == max(len(episode.steps) for episode in pair) + 1


def test_an_exported_curve_carries_the_headline_the_options_and_the_arm(marked, copied, view):
    manifest = json.loads((path := (run := copied(marked)) / "run.json").read_text())
    options = {"level": 3, "map": "/home/me/café.txt", "api_key": "hunter2hunter2"}
    manifest["data"]["games"][0]["options"] = options | {"server": "http://127.0.0.1:9/x"}
    path.write_text(json.dumps(manifest))

    def words(name):
        view(run, "--export", name)
        return " ".join(text.text for text in ElementTree.parse(name).iterfind("{*}text"))

    after = load(run / "results.json", Evaluation).results[-1]
    score = f"{number(after.mean, *after.ci95)} ({interval(*after.ci95)}, n=2)"
    said = words("curve.svg")
    assert f"Test, agent after: {score}. The model made 100% of moves." in said
    assert "Options: level 3, map café.txt, api_key (withheld), server (withheld)." in said
    assert "Arm: frozen-bank." in said
    (run / "results.json").unlink()
    assert "Not tested yet. Validation, round 1: " in words("early.svg")


def test_a_letter_that_no_font_has_is_drawn_as_its_own_code(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))  # So that no installed font is found.

    def drawn(line):
        lettering.write_grid(canvas := Image.new("L", (32, 15)), (0, 0), [line], "white")
        return canvas.tobytes()

    assert len({drawn(line) for line in ("", "\u4e00", "\u4e01", "♞", "♘", "e", "e\u0301")}) == 7
    assert drawn("\u4e00x")[16:24] == drawn("  x")[16:24]
    assert lettering.columns_in("\u4e00e\u0301") == 3


def test_a_gif_shows_a_failed_episode_up_to_its_failure(world, view, monkeypatch):
    drawn, image = [], gif.image
    monkeypatch.setattr(gif, "image", lambda picture: drawn.append(picture) or image(picture))
    monkeypatch.setattr(gif, "MOST_FRAMES", 5)
    view(world, "--episode", "test-agent/13", "--export", "failed.gif")
    assert re.search("Move 40.*go north.*Failed after 40 moves.*No score", str(drawn[-2:]))


def test_a_gif_of_a_text_world_gives_its_goal_once(world, view, monkeypatch):
    pages = []
    monkeypatch.setattr(gif_boards, "write_grid", lambda _, at, rows, ink: pages.append(rows))
    view(world, "--episode", "test-agent/12", "--export", "world.gif")
    assert "\n".join(pages[0]).count("Goal: Put a mug away.") == 1


def test_each_side_of_a_trial_is_linked_to_the_version_that_it_had(on_task):
    folder = RunFolder(on_task("learn"))
    [old, _], episode = Run(folder.path).bank.skills, episodes(folder.path)[0]
    new = Skill(
        **old.model_dump() | {"version": 2, "parents": [old.label], "summary": "Check twice."}
    )
    change = Candidate.of(Bank(skills=[old]), Edit("refine", new), written=True)
    trial = Trial(change, "", "rejected", estimate([-1, -2]), 0, (), "shared", 0.9)
    pairs = tuple(Pair(7, {change.id: side}, (1, 1)) for side in (1, -1))
    save(folder.report(2, "bank"), BankReport(trials=(trial,), pairs=pairs))
    had = {"002-trial-0a": new, "002-trial-0b": old, "002-trial-1a": old, "002-trial-1b": new}
    for batch in had:
        save(folder.episode(batch, 7), episode)
    history = History(Folder(folder.path))
    for batch, skill in had.items():
        assert contracts(history, batch, episode).versions == {old.name: key_of(skill)}
    standings = {each.key: each.standing for each in versions_of(history, old.name)}
    assert standings == {key_of(old): "proven", key_of(new): "not accepted"}
    other = replace(episode, plans={old.name: ("Another plan.",)})
    assert contracts(history, "002-trial-0a", other).versions == {}


def test_a_text_world_that_the_writer_read_is_found_by_its_commands(world, on_task):
    folder, [lost, _] = RunFolder(on_task("learn")), episodes(world)
    other = replace(lost, seed=14, steps=lost.steps[::-1], kind="tidy")
    won = replace(lost, seed=15, score=1)
    for episode in (lost, other, won):
        save(folder.episode("001-play", episode.seed), episode)
    prompt = Prompt("", case_studies([lost, other, won], 20_000))
    call = Call("contract", prompt, "It grabs. []", True, None, 1, 1)
    save(folder.report(1, "bank"), BankReport(calls=(call,)))
    studies = writing(History(Folder(folder.path)), 1).studies
    assert {(s.episode[1], s.is_loss) for s in studies} == {(12, True), (14, True), (15, False)}


def test_a_row_of_a_board_is_no_closing_word(world, copied, serve):
    folder, [lost, _] = RunFolder(copied(world)), episodes(world)
    save(folder.episode("test-agent", 14), replace(lost, feedback="", final_text="o . ^ . # ?"))
    rows = json.loads(get(serve(folder.path).url, "/scores/0/test-agent/scores.json")[1])
    assert [row["ending"] for row in rows] == ["The world hung.", "The mug never moved.", ""]


def test_mined_conversations_are_checked_in_hindsight(conversed, serve, tmp_path):
    skill = (
        Run(conversed)
        .bank["look-first"]
        .model_dump(mode="json", include={"name", "plan", "checks"})
    )
    with MockEndpoint(lambda body: json.dumps([skill])) as writer:
        logs = conversed.glob("episodes/001-play-*")
        mine(*logs, writer="writer", base_url=writer.url, out=tmp_path / "mined")
    url = serve(tmp_path / "mined").url
    story = json.loads(get(url, "/skill/0/look-first/story.json")[1])
    assert story["rulings"][0]["reason"] == "The logs do not contradict it. It was never played."
    cited = story["chapters"][-1]["card"]["excerpts"][0]["citation"]
    replay = json.loads(get(url, f"/episode/0/{cited['batch']}/{cited['seed']}/replay.json")[1])
    assert replay["contracts"]["hindsight"]
    assert replay["contracts"]["checked"][0][0]["promises"][0]["held"] is False
    rows = json.loads(get(url, f"/scores/0/{cited['batch']}/scores.json")[1])
    assert {(row["score"], row["broken"]) for row in rows if row["moves"]} == {(0, 1), (1, 0)}
    studies = json.loads(get(url, "/writing/0/1/writing.json")[1])["studies"]
    assert {study["episode"][0] for study in studies} == {cited["batch"]}
    assert "has no skill 'other'" in get(url, "/skill/0/other/story.json")[1]
    assert "No model wrote in round 0" in get(url, "/writing/0/0/writing.json")[1]


def test_a_gif_of_a_users_game_shows_its_text_and_skips_evenly(marked, view, monkeypatch):
    monkeypatch.setattr(gif, "MOST_FRAMES", 4)
    assert "It shows 001-play/" in view(marked, "--episode", "001-play", "--export", "one.gif")
    view(marked, "--export", "two.gif")
    one, two = Image.open("one.gif"), Image.open("two.gif")
    assert (one.n_frames, two.width) == (4, 2 * one.width)
    assert one.convert("L").crop((0, 60, one.width, 120)).getextrema()[1] > 200


def test_a_gif_ends_with_the_models_share_of_moves(marked, learned, view, monkeypatch):
    drawn, image = [], gif.image
    monkeypatch.setattr(gif, "image", lambda picture: drawn.append(picture) or image(picture))
    view(learned, "--episode", "000-validate", "--export", "no-model.gif")
    assert "The model made" not in str(drawn)
    view(marked, "--episode", "001-validate", "--export", "model.gif")
    assert "The model made 100% of moves" in str(drawn[-2:])


def test_an_export_keeps_a_named_episode_beyond_its_sample(learned, view, monkeypatch):
    monkeypatch.setattr(selection, "MOST_EPISODES", 2)
    assert "holds 2 of" in view(learned, "--export", "two.html")
    assert "holds 3 of" in view(learned, "--export", "three.html", "--episode", "001-play")


def test_the_command_serves_until_interrupted_and_loads_nothing_heavy(learned):
    command = [sys.executable, "-X", "importtime", "-m", "cosplay.cli", "view", learned]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # A test run in the background inherits an ignored interrupt.
    heed = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen([*command, "--no-browser"], preexec_fn=heed, **pipes) as process:
        try:
            said = []
            while not (line := process.stdout.readline()).startswith("http://127.0.0.1:"):
                assert line, said
                said.append(line)
            for path in ("/runs.json", "/bank/0/1/bank.json"):
                assert get(line.strip(), path)[0] == 200
        finally:
            process.send_signal(signal.SIGINT)
        said += process.stdout
    assert process.returncode == 0
    heavy = "langgraph|langchain_core|qdrant_client|openai|httpx|torch|scipy"
    assert re.findall(rf"\| +({heavy})\n", "".join(said)) == []


def test_the_overview_opens_no_episode(learned, copied, serve):
    url = serve(run := copied(learned)).url
    whole = get(url, "/runs.json")
    for path in run.glob("episodes/*/*"):
        path.write_bytes(b"")
    assert get(serve(run).url, "/runs.json") == whole
    assert json.loads(whole[1])["runs"][0]["summary"]["problems"] == []


def test_tests_from_before_more_rounds_draw_no_follower(learned, copied, view):
    manifest = (run := copied(learned)) / "run.json"
    manifest.write_text(manifest.read_text().replace('"rounds": 1', '"rounds": 2'))
    view(run, "--export", "curve.svg")
    labels = {text.text for text in ElementTree.parse("curve.svg").iterfind("{*}text")}
    assert labels & {"greedy", "follower"} == {"greedy"}


def test_the_server_answers_only_its_own_page_on_loopback(unfinished, serve):
    server = serve(unfinished)
    assert server.server_address[0] == "127.0.0.1"
    for path in ("/", "/runs.json"):
        assert get(server.url, path, Host="localhost:8000")[0] == 200
        for host in ("example.test", "localhost.example.test", "127.0.0.1@example.test", ""):
            assert get(server.url, path, Host=host)[0] == 403
    assert get(server.url, "/runs.json", Sec_Fetch_Site="cross-site")[0] == 403


def test_the_server_serves_nothing_outside_the_run(learned, copied, serve):
    folder = RunFolder(copied(learned))
    outside, seed = RunFolder(learned), episodes(learned, "000-validate")[0].seed
    for place in (
        lambda f: f.episode("000-validate", seed),
        lambda f: f.bank(1),
        lambda f: f.results,
    ):
        place(folder).unlink()
        place(folder).symlink_to(place(outside))
    (folder.path / "episodes/linked").symlink_to(learned / "episodes/001-validate")
    url = serve(folder.path).url

    assert get(url, f"/episode/0/001-validate/{seed}/replay.json")[0] == 200
    status, message = get(url, f"/episode/0/000-validate/{seed}/replay.json")
    assert (status, "leads outside" in message) == (404, True)
    bank = json.loads(get(url, "/bank/0/1/bank.json")[1])
    assert (bank["skills"], "leads outside" in bank["problems"][0]) == ([], True)
    listed = json.loads(get(url, "/scores/0/000-validate/scores.json")[1])
    assert (listed[0]["score"], "leads outside" in listed[0]["ending"]) == (None, True)
    assert get(url, "/scores/0/linked/scores.json") == (200, "[]")
    summary = json.loads(get(url, "/runs.json")[1])["runs"][0]["summary"]
    assert (summary["tests"], summary["skills"], len(summary["problems"])) == (None, [], 2)
    for path in [
        *(
            "/run.json",
            "/../run.json",
            "/%2e%2e/run.json",
            "/static/main.js",
            "/bank/1/0/bank.json",
        ),
        *(f"/episode/0/{batch}/{seed}/replay.json" for batch in ("linked", "..", "..%2F..", "%00")),
    ]:
        assert get(url, path)[0] == 404, path


def test_the_scripts_know_no_game_and_never_write_markup():
    scripts = files("cosplay.viewer").joinpath("static").iterdir()
    scripts = [each for each in scripts if each.name.endswith((".js", ".css", ".html"))]
    assert len(scripts) > 10
    for script in scripts:
        text = script.read_text("utf-8")
        assert not GAME_NAME.search(text), script.name
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML", text), script.name

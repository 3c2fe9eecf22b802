"""Faults that were seen in a browser, each held to the right value, on trained runs too."""

import re
from dataclasses import replace
from random import Random

import pytest
from browsing import PHONE, card, column, settled
from doors import quick
from PIL import Image, ImageChops
from playwright.sync_api import expect
from runs import episodes

from cosplay.envs.shapes import CHALK, NIGHT
from cosplay.evals import EvolveConfig, evolve
from cosplay.graphs import Run
from cosplay.runtime.lineage import skill_history
from cosplay.runtime.play.episodes import play_plain
from cosplay.runtime.play.jobs import Job, Player
from cosplay.runtime.reports import Manifest
from cosplay.runtime.results import Results
from cosplay.skillbank import Candidate, Edit, write_bank
from cosplay.skillbank.search.archive import BankReport, Trial
from cosplay.skillbank.skill import Citation
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import Choice, Episode, GameSpec, Move, Step, View
from cosplay.traces.statistics import Estimate, estimate
from cosplay.traces.storage import load, save
from cosplay.traces.text import number, percent, plain
from cosplay.viewer.lettering import CELL, write_grid

GUARD_OFF = "test-cosplay-237d045d"  # In the stored run, the model makes every move of this batch.
SHORT = {"viewport": {"width": 1000, "height": 420}}


def saved(path, **batches):
    """An eval of these episodes."""
    save((folder := RunFolder(path)).manifest, Manifest("eval", [{"game": "mine"}]))
    for batch, episode in batches.items():
        save(folder.episode(batch, episode.seed), episode)
    return path


def own_game(text, *moves):
    steps = (
        Step(n, View(text, {}, (Move(0, m, {}),)), Choice(0, "rule"), 0)
        for n, m in enumerate(moves)
    )
    return Episode(GameSpec("mine.py:make"), 1, "player", 0, steps=tuple(steps))


def at_random(game, seed):
    return play_plain(Job(GameSpec(game), seed, Player("random"), Player("random")))


@pytest.fixture(params=["alone", "in a trained run"])
def showing(request, copied, tmp_path):
    """Makes a folder whose batches are, or include, these episodes."""

    def make(game, /, **batches):
        if request.param == "alone":
            return saved(tmp_path, **batches)
        own = game == "own"
        made = request.getfixturevalue("trained_own" if own else "training")
        run = copied(made if own else made(game))
        for batch, episode in batches.items():
            save(RunFolder(run).episode(batch, episode.seed), episode)
        return run

    return make


def scroll(page):
    return page.evaluate("() => scrollY")


@pytest.mark.parametrize(
    ("run", "game", "final"),
    [("written", "doors", "follower"), ("trained", "tetris", "agent after")],
    indirect=["run"],
)
def test_a_result_is_one_figure_in_the_table_on_the_curve_and_in_the_terminal(
    run, game, final, copied, serve, visit
):
    folder = RunFolder(copied(run))
    tests = load(folder.results, Results)
    figures = {"random": (0.125, (0.0, 0.25)), final: (61.25, (50.0, 72.5))}
    kept = [row for row in tests.results if row.agent in figures]
    rows = [replace(row, mean=figures[row.agent][0], ci95=figures[row.agent][1]) for row in kept]
    save(folder.results, replace(tests, results=tuple(rows), differences=()))
    page = visit(serve(folder.path).url)
    printed = [number(mean, *bounds) for mean, bounds in figures.values()]
    assert printed == ["0.12", "61.2"]
    expect(card(page, f"{game} on test seeds").locator("td b")).to_have_text(printed)
    expect(page.locator(".wide text", has_text="n=")).to_contain_text(printed[::-1])
    expect(page.locator(".tile", has_text="Test").locator("strong")).to_have_text("61.2")


def test_the_page_prints_numbers_as_the_terminal_does(written, serve, visit):
    page = visit(serve(written).url)
    rng = Random(0)
    values = [n / 8 for n in range(-20, 20)] + [1.005, 2.675, 99.95, 1078.25, 1e7, -1e-9, 0.996]
    values += [round(rng.uniform(-1, 1), 4) * 10 ** rng.randint(-5, 6) for _ in range(300)]
    script = """async (values) => {
        const { figure, signed, plain, percent } = await import("format.js");
        const gain = (v) => signed(v, [v - 0.004, v + 30]);
        return values.map((v) => [figure(v), gain(v), plain(v), percent(Math.abs(v))]);
    }"""
    for value, shown in zip(values, page.evaluate(script, values), strict=True):
        own = number(value), number(value, value - 0.004, value + 30, "+"), plain(value)
        assert [text.replace("−", "-") for text in shown] == [*own, percent(abs(value))]


@pytest.mark.parametrize("trains", [False, True])
def test_a_bank_from_another_run_keeps_its_own_evidence_and_confidence(
    trains, written, making, serve, visit, tmp_path, request
):
    bank = Run(written).bank
    [skill] = bank.skills
    here = Citation(batch="001-play", seed=episodes(written, "001-play")[0].seed, start=0, stop=2)
    own = skill.evidence.model_copy(update={"segments": (here,)})
    unlabelled = own.model_copy(update={"confidence": None})
    changes = [{"evidence": own}, {"name": "older", "evidence": unlabelled}]
    write_bank(bank.with_skills(skill.model_copy(update=c) for c in changes), tmp_path / "b.yaml")
    settings = quick(bank=tmp_path / "b.yaml", arm=["frozen-bank"], mining={"confidence": 0.9})
    if trains:
        model = request.getfixturevalue("tiny_model")
        settings |= {"model": f"hf:{model}", "training": {"groups": 10, "rank": 2, "horizon": 0}}
    run = making(evolve, EvolveConfig.read(settings))
    assert bool(Run(run).adapters) == trains
    assert RunFolder(run).episode(here.batch, here.seed).exists()

    page = visit(f"{serve(run).url}#bank")
    expect(page.locator(".evidence li")).to_contain_text(["The episode is not here."] * 2)
    expect(page.locator(".evidence a")).to_have_count(0)
    notes = page.locator(".measure:first-child .note")
    expect(notes).to_have_text(
        [re.compile(rf"before this run\. {n}") for n in ("99.7% int", r"\d")]
    )
    expect(page.locator("main")).not_to_contain_text("90% interval")
    assert skill_history(Run(run).bank, skill.name, Run(run)).excerpts[0].moves == ()


def test_the_last_move_of_a_lost_tetris_game_says_that_it_locked_short(showing, serve, visit):
    page = visit(serve(showing("tetris", lost=at_random("tetris", 0)), episodes=["lost"]).url)
    expect(page.locator(".details .notice")).to_have_count(0)
    page.keyboard.press("End")
    page.keyboard.press("ArrowLeft")
    note = page.locator(".details .notice").inner_text()
    outlined = page.locator(".board rect[style*='stroke:']").evaluate_all(
        "all => all.map(each => each.x.baseVal.value)"
    )
    marked = int(min(outlined)) // 22
    assert f"locked short, at column {marked}." in note
    expect(page.locator(".move")).not_to_contain_text(f"column {marked}")


def test_an_avalon_vote_shows_that_vote(showing, serve, visit):
    game = at_random("avalon", 1)
    page = visit(serve(showing("avalon", game=game), episodes=["game"]).url)
    votes = {n: step for n, step in enumerate(game.steps) if step.view.facts["phase"] == "vote"}
    moves = {n: step.view.moves[step.choice.move].text for n, step in votes.items()}
    assert len(set(moves.values())) == 2
    for step, move in moves.items():
        page.get_by_label("Move", exact=True).fill(str(step))
        labels = page.locator(".board text").all_text_contents()
        agent = next(place for place, label in enumerate(labels) if "(agent)" in label)
        assert labels[agent + 1] == {"Reject the team": "no", "Approve the team": "yes"}[move]


@pytest.mark.parametrize("run", ["learned", "trained"], indirect=True)
def test_the_move_and_the_scroll_survive_a_reload_going_back_and_beside(run, serve, visit):
    page = visit(serve(run, episodes=["001-validate"]).url, **SHORT)
    counter = page.locator("output")
    page.get_by_label("Speed").select_option("4")
    page.keyboard.press("Space")
    expect(page).to_have_url(re.compile("step=[2-9]"))  # While it is still playing.
    page.evaluate("() => scrollTo(0, 150)")
    # Nothing comes between the step, the reading and the leaving, so no timer can have caught up.
    leave = """(how) => {
        document.querySelector("[aria-label=Forward]").click();
        if (how === "link") document.querySelector(".details a").click();
        else history.replaceState(null, ""), location.reload();  // As when a reload loses it.
        return document.querySelector("output").textContent;
    }"""
    with page.expect_event("load"):
        move = page.evaluate(leave, "reload")
    settled(page)
    assert (counter.inner_text(), scroll(page)) == (move, 150)

    move = page.evaluate(leave, "link")
    expect(page.locator(".story")).to_be_visible()
    assert scroll(page) == 0
    page.go_back()
    expect(counter).to_have_text(move)
    assert scroll(page) == 150

    page.get_by_label("Beside").evaluate(
        "menu => { menu.selectedIndex = 1; menu.dispatchEvent(new Event('change')); }"
    )
    expect(page.locator(".pane")).to_have_count(2)
    assert (counter.inner_text().split(" of ")[0], scroll(page)) == (move.split(" of ")[0], 150)


@pytest.mark.parametrize(
    ("run", "game", "rows"), [("written", "doors", 6), ("trained", "tetris", 3)], indirect=["run"]
)
def test_following_a_run_resets_nothing_and_misses_nothing(run, game, rows, copied, serve, visit):
    folder, episode = RunFolder(copied(run)), episodes(run, "001-play")[0]
    page = visit(serve(folder.path).url, viewport={"width": 360, "height": 500})
    table, total = card(page, f"{game} on test").locator(".scroll"), len(episodes(run))
    table.evaluate("box => { box.scrollTo(30, 0); box.focus(); }")
    before = scroll(page)
    save(folder.episode("001-play", 1), replace(episode, seed=1))
    expect(page.locator(".tile", has_text="Episodes saved")).to_contain_text(str(total + 1))
    assert (table.evaluate("box => box.scrollLeft"), scroll(page)) == (30, before)
    expect(table).to_be_focused()

    page.goto(f"{page.url}#episodes?batch=001-play")
    expect(column(page, 1)).to_have_count(rows)
    (menu := page.get_by_label("Episodes", exact=True)).click()
    save(folder.episode("001-play", 2), replace(episode, seed=2, score=-1))
    save(folder.episode("002-play", 3), replace(episode, seed=3))
    expect(menu).to_contain_text("Round 2, training play")
    expect(column(page, 1).first).to_have_text("2")
    assert menu.evaluate("menu => menu.matches(':open')")

    page.keyboard.press("Escape")
    column(page, 1).first.get_by_role("link").click()
    (menu := page.get_by_label("Seed", exact=True)).click()
    save(folder.episode("001-play", 4), replace(episode, seed=4, score=-2))
    expect(menu.locator("option").first).to_have_text("4 · scored −2 · worst")
    assert menu.evaluate("menu => [menu.matches(':open'), menu.value]") == [True, "2"]


def test_a_phone_scrolls_from_the_timeline_and_keeps_boards_in_shape(showing, serve, visit):
    rows = [" ".join("#" * 30), " ".join("." * 30), "  x   o"]
    sentence = "You are somewhere in a very wide field, with a long way still to go."
    game = own_game("\n".join([*rows, sentence]), *"abcdefghij")
    page = visit(f"{serve(showing('own', a=game, b=game)).url}#replay?a=0/a/1&b=0/b/1", **PHONE)
    for board in page.locator(".typed").all():
        heights = [line.bounding_box()["height"] for line in board.locator(".line").all()]
        assert [round(height / heights[0]) > 1 for height in heights] == [False] * 3 + [True]
        assert heights[0] < 30
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360

    screen, track = page.context.new_cdp_session(page), page.locator(".track").first

    def swipe(control, right, down):
        control.evaluate("each => each.scrollIntoView({block: 'center'})")
        box, before = control.bounding_box(), scroll(page)
        x, y = box["x"] + 0.55 * box["width"], box["y"] + box["height"] / 2
        for n in range(7):
            points = [{"x": x + right * n / 6, "y": y + down * n / 6}]
            kind = "touchMove" if n else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return before

    swipe(track, 0.3 * track.bounding_box()["width"], 0)
    expect(page.locator("output")).to_have_text("Move 9 of 10")
    track.tap(position={"x": 5, "y": 30})
    expect(page.locator("output")).to_have_text("Move 1 of 10")
    slider = page.get_by_label("Move", exact=True)
    swipe(slider, 0.25 * slider.bounding_box()["width"], 0)
    expect(page.locator("output")).to_have_text("Move 9 of 10")
    slider.tap(position={"x": 3, "y": 12})
    for control in (track, slider):
        before = swipe(control, 4, -100)
        page.wait_for_function("before => scrollY > before", arg=before)
        expect(page.locator("output")).to_have_text("Move 1 of 10")


@pytest.mark.parametrize(
    ("run", "batch"), [("marked", "001-validate"), ("trained_own", GUARD_OFF)], indirect=["run"]
)
def test_keys_are_predictable_after_a_click_and_the_focus_stays(run, batch, serve, visit):
    page = visit(serve(run, episodes=[batch]).url)
    counter, menu = page.locator("output"), page.locator("details[data-key=moves]")
    menu.locator("summary").click()
    page.keyboard.press("Space")
    expect(page.get_by_label("Pause")).to_be_visible()
    expect(counter).not_to_have_text("Move 1 of 5")
    page.keyboard.press("Home")
    expect(menu).not_to_have_attribute("open", "")
    expect(menu.locator("summary")).to_be_focused()

    call = page.locator(".call", has_text="Reply: action")
    call.locator("summary").click()
    for key, shown in [("End", "The end"), ("Home", "Move 1 of 5")]:
        page.keyboard.press(key)
        expect(counter).to_have_text(shown)
        expect(call.locator("summary")).to_be_focused()
        expect(call.locator("pre").last).to_be_visible()

    (prompt := call.locator("pre").last).evaluate("box => box.style.maxHeight = '12px'")
    prompt.click()
    page.keyboard.press("End")
    expect(prompt.locator(".line").last).to_be_in_viewport()
    expect(counter).to_have_text("Move 1 of 5")
    page.keyboard.press("ArrowRight")
    expect(counter).to_have_text("Move 2 of 5")
    expect(prompt).to_be_focused()

    (speed := page.get_by_label("Speed")).click()
    page.keyboard.press("Escape")
    page.keyboard.press("Space")
    expect(page.get_by_label("Pause")).to_be_visible()
    assert not speed.evaluate("menu => menu.matches(':open')")

    page.keyboard.press("Home")
    page.get_by_label("Play").focus()
    page.keyboard.press("Tab")  # A control that was reached with Tab keeps Space for itself.
    page.keyboard.press("Space")
    expect(counter).to_have_text("Move 2 of 5")
    expect(page.get_by_label("Play")).to_be_visible()


def test_a_gif_of_a_users_game_has_the_move_and_every_character(showing, serve, visit):
    text = "\n".join(["é█e", *["  ."] * 38, "█"])
    page = visit(serve(showing("own", own=own_game(text, "café", "cafè")), episodes=["own"]).url)
    with page.expect_download() as download:
        page.get_by_title("Save as GIF").click()
    film = Image.open(download.value.path())
    first = film.convert("L")

    def cell(across, row):
        left, top = 14 + across * CELL[0], 68 + row * CELL[1]
        return first.crop((left, top, left + CELL[0], top + CELL[1]))

    for across, row, letter in [(0, 0, "é"), (1, 0, "█"), (2, 0, "e"), (0, 39, "█")]:
        write_grid(alone := Image.new("RGB", CELL, NIGHT), (0, 0), [letter], CHALK)
        assert ImageChops.difference(cell(across, row), alone.convert("L")).getextrema()[1] < 30
    assert cell(0, 39).crop((1, 1, 7, 14)).getextrema()[0] > 220  # A block, and no empty box.
    assert ImageChops.difference(cell(0, 0), cell(2, 0)).getbbox()[3] <= 5  # Only the accent.
    film.seek(1)
    last_line = 0, film.height - 26, film.width, film.height
    assert ImageChops.difference(first, film.convert("L")).crop(last_line).getbbox()


@pytest.mark.parametrize(
    "file", ["banks/001.json", "rounds/001/bank.json", "rounds/001/round.json"]
)
def test_a_damaged_round_costs_only_its_own_part(file, unfinished, serve, visit):
    (unfinished / file).write_text('{"format": 2, "da')
    page = visit(f"{serve(unfinished).url}#bank")
    expect(page.get_by_role("alert")).to_contain_text([f"{file} is unreadable"])
    expect(page.locator(".skill-card")).to_contain_text("Ensuresleft falls")
    expect(card(page, "Proposals not accepted").locator("li")).to_have_count(9)
    page.locator(".skill-card h2 a").click()
    expect(card(page, "What was measured")).to_contain_text("merge")
    if file.startswith("banks"):
        page.go_back()
        page.get_by_label("Version").select_option("1")
        expect(page.locator("h1")).to_have_text("Unreadable bank")
        expect(card(page, "Changes accepted").locator("li")).to_have_count(2)


def test_a_trained_run_loses_only_a_damaged_bank_and_has_plain_verdicts(
    trained_own, copied, serve, visit
):
    folder = RunFolder(copied(trained_own))
    higher = replace(Run(folder.path).rounds[1], validation=Estimate(999, 998, 1000, 3))
    save(folder.report(1, "round"), higher)
    bank = Run(folder.path).bank
    change = Candidate((Edit("refine", bank.skills[0]),), bank)
    trial = Trial(change, "", "undecided", estimate([3, -9.7, 1]), 0.5, (3, -9.7, 1))
    save(folder.report(2, "bank"), BankReport(trials=(trial,)))
    save(folder.report(2, "round"), replace(Run(folder.path).rounds[2], trials=(trial.ruling,)))
    folder.bank(0).write_text('{"format": 2, "da')
    page = visit(f"{serve(folder.path).url}#bank")
    expect(page.get_by_role("alert")).to_contain_text(["banks/000.json is unreadable"])
    expect(page.locator(".skill-card").first).to_contain_text("coins is highest")
    refused = page.locator(".rulings li", has_text="−1.90")
    expect(refused.locator(".reason")).to_have_text("It scored lower, but that could be luck.")
    versions = page.get_by_label("Version").locator("option")
    expect(versions).to_contain_text(["round 0", "round 1 (highest validation)", "round 2 (final)"])


def test_the_last_kept_round_is_not_called_the_best(unfinished, serve, visit):
    higher = replace(Run(unfinished).rounds[1], validation=Estimate(31, 29, 33, 3))
    save(RunFolder(unfinished).report(1, "round"), higher)
    page = visit(f"{serve(unfinished).url}#bank")
    marks = ["", " (highest validation)", " (current)", " (rolled back)"]
    labels = [f"After round {round}{mark}" for round, mark in enumerate(marks)]
    expect(page.get_by_label("Version").locator("option")).to_have_text(labels)
    refused = page.locator(".rulings li", has_text="−1.90")
    expect(refused.locator(".reason")).to_have_text("It scored lower, but that could be luck.")


@pytest.mark.parametrize("judge", ["paired", "shared"])
def test_a_replacement_is_not_explained_as_a_retirement(judge, on_task, serve, visit):
    folder = RunFolder(on_task("learn"))
    old, new = (bank := Run(folder.path).bank).skills
    change = Candidate((Edit("retire", old), Edit("materialize", new)), bank)
    trial = Trial(change, "", "accepted", estimate([2, 3, 4]), 0.5, (), judge, 0.9)
    save(folder.report(1, "bank"), BankReport(trials=(trial,)))
    save(folder.report(1, "round"), replace(Run(folder.path).rounds[1], trials=(trial.ruling,)))
    page = visit(f"{serve(folder.path).url}#bank")
    expect(page.locator(".companions")).to_contain_text("be-brief (new skill)")
    expect(page.locator(".reason")).to_have_text("It raised the score.")

"""The views that say why an agent failed and what fixed it, in real headless Chromium."""

import re
import time
from dataclasses import replace

import pytest
from browsing import PHONE, card, column, field, settled, tab
from doors import GAME
from playwright.sync_api import expect
from runs import episodes

from cosplay.evals import EvalConfig, compare, evaluate
from cosplay.graphs import Progress, Run
from cosplay.runtime.play.episodes import play_plain
from cosplay.runtime.play.jobs import Job, Player
from cosplay.runtime.reports import Manifest, RoundReport
from cosplay.runtime.status import SILENT_SECONDS, Status, reporting, status_file
from cosplay.skillbank import Bank, Candidate, Edit, PlanStep, Sensor, Skill
from cosplay.skillbank.search.archive import BankReport, Trial
from cosplay.traces.errors import RunStoppedError
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import Call, GameSpec, Prompt
from cosplay.traces.statistics import estimate
from cosplay.traces.storage import encoded, load, save
from cosplay.traces.text import interval, number
from cosplay.training.plan import AdapterReport


def test_episodes_are_listed_with_failures_first_and_can_be_sorted(making, serve, visit):
    settings = {"agent": "random", "episodes": 6, "max_failures": 0.5, "concurrency": 1}
    run = making(evaluate, EvalConfig(game=GAME, options={"broken": 6}, **settings))
    [failed] = [episode for episode in episodes(run) if episode.error]
    scores = [f"{s:g}" for s in sorted(e.score for e in episodes(run) if not e.error)]
    page = visit(f"{serve(run).url}#episodes")
    expect(column(page, 2)).to_have_text(["none", *scores])
    expect(page.locator("tbody .badge")).to_have_text(["failed", "worst"])
    expect(page.locator("tbody tr").first).to_contain_text("the hinge broke")

    page.get_by_label("Sort by score").click()
    expect(column(page, 2)).to_have_text([*reversed(scores), "none"])
    expect(page.get_by_label("Sort by score")).to_be_focused()

    page.get_by_role("link", name=str(failed.seed)).click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("no score.*the hinge broke"))
    page.get_by_label("Move", exact=True).fill("3")
    fatal = failed.steps[3]
    expect(page.locator(".move")).to_have_text(fatal.view.moves[fatal.choice.move].text)
    page.keyboard.press("End")
    expect(page.locator(".move")).to_have_text("Failed after 4 moves")
    seeds = page.get_by_label("Seed", exact=True).locator("option")
    expect(seeds).to_contain_text([f"{failed.seed} · failed", f"scored {scores[0]} · worst"])


def test_a_conversation_is_a_transcript_with_its_skills_checks_and_feedback(
    conversed, markup, serve, visit
):
    [batch] = conversed.glob("episodes/test-after-*")
    lost = next(episode for episode in episodes(conversed, batch.name) if not episode.score)
    page = visit(f"{serve(conversed).url}#replay")
    expect(page.locator(".pane h2")).to_have_text(["agent before", "agent after"])
    expect(page.locator(".pane").last.locator(".turn").nth(1)).to_contain_text("heldlook-first")

    page.get_by_label("Seed", exact=True).select_option(str(lost.seed))
    turns = page.locator(".pane").last.locator(".turn")
    order = f'refund: {{"order": {lost.task}}}'
    expect(turns).to_contain_text([order, "Tool: refund failed", "Look the order up first."])
    expect(turns.first).to_contain_text(f"UserRefund order {lost.task}. {markup}")
    expect(turns.first.locator(".field", has_text="Skills")).to_contain_text("look-first")
    broken = "brokenlook-firstwhentool == refundMust have called includes look_up, but called was"
    expect(turns.first.locator(".contract")).to_contain_text(broken)
    expect(page.locator(".breach")).to_have_count(1)
    expect(page.locator("img")).to_have_count(0)

    turns.first.locator(".contract").get_by_role("link").click()
    expect(page.locator(".story h1")).to_have_text("look-first")
    page.locator(".study", has_text="A loss").first.get_by_text("Watch").click()
    expect(page.locator(".turn").last).to_contain_text("Look the order up first.")


def test_a_text_world_is_a_transcript_that_is_never_played_again(world, markup, serve, visit):
    page = visit(f"{serve(world).url}#replay?a=0/test-agent/12")
    expect(page.locator(".goal")).to_have_text(f"Goal Put a mug away. {markup}")
    expect(page.locator(".pane-head")).to_contain_text("task test 12 · scored 0")
    expect(page.locator(".command")).to_have_text(["go to shelf", "grab mug", "wait"])
    expect(page.locator(".board")).not_to_contain_text("logged text")
    expect(page.locator("img")).to_have_count(0)
    turns = page.locator(".turn")
    for part in ("fetchbe-tidy", "Promised held rises, but held stayed at 0", "The verb is take."):
        expect(turns.nth(1)).to_contain_text(part)
    expect(turns.filter(has_text="not among the suggestions")).to_contain_text(["grab mug"])
    expect(turns.last).to_contain_text(re.compile("ran out of time.*The mug never moved."))
    turns.nth(1).click()
    expect(page.locator(".move")).to_have_text("grab mug")

    page.get_by_label("Seed", exact=True).select_option("13")
    expect(turns).to_have_count(41)
    page.keyboard.press("End")
    page.reload()
    expect(turns.last).to_contain_text("The world hung.")
    page.locator(".turns").evaluate("list => list.scrollIntoView()")
    expect(turns.last).to_be_in_viewport()


@pytest.mark.parametrize("exported", [False, True])
def test_a_skills_page_tells_its_story(exported, written, markup, serve, visit, view, tmp_path):
    if exported:
        assert "Left out" not in view(written, "--export", "run.html")
    page = visit(((tmp_path / "run.html").as_uri() if exported else serve(written).url) + "#bank")
    page.locator(".skill-card").get_by_role("link", name="be-rich").click()
    expect(page.locator(".story .heading")).to_contain_text("The writer wrote it in round 1.")
    gain = Run(written).bank["be-rich"].evidence.gain
    effect = number(gain.mean, gain.low, gain.high, "+")
    expect(page.locator(".skill-card")).to_contain_text(re.compile(f"proven.*\\{effect}"))
    expect(card(page, "What was measured").locator(".gain b")).to_have_text([effect])
    expect(page.locator("blockquote")).to_have_text([f"It opens poor doors. {markup}", "KEEP"])
    expect(card(page, "What it concluded")).to_contain_text("The sensor purse takes about")
    expect(page.locator(".draft").last).to_contain_text("sends the draft to trial unchanged")
    expect(page.locator("pre.sensor")).to_contain_text(markup)
    values = card(page, "Sensor: purse").locator("tbody tr")
    expect(values).to_have_text([re.compile("latethe statefalse .80%., true"), re.compile("worth")])
    expect(values.last.locator("td").nth(4)).to_have_text("18")
    expect(page.locator("img")).to_have_count(0)
    if exported:
        return

    loss = page.locator(".study", has_text="A loss", has=page.get_by_text("Watch")).first
    score, text = loss.locator(".badge").inner_text(), loss.locator("pre").text_content()
    loss.get_by_text("Watch").click()
    expect(page.locator(".pane-head")).to_contain_text(score)
    assert re.search(r"Chose at random: (door \d)", text)[1] == page.locator(".move").inner_text()
    tab(page, "bank")
    card(page, "Written skills").get_by_role("link", name="be-poor").click()
    expect(page.locator(".story .heading")).to_contain_text("It never entered the bank.")


def test_a_broken_contract_names_its_promise_and_the_version_that_played(
    marked, copied, serve, visit
):
    folder = RunFolder(copied(marked))
    [old], last = Run(marked).bank.skills, Run(marked).rounds[-1]
    new = Skill(**old.model_dump() | {"version": 2, "ensures": ["left >= 0"]})
    save(folder.bank(2), Bank(version=2, skills=[new]))
    save(folder.report(2, "round"), replace(last, round=2, bank=2))
    episode = episodes(marked, "001-validate")[0]
    assert episode.ensures == {"near-doors": ("left >= 1",)}
    # An older run did not log the promise, which must then come from its bank.
    save(folder.episode("001-validate", episode.seed), replace(episode, ensures={}))

    page = visit(f"{serve(folder.path).url}#replay?a=0/001-validate/{episode.seed}&step=4")
    expect(field(page, "Contract")).to_contain_text("Promised left >= 1, but left went from 1 to 0")
    page.get_by_text("The version that played").click()
    expect(page.locator(".skill-card")).to_contain_text(re.compile("Version 1replaced.*left >= 1"))
    page.get_by_label("Version").select_option(index=0)
    expect(page.locator(".skill-card")).to_contain_text(re.compile("Version 2.*left >= 0"))


def test_the_page_shows_weights_sensors_and_faults(markup, serve, visit, tmp_path):
    counts = "def sense(view, memory):\n    return {'facts': {'ticks': 1}}\n"
    fails = f"def sense(view, memory):\n    raise ValueError({markup!r})\n"
    sensors = [Sensor(name="counts", code=counts), Sensor(name="fails", code=fails)]
    plan = [PlanStep(prefer={"landing_height": 2, "lines": -0.5})]
    skill = Skill(name="piles-up", summary="Lose.", requires=["ticks > 0 or holes > 9"], plan=plan)
    bank, folder = Bank(about=markup, sensors=sensors, skills=[skill]), RunFolder(tmp_path)
    episode = play_plain(Job(GameSpec("tetris"), 0, Player("follower", bank), Player("random")))
    save(folder.manifest, Manifest("evolve", [{"game": "tetris"}]))
    save(folder.bank(0), bank)
    save(folder.report(0, "round"), RoundReport(0, None, {}, None, True, 0))
    save(folder.episode("000-validate", 0), episode)

    page = visit(f"{serve(tmp_path).url}#bank")
    for part in ("ticks > 0 or holes > 9", "prefer+2 landing_height-0.5 lines", "Sensorscounts"):
        expect(page.locator(".skill-card")).to_contain_text(part)
    expect(page.locator(".stack > .summary")).to_have_text(markup)
    page.get_by_role("link", name="piles-up").click()
    fault = f"It failed at {len(episode.steps)} moves: ValueError: {markup}"
    expect(card(page, "Sensor: fails")).to_contain_text(fault)
    tab(page, "replay")
    expect(page.locator(".board .picture")).to_be_visible()
    expect(page.locator(".details")).to_contain_text("ticks 1")
    expect(page.locator(".details")).to_contain_text(f"fails ValueError: {markup}")
    expect(page.locator("img")).to_have_count(0)


def test_two_folders_show_both_results_and_their_paired_difference(written, making, serve, visit):
    settings = {"game": GAME, "options": {"noisy": False}, "episodes": 3, "concurrency": 1}
    chance = making(evaluate, EvalConfig(agent="random", **settings))
    [gap] = compare(chance, written).results
    page = visit(serve(chance, written).url)
    means = [number(mean, *gap.ci95) for mean in (gap.first_mean, gap.second_mean)]
    expect(page.locator(".tile strong")).to_have_text(
        [*means, number(gap.difference, *gap.ci95, "+")]
    )
    expect(page.locator(".tile").last).to_contain_text(
        f"{interval(*gap.ci95)}, n={gap.n[0]}".replace("-", "−")
    )
    expect(page.locator("main")).to_contain_text(re.compile("They differ in agent: .*; the bank"))
    expect(card(page, "doors on test seeds")).to_have_count(2)
    page.get_by_text("Watch both").first.click()
    expect(page.locator(".pane h2")).to_contain_text(["random", "follower"])


def test_an_unfinished_run_is_paired_on_validation_and_other_games_not_at_all(
    learned, written, copied, serve, visit
):
    ((running := copied(written)) / "results.json").unlink()
    page = visit(serve(written, running).url)
    expect(page.locator(".tile").last).to_contain_text("+0.00no interval, n=4")
    expect(page.locator("main")).to_contain_text("this is not yet a test")
    page = visit(serve(learned, running).url)
    expect(page.locator(".notice")).to_contain_text("Their games, facts or options differ")
    expect(card(page, "Score by round")).to_have_count(2)


def test_a_run_shows_its_stage_and_then_why_it_stopped(unfinished, markup, serve, visit):
    page, folder = visit(serve(unfinished).url), RunFolder(unfinished)
    status = page.locator(".status")
    expect(status).to_contain_text("UnfinishedIt has no final results")

    with pytest.raises(RunStoppedError), reporting(folder, Progress()) as progress:
        progress.stage("Round 4: playing", 5)
        progress.advance(2)
        expect(status).to_have_text(
            re.compile("RunningRound 4: playing, 2 of 5Last activity: .* ago")
        )
        raise RunStoppedError(f"The server went away. {markup}")
    expect(status).to_contain_text(f"StoppedThe server went away. {markup}It was at Round 4")

    then = time.time() - 2 * 3600 - SILENT_SECONDS
    status_file(folder).write_bytes(encoded(Status("Round 4: training", 0, None, then, then)))
    page.reload()
    expect(status).to_contain_text(re.compile("Stopped.*killed.*Round 4: training.*2 hours ago"))


@pytest.mark.parametrize(("format", "scheme", "width"), [(1, "light", 360), (2, "dark", 1100)])
def test_every_view_of_a_trained_run_is_whole_and_fits_the_screen(
    format, scheme, width, stored, serve, visit
):
    run, screen = stored[format], {"width": width, "height": 700}
    page = visit(serve(run, run).url, color_scheme=scheme, viewport=screen)

    def shows(*parts):
        settled(page)
        for part in parts:
            expect(page.locator("main")).to_contain_text(part)
        expect(page.locator("main")).not_to_contain_text(re.compile(r"undefined|NaN|\[object"))
        expect(page.locator("[role=alert], .status")).to_have_count(0)
        assert page.evaluate("() => document.documentElement.scrollWidth") <= width

    shows("Paired difference+0.00", "agent after, on test seeds")
    tab(page, "overview")
    shows("Test: agent after", "trained, guard off", "action adapter, SFT", "action adapter, GRPO")
    card(page, "doors on test").locator("tr", has_text="no bank").get_by_text("Episodes").click()
    shows("2 episodes", "Scores run from")
    page.locator("tbody a").first.click()
    shows("Reply: action", "chosen by the model", "action-00")
    tab(page, "bank")
    shows("After round 2 (final", "coins is highest")
    page.locator(".skill-card h2 a").first.click()
    shows("What was measured", "It raised the score.")
    paper = page.evaluate("() => getComputedStyle(document.documentElement).backgroundColor")
    assert (int(re.search(r"\d+", paper)[0]) > 128) == (scheme == "light")


def test_the_list_counts_the_checks_that_an_agents_calls_broke(conversed, serve, visit):
    [batch] = conversed.glob("episodes/test-after-*")
    scores = sorted(e.score for e in episodes(conversed, batch.name) if e.score is not None)
    assert set(scores) == {0, 1}
    page = visit(f"{serve(conversed).url}#episodes")
    expect(page.get_by_label("Sort by broken contracts")).to_be_visible()
    rows = page.locator("tbody tr:not(.failed)")
    counts = [row.locator("span.bad").all_inner_texts() for row in rows.all()]
    assert counts == [[] if score else ["1"] for score in scores]
    rows.first.get_by_role("link").click()
    expect(page.locator(".breach")).to_have_count(1)


def test_the_list_says_why_an_episode_ended_even_on_a_phone(world, copied, serve, visit):
    folder, [lost, _] = RunFolder(copied(world)), episodes(world)
    ending = "# . #\nYou burn the mug.\n\n      *** You lost! ***\n\nWould you like to RESTART?"
    save(folder.episode("test-agent", 12), replace(lost, feedback="", final_text=ending))
    page = visit(f"{serve(folder.path).url}#episodes", **PHONE)
    words = "You burn the mug. *** You lost! *** Would you like to RESTART?"
    expect(page.locator(".detail")).to_have_text(["The world hung.", words])
    for each in page.locator(".detail").all():
        expect(each).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("judge", ["paired", "logs"])
def test_every_skill_of_a_joint_change_has_its_ruling(judge, on_task, serve, visit):
    folder, gain = RunFolder(on_task("learn")), estimate([2, 3, 4])
    shared = {"plan": [{"say": "Go on."}], "evidence": {"gain": gain, "shared_by": 2}}
    skills = [Skill(name=name, summary="Go.", **shared) for name in ("explore", "fetch")]
    bank = Bank(version=1, skills=skills)
    change = Candidate(tuple(Edit("materialize", skill) for skill in skills), bank)
    trial = Trial(change, "", "accepted", gain, 0, (), judge, 0.9)
    save(folder.bank(1), bank)
    save(folder.report(1, "bank"), BankReport(trials=(trial,)))
    report = RoundReport(1, None, {}, None, True, 1, trials=(trial.ruling,))
    save(folder.report(1, "round"), report)

    page = visit(f"{serve(folder.path).url}#bank")
    expect(page.locator(".lineage .badge")).to_have_text(["new skill"] * 2)
    expect(page.locator(".lineage")).to_contain_text(["+3.00"] * 2)
    effect = "Estimated effect" if judge == "logs" else "Effect on score"
    expect(page.locator(".measure:first-child h4")).to_have_text([effect] * 2)
    card(page, "Changes accepted").get_by_role("link", name="fetch").click()
    expect(card(page, "What was measured")).to_contain_text("Measured together with fetch.")


def test_a_run_with_only_a_writer_is_not_said_to_have_no_model(written, serve, visit):
    page = visit(serve(written).url)
    expect(page.locator(".heading")).to_contain_text("no model playswriter: writer")
    with page.expect_download() as download:
        page.get_by_title("Save as SVG").click()
    assert "No model plays. Writer: writer." in download.value.path().read_text()


def test_adapters_that_had_nothing_to_learn_from_share_one_card(unfinished, serve, visit):
    last = Run(unfinished).rounds[-1]
    idle = AdapterReport("selection", 0, 0, {}), AdapterReport("curator", 18, 0, {})
    report = replace(last, training=(*last.training, *idle))
    save(RunFolder(unfinished).report(last.round, "round"), report)
    page = visit(serve(unfinished).url)
    titles = ["Bank size", "action adapter, GRPO", "Not trained"]
    expect(page.locator(".trend h2")).to_have_text(titles)
    expect(card(page, "Not trained")).to_contain_text("curator, GRPO: 0 of 18 groups used")


def test_a_study_that_ends_in_a_board_is_summed_up_by_its_goal(written, copied, serve, visit):
    folder = RunFolder(copied(written))
    search = load(folder.report(1, "bank"), BankReport)
    studies = "## A loss, which scored 0\nGoal: open the door\n1> drop  [at random]\n# . ^ . o"
    prompt = Prompt("", f"# 1 of the agent's 3 episodes\n\n{studies}")
    calls = (Call("contract", prompt, "It drops things.", True, None, 1, 1),)
    save(folder.report(1, "bank"), replace(search, calls=calls))
    page = visit(f"{serve(folder.path).url}#skill?skill=be-rich")
    expect(page.locator(".study .played")).to_have_text(["Goal: open the door"])

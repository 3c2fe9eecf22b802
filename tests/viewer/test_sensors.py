"""Sensors and weights on the page, and the replay of an episode that had sensors."""

import pytest
from playwright.sync_api import expect

from cosplay.runtime.play.episodes import play_plain
from cosplay.runtime.play.jobs import Job, Player
from cosplay.runtime.reports import Manifest, RoundReport
from cosplay.skillbank import Bank, PlanStep, Sensor, Skill
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import GameSpec
from cosplay.traces.storage import save
from cosplay.viewer.replays import replay


@pytest.fixture(scope="module")
def bank(markup):
    counts = f"# {markup}\ndef sense(view, memory):\n    return {{'facts': {{'ticks': 1}}}}\n"
    fails = f"def sense(view, memory):\n    raise ValueError({markup!r})\n"
    sensors = [Sensor(name="counts", code=counts), Sensor(name="fails", code=fails)]
    plan = [PlanStep(prefer={"landing_height": 2, "lines": -0.5})]
    skill = Skill(name="piles-up", summary="Lose.", requires=["ticks > 0 or holes > 9"], plan=plan)
    return Bank(about=markup, sensors=sensors, skills=[skill])


@pytest.fixture(scope="module")
def episode(bank):
    return play_plain(Job(GameSpec("tetris"), 0, Player("follower", bank), Player("random")))


def test_an_episode_with_sensor_facts_is_drawn(episode):
    shown = replay(episode)
    assert shown.undrawn is None
    assert len(shown.animation.frames) == len(episode.steps) + 1
    assert shown.episode.steps[0].view.facts["ticks"] == 1


def test_the_page_shows_weights_sensors_and_faults(bank, episode, markup, serve, visit, tmp_path):
    folder = RunFolder(tmp_path)
    save(folder.manifest, Manifest("evolve", [{"game": "tetris"}]))
    save(folder.bank(0), bank)
    save(folder.report(0, "round"), RoundReport(0, None, {}, None, True, 0))
    save(folder.episode("000-validate", 0), episode)
    page = visit(serve(tmp_path).url)
    page.locator("nav").get_by_text("Bank").click()
    for part in ("ticks > 0 or holes > 9", "prefer+2 landing_height-0.5 lines", "Sensorscounts"):
        expect(page.locator(".skill-card")).to_contain_text(part)
    expect(page.locator("pre.sensor").first).to_contain_text(markup)
    expect(page.locator(".stack > .summary")).to_have_text(markup)
    expect(page.locator("img")).to_have_count(0)
    page.locator("nav").get_by_text("Replay").click()
    expect(page.locator(".details")).to_contain_text("ticks 1")
    expect(page.locator(".details")).to_contain_text(f"fails ValueError: {markup}")
    expect(page.locator("img")).to_have_count(0)

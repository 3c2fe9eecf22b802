import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from doors import GAME

from cosplay.cli.tables import round_lines
from cosplay.graphs import Mined, RoundReport, Run
from cosplay.runtime.reports import Manifest
from cosplay.skillbank import Bank, PlanStep, Sensor, Skill, edits
from cosplay.skillbank.conditions import parse
from cosplay.skillbank.edits import Edit
from cosplay.skillbank.files import read_bank, write_bank
from cosplay.skillbank.search.archive import BankReport, Trial, Written
from cosplay.skillbank.skill import Citation, Evidence
from cosplay.traces import Episode, Estimate, Move, View
from cosplay.traces.folder import RunFolder
from cosplay.traces.records import Choice, GameSpec, Step
from cosplay.traces.storage import save

GAIN = Estimate(30, 10, 50, 24)
LOW, FLAT, TALL = map(parse, ["holes is lowest", "bumps is lowest", "height > 9"])


def accepted(edit):
    return Trial(edit, old="", verdict="accepted", gain=GAIN, margin=0, differences=())


def cite(bank, batch):
    evidence = Evidence(gain=GAIN, segments=[Citation(batch=batch, seed=7, start=1, stop=3)])
    return Bank(skills=[skill.model_copy(update={"evidence": evidence}) for skill in bank.skills])


def renamed(bank, skill, move, name):
    """A refinement under a new name, as a merge gives and as runs of format 1 hold."""
    [edit] = edits.replan(bank, skill, move).edits
    skill = edit.skill.model_copy(update={"name": name})
    return edits.Candidate.of(bank, replace(edit, skill=skill))


def make_run(path, batch="001-play"):
    """Round 1 makes a skill and renames it, 2 is rolled back, and 3 splits and renames it."""
    made = edits.cover(Bank(), [], [LOW], 0)
    refined = renamed(made.bank, made.bank.skills[0], [FLAT, LOW], "lowest-bumps")
    [skill] = refined.bank.skills
    retired = edits.retire(refined.bank, skill)
    split = edits.split(refined.bank, skill, [TALL], [LOW], 0)
    again = renamed(split.bank, skill, [LOW, FLAT], "lowest-holes")
    folder = RunFolder(path)
    save(folder.manifest, Manifest("evolve", [{"game": "tetris"}]))
    for number, changes in enumerate([[], [made, refined], [retired], [split, again]]):
        skills = cite(changes[-1].bank, batch).skills if changes else ()
        save(folder.bank(number), Bank(version=number, skills=skills))
        kept, trials = number != 2, tuple(accepted(edit).ruling for edit in changes)
        report = RoundReport(number, GAIN, {}, None, kept, number if kept else 1, trials=trials)
        save(folder.report(number, "round"), report)
    moves = tuple(Move(index, f"drop at {index}", {}) for index in range(4))
    steps = tuple(Step(n, View("", {}, moves), Choice(n, "guard"), n) for n in range(4))
    save(folder.episode("001-play", 7), Episode(GameSpec("tetris"), 7, "player", 6, steps=steps))
    return path


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run")


def test_a_run_lists_its_best_bank_or_any_version(cosplay, run):
    assert json.loads(cosplay("skills", run, "--json").out)["version"] == 3
    assert "lowest-bumps v2" in cosplay("skills", run, "--version", 1).out
    assert "is empty" in cosplay("skills", run, "--version", 2).out


def test_a_run_names_the_skills_that_are_on_trial_or_retired(cosplay, run):
    page = cosplay("skills", run).out
    assert "proven" in page
    assert "Retired" not in page  # That round was rolled back.
    bank = Run(run).bank
    retired = edits.retire(bank, bank.skills[0])
    written = (Written("go-slow", "waiting", "Next round."), Written("bad", "returned", "No plan."))
    ruling = replace(accepted(retired).ruling, judge="shared", confidence=0.9)
    report = RoundReport(4, None, {}, None, True, 4, trials=(ruling,), written=written)
    save(RunFolder(run).bank(4), retired.bank)
    save(RunFolder(run).report(4, "round"), report)
    assert (
        f"Still on trial: go-slow.\nRetired: {bank.skills[0].name}." in cosplay("skills", run).out
    )
    assert "go-slow" not in cosplay("skills", run, "--version", 3).out
    lines = round_lines(report).plain
    assert "at 90%, n=24) in shared trials" in lines
    assert "returned: bad. No plan." in lines


def test_each_skill_of_a_joint_change_has_its_gain(cosplay, run):
    bank, folder = Run(run).bank, RunFolder(run)
    both = [Edit("materialize", Skill(name=n, summary="", plan=[{"say": "Go."}])) for n in "ab"]
    trial = accepted(edits.Candidate.of(bank, *both))
    save(folder.bank(4), Bank(version=4, skills=trial.candidate.bank.skills))
    save(folder.report(4, "bank"), BankReport(trials=(trial,)))
    save(folder.report(4, "round"), RoundReport(4, GAIN, {}, None, True, 4, trials=(trial.ruling,)))
    [revision] = json.loads(cosplay("skills", run, "--show", "b", "--json").out)["lineage"]
    assert (revision["change"], revision["gain"]["mean"]) == ("materialize", 30)


def test_a_skill_is_shown_with_its_moves_and_every_ancestor(cosplay, run):
    shown = json.loads(cosplay("skills", run, "--show", "lowest-holes", "--json").out)
    [excerpt] = shown["excerpts"]
    assert (excerpt["moves"], excerpt["reward"]) == (["drop at 1", "drop at 2"], 3)
    assert [(r["round"], r["change"], r["skill"]["name"]) for r in shown["lineage"]] == [
        (3, "refine", "lowest-holes"),
        (1, "refine", "lowest-bumps"),
        (1, "materialize", "lowest-holes"),
    ]
    page = cosplay("skills", run, "--show", "lowest-holes").out
    assert all(part in page for part in ("drop at 2", "lowest-holes@1", "statistics"))
    assert "95%" not in page


@pytest.mark.parametrize("batch", ["../../outside", "{outside}", "link", "gone", "\0"])
def test_no_citation_leads_outside_the_run(cosplay, tmp_path, batch):
    outside = tmp_path / "outside"
    run = make_run(tmp_path / "run", batch.format(outside=outside))
    shutil.copytree(run / "episodes" / "001-play", outside)
    (run / "episodes" / "link").symlink_to(outside)
    page = cosplay("skills", run, "--show", "lowest-holes").out
    assert "The episode is not here" in page
    assert "drop at" not in page


def test_a_diff_follows_a_skill_through_its_renaming(cosplay, run):
    forward = json.loads(cosplay("skills", run, "--diff", 1, 3, "--json").out)
    [[was, now]], [added] = forward["changed"], forward["added"]
    assert (was["name"], now["name"], forward["removed"]) == ("lowest-bumps", "lowest-holes", [])
    backward = json.loads(cosplay("skills", run, "--diff", 3, 1, "--json").out)
    assert (backward["changed"], backward["removed"]) == ([[now, was]], [added])
    assert "changed lowest-bumps@2 to lowest-holes@3" in cosplay("skills", run, "--diff", 1, 3).out
    assert "Nothing changed" in cosplay("skills", run, "--diff", 3, 3).out


def test_exports_hold_the_same_bank(cosplay, run, tmp_path):
    file, folder = tmp_path / "bank.yaml", tmp_path / "skills"
    listed = cosplay("skills", run, "--export", file, "--export-agent-skills", folder, "--json")
    assert cosplay("skills", file, "--json").out == listed.out
    assert {path.parent.name for path in folder.glob("*/SKILL.md")} == {
        skill.name for skill in read_bank(file).skills
    }
    assert "lowest-bumps@2" in cosplay("skills", file, "--show", "lowest-holes").out


def test_a_persons_words_are_shown_as_text_and_as_not_gated(cosplay, tmp_path):
    step = PlanStep(say="[/bold] gently", move=[LOW])
    skill = Skill(name="mine", summary="[red]x\x1b[2J", plan=[step], parents=["[/x]\x1b"])
    write_bank(Bank(skills=[skill]), tmp_path / "bank.yaml")
    page = cosplay("skills", tmp_path / "bank.yaml", "--show", "mine").out
    assert all(part in page for part in ("[red]x", "[/bold] gently", "not gated", "person"))
    assert "\x1b" not in page


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([".", "--show", "lowest-hole"], "Did you mean 'lowest-holes'"),
        ([".", "--version", 0, "--show", "any"], "The bank is empty"),
        ([".", "--version", 9], "Choose from 0 to 3"),
        ([".", "--diff", 1, 3, "--show", "any"], "--diff stands alone"),
        ([".", "--export", "run.json"], "Name a .yaml file"),
        (["banks/001.json", "--diff", 0, 1], "no other versions"),
        (["absent.yaml"], "does not exist"),
    ],
)
def test_mistakes_are_explained(cosplay, run, monkeypatch, arguments, message):
    monkeypatch.chdir(run)
    assert message in cosplay("skills", *arguments, status=2).err


def test_a_bank_mined_from_random_play_beats_it(cosplay, tmp_path):
    def score(*arguments):
        printed = cosplay("eval", GAME, "--concurrency", 1, "--json", *arguments)
        return json.loads(printed.out)["results"][0]

    file = tmp_path / "mined.yaml"
    random = score("--agent", "random", "--episodes", 60, "--out", tmp_path / "a")
    printed = cosplay("mine", tmp_path / "a", "--out", file)
    assert "Not gated" in printed.out
    assert "NEW_SEED" in printed.out
    cosplay("mine", tmp_path / "a", "--out", "mined")
    assert read_bank(file).skills[0].name in cosplay("skills", "mined").out
    for command in (["eval", "--agent", "follower"], ["evolve", "--model", "none"]):
        assert "another --seed" in cosplay(*command, GAME, "--bank", file, status=2).err
    fresh = ["--seed", 1, "--episodes", 6, "--out", tmp_path / "b"]
    assert score("--agent", "follower", "--bank", file, *fresh)["ci95"][0] > random["ci95"][1]


@pytest.mark.parametrize("out", ["new", "new.d/", "old.d", "bank.yml", "bank.txt", "old"])
def test_mine_takes_a_file_or_a_folder(cosplay, monkeypatch, out):
    def mine(*folders, out=None, **_):
        given.append(out)
        return Mined("doors", 4, 4, 20, False, Bank())

    given = []
    monkeypatch.setattr("cosplay.cli.banks.mine", mine)
    Path("old.d").mkdir()
    Path("old").touch()
    cosplay("mine", "logs", "--out", out)
    assert given == [None if Path(out).is_file() else Path(out)]
    assert Path(out).is_file() == (out in ("bank.yml", "bank.txt", "old"))


def test_a_run_without_a_game_is_listed_and_not_evaluated(cosplay, run):
    save(RunFolder(run).manifest, Manifest("learn", [{}]))
    assert "lowest-holes" in cosplay("skills", run).out
    for command in (["eval", "tetris", "--from"], ["ablate"]):
        assert "--export FILE" in cosplay(*command, run, status=2).err


def test_a_hand_written_bank_is_refused_before_any_work(cosplay, run, tmp_path):
    work = "format: 1\nskills: [{name: mine, summary: Mine., plan: [{say: Think.}]}]"
    (file := tmp_path / "bank.yaml").write_text(work)
    assert "delete that one" in cosplay("skills", run, "--export", file, status=2).err
    assert "delete that one" in cosplay("mine", "absent", "--out", file, status=2).err
    assert "can write in" in cosplay("mine", "absent", "--out", file / "b.yaml", status=2).err
    assert file.read_text() == work
    cosplay("skills", file, "--export", copy := tmp_path / "copy.yaml")
    assert "a person wrote" in cosplay("skills", run, "--export", copy, status=2).err


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "cosplay.cli", "skills", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imported.splitlines()}
    assert "typer" in modules
    assert not modules & {"numpy", "yaml", "langgraph"}


def sensing(version, **codes):
    plan = [PlanStep(move=["lines > 0 or bump < 1"], prefer={"bump": -0.5, "lines": version})]
    skill = Skill(name="weighs", summary="Weigh.", plan=plan)
    sensors = [Sensor(name=name, code=code, milliseconds=4) for name, code in codes.items()]
    return Bank(version=version, about="[red]Ours", sensors=sensors, skills=[skill])


def test_cards_show_weights_and_sensors_as_text(cosplay, tmp_path):
    write_bank(sensing(1, top="# [bold]bump\x1b[2J\n    raise SystemExit\n"), tmp_path / "b.yaml")
    page, shown = (
        cosplay("skills", "b.yaml").out,
        cosplay("skills", "b.yaml", "--show", "weighs").out,
    )
    assert "[red]Ours" in page
    for part in ("lines > 0 or bump < 1", "prefer -0.5 bump, +1 lines", "4 ms", "# [bold]bump"):
        assert part in page
        assert part in shown
    assert "\x1b" not in page


def test_a_run_ends_with_the_top_of_a_long_sensor_and_skills_shows_it_all(cosplay, tmp_path):
    code = "# Remark.\n" * 30 + "def sense(view, memory):\n    return {}\n"
    skill = Skill(name="rich", summary="", plan=[PlanStep(move=["coins is highest"])])
    write_bank(Bank(sensors=[Sensor(name="long", code=code)], skills=[skill]), tmp_path / "b.yaml")
    flags = "--model", "none", "--embedder", "lexical", "--rounds", 1, "--concurrency", 1
    ended = cosplay("evolve", GAME, "--bank", "b.yaml", "--arm", "frozen-bank", *flags).out
    assert "22 more lines" in ended and "def sense" not in ended
    assert "def sense" in cosplay("skills", "b.yaml").out


def test_a_diff_shows_sensors_added_changed_and_dropped(cosplay, run):
    save(RunFolder(run).bank(1), sensing(1, kept="k", edited="same\nold", gone="g"))
    save(RunFolder(run).bank(3), sensing(3, kept="k", edited="same\nnew", fresh="f"))
    page = " ".join(cosplay("skills", run, "--diff", 1, 3).out.split())
    for part in ("added sensor fresh", "changed sensor edited", "dropped sensor gone", "+3 lines"):
        assert part in page
    assert ("- old" in page, "+ new" in page, "- code same" in page) == (True, True, False)
    assert "kept" not in page
    back = json.loads(cosplay("skills", run, "--diff", 3, 1, "--json").out)
    assert [sensor["name"] for sensor in back["sensors_added"]] == ["gone"]


def test_conversations_are_mined_into_a_library_that_a_person_manages(cosplay):
    def record(number):
        tool = "find" if number % 4 < 2 else "guess"
        call = {"role": "assistant", "tool_calls": [{"name": tool, "args": {}, "id": "1"}]}
        return {"chat": ["Help.", call], "reward": tool == "find", "task_id": number // 4}

    Path("logs.jsonl").write_text("\n".join(json.dumps(record(n)) for n in range(120)))
    assert "--field messages=KEY" in cosplay("mine", "logs.jsonl", "--out", "b.yaml", status=2).err
    mined = cosplay("mine", "logs.jsonl", "--field", "messages=chat", "--out", "b.yaml").out
    assert "not yet tried" in mined and "Read 120 of 120 conversations, on 30 tasks" in mined
    [name] = [skill.name for skill in read_bank("b.yaml").skills]

    def library(*flags, **expected):
        return cosplay("library", "lib", "--scope", "desk", *flags, **expected)

    def statuses():
        return [entry["status"] for entry in json.loads(library("--json").out)["skills"]]

    assert "holds no library" in library(status=2).err
    assert "put on trial" in library("--add", "b.yaml", "--embedder", "lexical").out
    assert "Choose from: desk" in cosplay("library", "lib", status=2).err
    library("--approve", name)
    assert statuses() == ["live"]
    assert name in library("--search", "find").out
    library("--export", "edit.yaml")
    assert "Nothing changed" in library("--add", "edit.yaml").out
    library("--retire", name)
    assert statuses() == ["retired"]
    library("--roll-back", 1)
    assert statuses() == ["on trial"]
    assert "rolled back to version 1" in library("--history").out
    assert "at once" in library("--history", "--retire", name, status=2).err

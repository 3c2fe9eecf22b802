"""Sensors in play: what they are given, what they may give, and what becomes of a fault."""

import textwrap
from dataclasses import replace

import pytest
from runs import Listener, episodes

from cosplay.evals import EvalConfig, evaluate
from cosplay.skillbank import Bank, PlanStep, Sensor, Skill, read_bank, write_bank
from cosplay.skillbank.sensing import Senses, sensed_anew
from cosplay.traces import InputError, Move, View

VIEW = View("3 1 2", {"turn": 1}, tuple(Move(n, f"take {n}", {"heap": n}) for n in range(3)))
SIZES = """
sizes = [int(word) for word in view["text"].split()]
memory["seen"] = memory.get("seen", 0) + 1
return {
    "facts": {"seen": memory["seen"], "nothing": None},
    "moves": [{"size": sizes[move["facts"]["heap"]]} for move in view["moves"]],
}"""


def sensor(body, name="probe", top=""):
    body = textwrap.indent(body.strip(), "    ")
    return Sensor(name=name, code=f"{top}def sense(view, memory):\n{body}\n")


def play(bank, tmp_path, game="2048", **settings):
    tmp_path.mkdir(exist_ok=True)
    write_bank(bank, tmp_path / "bank.yaml")
    settings = {"agent": "follower", "episodes": 2, "concurrency": 1, **settings}
    config, notes = EvalConfig(game=game, bank=tmp_path / "bank.yaml", **settings), Listener()
    evaluate(config, out=tmp_path / "run", progress=notes)
    return [e for e in episodes(tmp_path / "run") if e.sensors], notes.warnings


def preferring(weights, *sensors):
    return Bank(
        sensors=sensors, skills=[Skill(name="a", summary="", plan=[PlanStep(prefer=weights)])]
    )


def test_a_sensor_adds_facts_and_remembers_for_one_episode():
    senses = Senses([sensor(SIZES)])
    first, second = senses.read(VIEW), senses.read(VIEW)
    assert (first.facts, second.facts["seen"]) == ({"turn": 1, "seen": 1}, 2)
    assert [move.facts["size"] for move in first.moves] == [3, 1, 2]
    assert first.sensed == {"probe": ("seen", "size")}
    assert first.unsensed() == VIEW
    assert senses.copy().read(VIEW).facts["seen"] == senses.read(VIEW).facts["seen"] == 3
    assert Senses([sensor(SIZES)]).read(VIEW) == first


def test_nothing_but_memory_lasts_between_moves_and_no_sensor_sees_another():
    hoarder = sensor("kept.append(1)\nreturn {'facts': {'kept': len(kept)}}", top="kept = []\n")
    spy = sensor("return {'facts': {'sees': ' '.join([*view, *view['facts']])}}", name="spy")
    senses = Senses([hoarder, spy])
    for _ in range(2):
        assert senses.read(VIEW).facts == {"turn": 1, "kept": 1, "sees": "text facts moves turn"}


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("return 1 / 0", "ZeroDivisionError: division by zero (line 2: return 1 / 0)"),
        ("return (", "line"),
        ("return [1]", 'a dict with "facts", "moves" or both'),
        ("return {'moves': [{}]}", "one dict for each move"),
        ("return {'facts': {'a': [1]}}", "a list as its value"),
        ("return {'facts': {'a': float('nan')}}", "finite"),
        ("return {'facts': {'a': 'x' * 500}}", "over 100 characters"),
        ("return {'facts': {'text': 'x'}}", "Rename"),
        ("return {'facts': {str(n): n for n in range(99)}}", "at most 24"),
        ("memory['a'] = 'x' * 10**6\nreturn {}", "400,000 characters"),
        ("return {'facts': {'a': len('x' * 10**9)}}", "64 MB"),
        ("return {'facts': {'a': open('/etc/hostname').read()}}", "line 2"),
    ],
)
def test_a_fault_is_named_and_leaves_the_other_sensors_facts(body, fault):
    view = Senses([sensor(body, "bad"), sensor(SIZES)]).read(VIEW)
    assert fault in view.faults["bad"]
    assert (view.facts, [*view.sensed]) == ({"turn": 1, "seen": 1}, ["probe"])


def test_a_sensor_that_never_ends_is_stopped_for_the_episode(monkeypatch):
    monkeypatch.setattr("cosplay.skillbank.sandbox.SECONDS", 0.05)
    senses = Senses([sensor("while view['facts']:\n    pass\nreturn {}")])
    assert "second" in senses.read(VIEW).faults["probe"]
    assert "second" in senses.read(replace(VIEW, facts={})).faults["probe"]


def test_memory_keeps_its_order_and_its_types_or_is_a_fault():
    words = [f"word{n}" for n in range(20)]
    first = f"memory.setdefault('a', ({{*{words}}}, float('inf'), [0] * 30_000))"
    senses = Senses([sensor(f"return {{'facts': {{'a': list({first}[0])[7]}}}}")])
    assert [senses.read(VIEW).facts["a"] for _ in range(2)] == ["word7"] * 2

    senses = Senses([sensor("memory['a'] = sense\nreturn {}")])
    senses.read(VIEW)
    assert "memory may hold only" in senses.read(VIEW).faults["probe"]


def test_code_that_defines_no_sense_is_told_so():
    view = Senses([Sensor(name="a", code="def sense(view):\n    return {}\n")]).read(VIEW)
    assert view.faults == {"a": "It must define `sense(view, memory)`."}


def test_the_games_own_facts_come_back_when_a_sensor_had_their_names():
    view = Senses([sensor("return {'facts': {'turn': 9, 'heap': 5}}")]).read(VIEW)
    assert view.facts == {"turn": 9, "heap": 5}
    assert view.unsensed() == VIEW


def test_a_fault_at_the_end_is_reported_if_it_costs_state_facts(tmp_path):
    of_state = sensor("return {'facts': {'n': 1 / len(view['moves'])}}", "state")
    of_moves = sensor("return {'moves': [{'m': 1}] * (len(view['moves']) or 1 / 0)}", "moves")
    played, warnings = play(preferring({"m": 1}, of_state, of_moves), tmp_path, "tetris")
    assert [[*episode.final_faults] for episode in played] == [["state"]] * 2
    assert any("state, at the end, with no moves: ZeroDivisionError" in w for w in warnings)


def test_the_same_seed_gives_the_same_play_in_any_process(tmp_path):
    dice = sensor(
        "return {'moves': [{'luck': random.random()} for _ in view['moves']]}",
        top="import random\n",
    )
    bank = preferring({"luck": 1}, dice)
    here, _ = play(bank, tmp_path / "a", "tetris")
    there, _ = play(bank, tmp_path / "b", "tetris", concurrency=2)
    assert len(here) == 2
    assert here == there
    for step in here[0].steps:
        luck = [move.facts["luck"] for move in step.view.moves]
        assert luck[step.choice.move] == max(luck)
    assert sensed_anew(sensed_anew(here[0], []), [dice]) == here[0]


def test_a_sensor_sees_only_what_its_seat_does(tmp_path):
    spy = sensor("return {'facts': {'told': 'The evil players are' in view['text']}}")
    skill = Skill(name="a", summary="", requires=["told == true"], plan=[PlanStep(say="Go.")])
    played, _ = play(Bank(sensors=[spy], skills=[skill]), tmp_path, "avalon", episodes=10)
    seen = {
        (s.view.facts["role"] == "servant", s.view.facts["told"]) for e in played for s in e.steps
    }
    assert seen == {(True, False), (False, True)}


def test_faults_are_counted_and_a_sensor_that_never_works_is_refused(tmp_path):
    flaky = sensor("return {'moves': [{'n': 1 / view['facts']['holes']} for _ in view['moves']]}")
    played, warnings = play(preferring({"n": 1}, flaky), tmp_path / "a", "tetris")
    failed = sum(bool(step.view.faults) for episode in played for step in episode.steps)
    assert any(f"failed at {failed} of" in w and "probe: ZeroDivisionError" in w for w in warnings)
    with pytest.raises(InputError, match="The sensor probe fails at every move of tetris: Key"):
        play(preferring({"n": 1}, sensor("return view['board']")), tmp_path / "b", "tetris")


def test_a_file_shows_code_as_it_is_and_reading_it_runs_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("cosplay.skillbank.sandbox._run", None)
    bank, file = preferring({"size": -0.5, "heap == 1": 2}, sensor(SIZES)), tmp_path / "bank.yaml"
    bank = bank.with_skills([bank.skills[0].model_copy(update={"origin": "model"})])
    write_bank(bank, file)
    assert "    code: |\n      def sense(view, memory):\n" in file.read_text()
    assert read_bank(file) == bank
    file.write_text(file.read_text().replace("+ 1", "+ 2"))
    assert read_bank(file).skills[0].origin == "person", "What was measured no longer holds."
    assert read_bank(file).policy_id() != bank.policy_id()

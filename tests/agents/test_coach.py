"""Skills for a tool-calling agent that has no game."""

import enum
import pickle
import re
import runpy
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path
from random import Random

import numpy as np
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from play import bank, skill

from cosplay.agents import Coach
from cosplay.graphs import Run, TasksFailedError, learn_skills
from cosplay.skillbank import (
    Bank,
    Candidate,
    Edit,
    PlanStep,
    Proposal,
    Proposer,
    Skill,
    Statistics,
    edits,
    read_bank,
    write_bank,
)
from cosplay.skillbank.conditions import parse
from cosplay.traces import CosplayError

DESK = str(Path(__file__).parents[2] / "examples/support_desk.py")
CAREFUL = bank(skill("careful", "tool == verify", requires=["last_tool == search"]))


def called(tool, **arguments):
    return [
        AIMessage("", tool_calls=[{"name": tool, "args": arguments, "id": tool}]),
        ToolMessage("ok", tool_call_id=tool),
    ]


def researcher(task, skills):
    """After a search it verifies only by chance, unless it is advised, and only that pays."""
    rng, messages = (
        Random(task),
        [HumanMessage(f"Question {task}"), *called("search", query=f"q{task}")],
    )
    advice = Coach(skills).advice(messages)
    tools = [tool for tool in ("verify", "guess", "browse") if f"not call {tool}" not in advice]
    tool = next(iter(re.findall(r"(?<!not )call (\w+)", advice)), rng.choice(tools))
    return [*messages, *called(tool), AIMessage("Done.")], float(tool == "verify")


def test_in_the_example_success_on_held_out_tasks_rises(capsys):
    runpy.run_path(DESK, run_name="__main__")
    before, after = map(int, re.findall(r"(\d+)%", capsys.readouterr().out))
    assert before < 50 < 95 < after


def test_the_desk_learns_as_a_graph_with_the_node_too():
    desk = runpy.run_path(DESK)

    def run(ticket, skills):
        graph = desk["agent"](Coach(skills, desk["facts"]).node)
        messages = graph.invoke({"messages": [ticket]})["messages"]
        return messages, desk["score"](messages)

    learned = learn_skills(run, desk["TICKETS"][:40], facts=desk["facts"], seed=1)
    assert all(run(ticket, learned.bank)[1] for ticket in desk["HELD_OUT"])


def test_advice_that_has_been_followed_is_not_repeated():
    coach = Coach(bank(skill("kind", "arg.remedy == refund")))
    assert coach.advice([{"role": "user", "content": "It is late."}])
    assert coach.advice(called("resolve", remedy="apologise"))
    assert not coach.advice(called("resolve", remedy="refund"))


def test_the_usual_slips_are_named_at_once():
    with pytest.raises(CosplayError, match="needs the fact 'complaint'"):
        Coach(bank(skill("kind", "tool == refund", requires=["complaint == late"])))
    for result in (({"messages": []}, 1), 1.0, called("search"), (1, called("search"))):
        with pytest.raises(CosplayError, match="a list of messages and a number"):
            learn_skills(lambda task, skills, result=result: result, range(20))
    with pytest.warns(UserWarning, match="gave no 'complaint'"):
        late = bank(skill("kind", "tool == refund", requires=["complaint == late"]))
        Coach(late, lambda messages: {"complant": "late"}).advice([])
    with pytest.raises(CosplayError, match=r"facts\(messages\)\['a'\] is None"):
        learn_skills(researcher, range(20), facts=lambda messages: {"a": None})


@pytest.mark.parametrize(
    ("move", "requires", "fix"),
    [
        ("tool == refund", "complaint == Late", "Write `complaint == late`"),
        ("tool == refund", "amount > 1", None),
        ("tool == refund", "amount == 12", 'Write `amount == "12"`'),
        ("complaint == late", "calls == 0", "Put it under `requires`"),
        ("tool == refund", "tool == search", "Put it under a step's `move`"),
    ],
)
def test_a_slip_in_a_persons_skill_is_named(move, requires, fix):
    skills = bank(skill("kind", move, requires=[requires]))
    coach = Coach(skills, lambda messages: {"complaint": "late", "amount": "12"})
    with pytest.raises(CosplayError, match=fix) if fix else pytest.warns(match="never holds"):
        coach.advice([])


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("", "", "Next, call verify."),
        ("say: Prefer moves with tool verify.", "say: Verify twice.", "Verify twice."),
        ("tool == verify", "tool == browse", "Next, call browse."),
    ],
)
def test_an_edit_to_a_mined_skill_reaches_the_agent(tmp_path, old, new, advice):
    write_bank(edits.cover(Bank(), [], [parse("tool == verify")], 0).bank, file := tmp_path / "b")
    file.write_text(file.read_text().replace(old, new))
    assert Coach(file).advice([]) == f"Advice from earlier tasks: {advice}"


def test_a_bank_learned_from_subclasses_of_str_scores_the_same_from_its_file(tmp_path):
    remedies = enum.Enum("Remedy", {"late": "refund", "broken": "replace"}, type=str)

    def facts(messages):
        return {"complaint": messages[0].text}

    def run(task, skills):
        messages = [HumanMessage(complaint := Random(task).choice(["late", "broken"]))]
        advice = Coach(skills, facts).advice(messages)
        fit = [r for r in remedies if re.search(f"(?<!not )set remedy to {r.value}", advice)]
        remedy = Random(f"{task}").choice(fit[:1] or list(remedies))
        return [*messages, *called("resolve", remedy=remedy)], float(remedy.name == complaint)

    learned = learn_skills(run, range(200), facts=facts).bank
    write_bank(learned, tmp_path / "bank.yaml")
    for skills in (learned, read_bank(tmp_path / "bank.yaml")):
        assert all(run(task, skills)[1] for task in range(200, 240))


def test_messages_and_scores_are_enough_and_a_failed_task_is_never_scored():
    async def flaky(task, skills):
        if task % 20 == 0:
            raise TimeoutError
        return researcher(task, skills) if task != 1 else ([], None)

    learned = learn_skills(flaky, range(120), rounds=2)
    assert all(researcher(task, learned.bank)[1] for task in range(200, 240))
    assert 0 < learned.failed < learned.attempts / 10
    assert "query" not in learned.bank.model_dump_json()


def test_luck_teaches_nothing(caplog):
    def lottery(task, skills):
        return researcher(task, skills)[0], Random(f"{task}{skills.policy_id()}").random()

    assert not learn_skills(lottery, range(120)).bank.skills
    assert "Nothing was learned" in caplog.text


def test_a_run_function_that_never_works_is_named():
    with pytest.raises(CosplayError, match="8 of 8 tasks failed: ZeroDivisionError"):
        learn_skills(lambda task, skills: 1 / 0, range(20))


@pytest.mark.parametrize(("last", "has_learned"), [(20, False), (60, False), (100, True)])
def test_an_outage_stops_it_and_loses_no_skill(last, has_learned):
    calls = count()

    def fading(task, skills):
        if next(calls) >= last:
            raise ConnectionError
        return researcher(task, skills)

    with pytest.raises(TasksFailedError, match="ConnectionError") as stop:
        learn_skills(fading, range(120))
    assert bool(pickle.loads(pickle.dumps(stop.value)).bank.skills) == has_learned


class Idle(Proposer):
    """Its skill does nothing, and so keeps a trial going."""

    async def propose(self, evidence):
        idle = Skill(name="idle", summary="", plan=[PlanStep(say="Smile.")])
        return Proposal([Candidate.of(evidence.bank, Edit("materialize", idle))])


def test_what_a_trial_had_shown_survives_an_outage_and_the_round_resumes(tmp_path):
    desk, calls = runpy.run_path(DESK), []

    def fading(task, skills):
        calls.append(task)
        if 48 + 2 * 32 < len(calls) < 150:  # From the trial's third wave until the run has stopped.
            raise ConnectionError
        return desk["run"](task, skills)

    proposers = [Statistics(), Idle()]
    settings = {"facts": desk["facts"], "rounds": 1, "seed": 1, "proposers": proposers}
    learn = partial(learn_skills, fading, desk["TICKETS"], **settings)
    with pytest.raises(TasksFailedError, match="32 of 32") as stop:
        learn(out=tmp_path)
    assert stop.value.bank.skills
    assert not Run(tmp_path).bank.skills
    assert learn(out=tmp_path).bank == learn().bank


def test_advice_that_breaks_the_agent_is_rejected_and_is_no_outage(caplog):
    def brittle(task, skills):
        if skills.skills:
            raise RecursionError
        return researcher(task, skills)

    learned = learn_skills(brittle, range(120), rounds=1)
    assert not learned.bank.skills
    assert f"{learned.failed} of {learned.attempts} attempts failed" in caplog.text


def test_a_second_request_in_a_thread_is_advised_again():
    coach = Coach(bank(skill("kind", "arg.remedy == refund", requires=["calls == 0"])))
    closed = [HumanMessage("It is late."), *called("resolve", remedy="refund"), AIMessage("Done.")]
    assert not coach.advice(closed)
    assert "refund" in coach.advice([*closed, HumanMessage("So is this.")])


def test_mined_skills_exclude_each_other_only_on_one_subject():
    def mined(name, move):
        return skill(name, move, origin="statistics")

    rules = [mined("a", "tool == verify"), mined("b", "tool == guess"), mined("c", "arg.n == 2")]
    assert Coach(bank(*rules)).advice([]).endswith(": Next, call verify.\nNext, set n to 2.")


@pytest.mark.parametrize(
    ("result", "fails"),
    [
        ("Error: no such flight", True),
        ("error - timed out", True),
        ("[ERROR] timed out", True),
        ("Error executing tool", True),
        ("Failed to connect", True),
        ("Error code: 404 - not found", True),
        ("<tool_use_error>No such file</tool_use_error>", True),
        (' {"error": "no"}', True),
        ("KeyError: 'a'", True),
        ('{"error": "no"}', True),
        ('{"success": false}', True),
        ('{"error": null, "rows": 3}', False),
        ('{"status": "failed"}', False),
        ("Error rates fell in May.", False),
        ('["error", "warning"]', False),
        ("", False),
    ],
)
def test_a_failure_is_seen_in_a_results_text(result, fails):
    coach = Coach(bank(skill("retry", "tool == again", requires=["last_failed == true"])))
    assert (
        bool(coach.advice([called("search")[0], ToolMessage(result, tool_call_id="search")]))
        is fails
    )


def test_a_tool_is_included_only_by_its_whole_name():
    coach = Coach(bank(skill("next", "tool == pay", requires=["called includes verify"])))
    assert not coach.advice(called("verify_email"))
    assert coach.advice([*called("verify"), HumanMessage("Go on.")])


@pytest.mark.parametrize(
    "seed", [3, 11, 15]
)  # In each, a remedy is never, or always, seen to work.
def test_forty_tasks_teach_the_desk_a_policy_and_then_another(seed):
    benchmark = runpy.run_path(str(Path(DESK).parents[1] / "benchmarks/desk.py"))
    first, changed = benchmark["offline"](seed)
    assert first <= 400 >= changed


def test_a_persons_skill_with_which_every_attempt_fails_is_retired(tmp_path):
    def run(task, skills):
        return [HumanMessage("Hello."), AIMessage("Hi.")], float(
            not skills.skills and task % 4 == 0
        )

    write_bank(bank(skill("stale", "tool == guess")), file := tmp_path / "bank.yaml")
    assert not learn_skills(run, range(24), bank=str(file)).bank.skills


def test_any_sequence_of_tasks_serves_and_a_table_is_named():
    shuffled = {n + 100: n for n in range(60)}
    for tasks in (np.arange(60), shuffled.values(), (n for n in range(60))):
        assert learn_skills(lambda task, skills: researcher(int(task), skills), tasks).bank.skills
    with pytest.raises(CosplayError, match=r"is a dict\. Give a list"):
        learn_skills(researcher, shuffled)


def test_the_tool_reads_the_conversation_and_takes_no_arguments():
    tool = Coach(CAREFUL).tool
    graph = (
        StateGraph(MessagesState)
        .add_node("tools", ToolNode([tool]))
        .add_edge(START, "tools")
        .compile()
    )
    messages = graph.invoke({"messages": [*called("search"), called(tool.name)[0]]})["messages"]
    assert messages[-1].text.endswith("call verify.")
    assert not tool.tool_call_schema.model_json_schema()["properties"]


def test_many_processes_read_one_exported_bank(tmp_path):
    write_bank(bank(skill("always", "tool == verify")), file := tmp_path / "bank.yaml")
    program = "import sys; from cosplay.agents import Coach; print(Coach(sys.argv[1]).advice([]))"
    readers = [
        subprocess.Popen([sys.executable, "-c", program, file], stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    assert all(b"call verify" in reader.communicate()[0] for reader in readers)
    assert list(tmp_path.iterdir()) == [file]

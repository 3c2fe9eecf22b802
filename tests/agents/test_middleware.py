"""A coach in LangChain's own agent, with real clients, against servers that check the history."""

import asyncio
import re
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from mock_providers import PROVIDERS, MockProvider

from cosplay.agents import Coach, ContractError
from cosplay.skillbank import Bank, Check, Library, PlanStep, Sensor, Skill, read_bank, write_bank

ROOT = Path(__file__).parents[2]
THREAD = {"configurable": {"thread_id": "t"}}
CHARGED = []


@tool
def find(customer: str) -> str:
    """Look a customer up."""
    return "Error: no such customer" if customer == "nobody" else '{"limit": 50}'


@tool
def charge(amount: int) -> str:
    """Charge a card."""
    CHARGED.append(amount)
    return "Charged."


def tip(name, say, *requires, **fields):
    return Skill(name=name, summary=name, requires=requires, plan=[PlanStep(say=say)], **fields)


FIND_FIRST = Check(when=["tool == charge"], must=["called includes find"])
SKILLS = Bank(
    skills=[
        tip("polite", "Be polite."),
        tip("late", "Apologise.", "text contains late"),
        tip("broken", "Replace it.", "text contains broken"),
        tip("retry", "Ask for the name.", "last_failed == true"),
    ]
)
CONTRACT = Bank(skills=[tip("find-first", "Look them up first.", checks=[FIND_FIRST])])


@pytest.fixture(autouse=True)
def no_charges():
    CHARGED.clear()


def in_turn(*answers):
    rest = iter(answers)
    return lambda texts: next(rest)


def two_tickets():
    both = [("find", {"customer": "nobody"}), ("find", {"customer": "ann"})]
    return in_turn(both, [("find", {"customer": "bo"})], "Sorry.", "Replaced.")


def as_middleware(coach, model):
    settings = {"system_prompt": "You help.", "checkpointer": InMemorySaver()}
    return create_agent(model, [find, charge], middleware=[coach.middleware], **settings)


def own_graph(model, before=None):
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([find, charge]))
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("before", before or (lambda state: {})).add_edge("before", "model")
    graph.add_edge(START, "before").add_edge("tools", "before")
    return graph.add_conditional_edges("model", tools_condition).compile(InMemorySaver())


def as_wrapper(coach, model):
    return own_graph(coach.wrap(model.bind_tools([find, charge])))


def as_node(coach, model):
    return own_graph(model.bind_tools([find, charge]), coach.node)


@pytest.mark.parametrize("build", [as_middleware, as_wrapper, as_node])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_provider_accepts_advice_through_parallel_calls_and_a_second_ticket(provider, build):
    with MockProvider(provider, two_tickets()) as server:
        agent = build(Coach(SKILLS), server.model)
        for ticket in ("It is late.", "It is broken."):
            agent.invoke({"messages": [ticket]}, THREAD)
    first, after_error, _, second = (texts[-1] for texts in server.heard)
    assert "Be polite.\nApologise." in first
    assert "Ask for the name." in after_error
    assert "Be polite.\nReplace it." in second
    assert "Apologise." not in second


@pytest.mark.parametrize("provider", ["mistral", "anthropic"])
def test_the_mock_refuses_advice_that_is_moved_to_the_end(provider):
    def moving(state):
        old = [m for m in state["messages"] if m.name == "tip"]
        gone = [{"type": "remove", "id": message.id, "content": ""} for message in old]
        return {"messages": [*gone, HumanMessage("Be polite.", name="tip")]}

    with MockProvider(provider, two_tickets()) as server, pytest.raises(Exception, match="400"):
        own_graph(server.model.bind_tools([find]), moving).invoke({"messages": ["Hi."]}, THREAD)


@pytest.mark.parametrize("build", [as_middleware, as_wrapper])
@pytest.mark.parametrize("waits", [False, True])
def test_the_stored_history_is_untouched_and_each_reply_names_its_skills(build, waits):
    with MockProvider("anthropic", two_tickets()) as server:
        agent, request = build(Coach(SKILLS), server.model), {"messages": ["It is late."]}
        state = (
            asyncio.run(agent.ainvoke(request, THREAD)) if waits else agent.invoke(request, THREAD)
        )
    assert [m.text for m in state["messages"] if not isinstance(m, AIMessage)] == [
        *("It is late.", "Error: no such customer", '{"limit": 50}', '{"limit": 50}')
    ]
    stamps = [m.response_metadata["cosplay"] for m in state["messages"] if isinstance(m, AIMessage)]
    assert [stamp["skills"] for stamp in stamps] == [
        ["polite", "late"],
        ["polite", "late", "retry"],
        ["polite", "late"],
    ]
    assert "".join(server.heard[-1]).count("Be polite.") == 1


@pytest.mark.parametrize("build", [as_middleware, as_node])
def test_no_advice_is_streamed(build):
    class Fake(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            return self

    agent = build(Coach(SKILLS), Fake(messages=iter(["Sorry."])))
    stream = agent.stream({"messages": ["It is late."]}, THREAD, stream_mode="messages")
    assert "".join(message.text for message, _ in stream) == "Sorry."


def test_a_broken_contract_is_recorded_and_by_default_the_call_runs():
    with MockProvider("openai", in_turn([("charge", {"amount": 5})], "Done.")) as server:
        state = as_middleware(Coach(CONTRACT), server.model).invoke({"messages": ["Pay."]}, THREAD)
    assert state["messages"][1].response_metadata["cosplay"]["broken"] == ["find-first"]
    assert CHARGED == [5]


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_enforced_call_goes_back_to_the_model_and_the_call_beside_it_runs(provider, waits):
    at_once = [("find", {"customer": "ann"}), ("charge", {"amount": 5})]
    with MockProvider(provider, in_turn(at_once, [("charge", {"amount": 6})], "Done.")) as server:
        agent, request = (
            as_middleware(Coach(CONTRACT, enforce=True), server.model),
            {"messages": "Pay."},
        )
        asyncio.run(agent.ainvoke(request, THREAD)) if waits else agent.invoke(request, THREAD)
    assert CHARGED == [6]
    assert server.heard[1][-2] == '{"limit": 50}'
    assert "Look them up first. (Not met: called includes find.)" in server.heard[1][-1]


def test_a_failed_lookup_and_one_for_another_task_do_not_count():
    pay = [("charge", {"amount": 5})]
    script = in_turn(
        *([("find", {"customer": "nobody"})], pay, [("find", {"customer": "ann"})], "Who?"),
        *(pay, "Paid.", pay, "No."),
    )
    with MockProvider("openai", script) as server:
        agent, charges = as_middleware(Coach(CONTRACT, enforce=True), server.model), []
        for task in ("ann", "ann", "bo"):
            agent.invoke(
                {"messages": ["Pay."]}, {"configurable": {"thread_id": 1, "task_id": task}}
            )
            charges.append(len(CHARGED))
    assert charges == [0, 1, 1]


def test_exploring_never_lifts_a_live_contract_or_enforces_one_on_trial(tmp_path):
    library = Library(tmp_path, embedder="lexical")
    library.add(CONTRACT)
    library.add(tip("never", "Never look.", checks=[Check(must=["tool != find"])]), live=False)
    both = [("find", {"customer": "ann"}), ("charge", {"amount": 5})]
    with MockProvider("openai", lambda texts: "Done." if len(texts) > 2 else both) as server:
        agent = as_middleware(Coach(library, enforce=True, explore=1), server.model)
        for task in range(12):
            state = agent.invoke({"messages": ["Pay."]}, {"configurable": {"thread_id": task}})
            assert state["messages"][2].text == '{"limit": 50}'
    assert not CHARGED


def test_a_model_that_goes_on_breaking_a_contract_is_stopped():
    with MockProvider("openai", lambda texts: [("charge", {"amount": 5})]) as server:
        agent = as_middleware(Coach(CONTRACT, enforce=True), server.model)
        with pytest.raises(ContractError, match=r"refused 3 times.*Look them up first"):
            agent.invoke({"messages": ["Pay."]}, THREAD)
    assert (len(server.heard), CHARGED) == (3, [])


LIMIT = """import json
def sense(view, memory):
    found = [m for m in view["messages"] if m.get("name") == "find" and not m["failed"]]
    return {"facts": {"limit": json.loads(found[-1]["content"])["limit"] if found else 0}}
"""


def test_a_sensor_reads_the_messages_for_a_contract_from_a_file(tmp_path):
    within = Check(when=["tool == charge"], must=["arg.amount <= $limit"])
    skills = [tip("limit", "Keep to the limit.", checks=[within])]
    write_bank(
        bank := Bank(sensors=[Sensor(name="limit", code=LIMIT)], skills=skills), tmp_path / "b"
    )
    assert read_bank(tmp_path / "b") == bank
    charges = [("charge", {"amount": 80}), ("charge", {"amount": 50})]
    with MockProvider(
        "openai", in_turn([("find", {"customer": "ann"})], charges, "Done.")
    ) as server:
        coach = Coach(tmp_path / "b", enforce=True)
        as_middleware(coach, server.model).invoke({"messages": ["Pay."]}, THREAD)
    assert CHARGED == [50]


def test_the_node_only_adds_and_its_advice_is_no_part_of_the_record():
    coach, call = Coach(SKILLS), {"name": "find", "args": {}, "id": "1"}
    graph = StateGraph(MessagesState).add_node("c", coach.node).add_edge(START, "c").compile()
    once = graph.invoke({"messages": ["It is late."]})
    assert graph.invoke(once) == once
    failed = [AIMessage("", tool_calls=[call]), ToolMessage("Error: broken", tool_call_id="1")]
    *earlier, result = graph.invoke({"messages": once["messages"] + failed})["messages"]
    assert earlier == [*once["messages"], failed[0]]
    assert re.fullmatch(r"(?s)Error: broken\n\n<advice>.*Ask for the name.\n</advice>", result.text)
    echo = tip("echo", "Heard.", "text contains polite")
    assert not Coach(Bank(skills=[echo])).advice([*earlier, result])


def test_a_running_coach_reads_its_edited_file_and_outlasts_a_slip(tmp_path, caplog):
    write_bank(SKILLS, file := tmp_path / "skills.yaml")
    coach = Coach(file, lambda messages: {})
    assert coach.advice([])
    file.write_text(file.read_text().replace("Be polite.", "Be very kind."))
    assert "Be very kind." in coach.advice(["Hello."])
    for slip in (file.read_text().replace("last_failed", "last_faled"), "skills: ["):
        file.write_text(slip)
        assert coach.bank.skills[-1].applies({"last_failed": True})
    assert "keeps its last bank" in caplog.text


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_readmes_program_teaches_an_agent_of_any_provider(provider, monkeypatch, tmp_path):
    def clerk(texts):
        if "was closed" in texts[-1]:
            return "Done."
        number = int(texts[-1].split()[1])
        guess = ("refund", "replace", "apologise")[number % 3]
        remedy = next(iter(re.findall(r"set remedy to (\w+)", texts[-1])), guess)
        return [("resolve", {"ticket": number, "remedy": remedy})]

    readme = (ROOT / "README.md").read_text("utf-8")
    [program] = [b for b in re.findall(r"(?s)```python\n(.*?)```", readme) if "create_agent" in b]
    assert len([line for line in program.splitlines() if line.strip()]) <= 10
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(tmp_path)
    with MockProvider(provider, clerk) as server:
        monkeypatch.setattr("examples.support_desk.MODEL", server.model)
        exec(program, names := {})
        assert all(names["run_task"](ticket, names["bank"])[1] for ticket in names["TICKETS"][-12:])

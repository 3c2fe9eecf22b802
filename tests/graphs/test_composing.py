"""Users' own nodes and graphs, and what LangGraph users expect of ours."""

import asyncio
from collections import Counter
from pathlib import Path
from typing import TypedDict

import pytest
from doors import GAME, quick
from langchain_core.callbacks import get_usage_metadata_callback
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt
from lessons import answer, game, heaps_player, options, scripted
from mock_endpoint import MockEndpoint
from play import bank, skill
from runs import asked, calls, episodes, first_option

from cosplay import agents
from cosplay.agents import DecisionState, Seat
from cosplay.evals import EvalConfig, EvolveConfig, evaluate, evolve
from cosplay.graphs import (
    Run,
    approve_changes,
    coevolution_graph,
    episode_graph,
    open_run,
    rewarding,
    skill_bank_graph,
    with_node,
)
from cosplay.skillbank import write_bank
from cosplay.traces import CosplayError, Group, InputError
from cosplay.traces.storage import load

ROOT = Path(__file__).parents[2]
CRITIC = f"{ROOT / 'examples/critic.py'}:make"


class Scores(TypedDict, total=False):
    turns: int


def one_node(node):
    return StateGraph(Scores, context_schema=Seat).add_node("node", node).add_edge(START, "node")


def scored(agent, out, **settings):
    usual = {"game": GAME, "model": "none", "episodes": 2, "concurrency": 1, "embedder": "lexical"}
    return evaluate(EvalConfig(agent=agent, **usual | settings), out=out).results[0]


def test_a_critic_between_choice_and_move_is_logged_as_its_own_role(tmp_path):
    def model(body):
        largest = max(options(body), key=lambda text: text.partition("size")[2], default="")
        return answer(body, largest) if "colleague" in asked(body) else first_option(body)

    with MockEndpoint(model) as server:
        models = {"model": "m", "base_url": server.url, "roles": {"critic": "wise"}}
        result = scored(CRITIC, tmp_path, game=game("Heaps"), **models)
    assert (result.agent, result.mean, result.other_models) == (
        "critic.py:make",
        8,
        {"critic": "wise"},
    )
    assert Counter(call.role for call in calls(tmp_path))["critic"] == 16
    assert {body["model"] for body in server.requests if "colleague" in asked(body)} == {"wise"}


def test_a_critic_can_send_the_agent_back_and_keep_count(tmp_path):
    class Vetoes(DecisionState, total=False):
        vetoes: int

    def veto(state: Vetoes):
        return {"vetoes": state.get("vetoes", 0) + 1}

    def way(state):
        return "choose_move" if state["vetoes"] <= 2 else None

    graph = with_node(episode_graph().compile(), veto, after="choose_move", route=way)
    with MockEndpoint(first_option) as server:
        scored(graph, tmp_path, model="m", base_url=server.url, episodes=1)
    assert Counter(call.role for call in calls(tmp_path))["action"] == 5 + 2
    with pytest.raises(InputError, match="another `name`"):
        with_node(graph, veto, after="check_contract")


def test_the_built_in_nodes_in_a_plain_loop_play_as_the_episode_graph_does(tmp_path):
    choosing = [agents.recall, agents.select_skill, agents.set_intention, agents.choose_move]
    loop = StateGraph(DecisionState, context_schema=Seat).add_node(agents.check_contract)
    loop.add_sequence([*choosing, agents.make_move])
    loop.add_edge(START, "check_contract").add_edge("make_move", "check_contract")
    loop.add_conditional_edges("check_contract", lambda state: END if state["over"] else "recall")
    write_bank(bank(skill("rich", "coins is highest")), file := tmp_path / "bank.yaml")

    def played(agent, out):
        with MockEndpoint(first_option) as server:
            result = scored(agent, out, model="m", base_url=server.url, bank=file, guard="on")
        return result.scores, [episode.segments for episode in episodes(out, result.batch)]

    scores, segments = played(loop, tmp_path / "loop")
    assert all(segments)
    assert (scores, segments) == played(episode_graph(), tmp_path / "built-in")


def test_an_edited_graph_is_scored_anew_in_the_same_folder(tmp_path):
    def taking(end):
        def node(state, runtime):
            coins = [move.facts["coins"] for move in runtime.context.view.moves]
            runtime.context.play(coins.index(sorted(coins)[end]))

        return one_node(node)

    worst, best = (scored(taking(end), tmp_path) for end in (0, -1))
    assert worst.mean + 20 < best.mean
    assert scored(taking(0), tmp_path).batch == worst.batch


def test_a_reflection_is_logged_and_takes_no_credit_for_the_move(tmp_path):
    async def reflecting(state, runtime):
        runtime.context.play(0)
        await runtime.context.write("reflector", "How did that go?")

    with MockEndpoint(first_option) as server:
        result = scored(one_node(reflecting), tmp_path, model="m", base_url=server.url)
    assert (result.tokens, result.model_share) == (12 * len(server.requests), 0)


def test_a_node_can_be_replaced(tmp_path):
    def richest(state, runtime):
        coins = [move.facts["coins"] for move in runtime.context.view.moves]
        return {"move": coins.index(max(coins)), "by": "rule"}

    with MockEndpoint(first_option) as server:
        graph = with_node(episode_graph(), richest, instead_of="choose_move")
        result = scored(graph, tmp_path, model="m", base_url=server.url)
    assert result.mean > result.baselines[0].mean + 5
    assert result.model_share == 0
    with pytest.raises(InputError, match="Did you mean 'choose_move'"):
        with_node(episode_graph(), richest, after="chose_move")


def test_any_graph_that_plays_is_an_agent_and_keeps_its_state_between_turns(tmp_path):
    def counting(state, runtime):
        turns = state.get("turns", 0)
        runtime.context.play(turns % 4)
        return {"turns": turns + 1}

    result = scored(one_node(counting).compile(InMemorySaver(), name="counter"), tmp_path)
    assert (result.agent, result.episodes) == ("counter", 2)
    assert [step.choice.move for step in episodes(tmp_path, "test-cosplay*")[0].steps] == [
        0,
        1,
        2,
        3,
        0,
    ]


async def asking(state, runtime):
    await runtime.context.write("poet", "A verse?")


@pytest.mark.parametrize(
    ("node", "says"),
    [
        (lambda state: {}, "ended without a move"),
        (lambda state, runtime: runtime.context.play(9), "Play an index of the 4 moves"),
        (lambda state: interrupt("Which door?"), "cannot be saved"),
        (asking, "Give it a --model"),
    ],
)
def test_a_graph_that_breaks_the_protocol_is_told_how(tmp_path, node, says):
    with pytest.raises(InputError, match=says):
        scored(one_node(node), tmp_path)


def test_an_agent_sees_nothing_out_of_turn(tmp_path):
    def peeking(state, runtime):
        runtime.context.play(0)
        return {"turns": len(runtime.context.view.text)}

    with pytest.raises(InputError, match="out of turn"):
        scored(one_node(peeking), tmp_path, game="avalon")


def test_an_agents_own_role_is_trained_and_an_eval_of_the_run_uses_its_adapter(
    tiny_model, tmp_path
):
    plan = {"groups": 10, "rank": 2, "horizon": 0}
    own = {"agent": CRITIC, "roles": {"critic": {}}, "guard": "off", "arm": "no-bank"}
    config = EvolveConfig.read(quick(model=f"hf:{tiny_model}", training=plan, **own))
    run = evolve(config, tmp_path / "run").run
    assert {"action", "critic"} == Run(run).adapters.keys()
    assert {c.adapter for c in calls(run, "001-validate") if c.role == "critic"} == {"critic-001"}

    again = EvalConfig(game=GAME, from_run=run, episodes=1, concurrency=1)
    with pytest.raises(InputError, match="Pass --agent again"):
        evaluate(again, out=tmp_path / "eval")
    [result] = evaluate(again.over({"agent": CRITIC}), out=tmp_path / "eval").results
    assert ("critic-001" in result.adapters, result.arm) == (True, ("no-bank",))


def test_a_custom_reward_is_what_the_trainer_reads(tiny_model, tmp_path):
    node = rewarding(lambda group, answer: len(answer.text) + ("door +2" in answer.text))
    graph = with_node(coevolution_graph(), node, after="sample_groups")
    settings = quick(model=f"hf:{tiny_model}", training={"groups": 8, "rank": 2})
    config = EvolveConfig.read(settings | {"lean_prompts": False})  # Or an answer has no `door`.
    assert evolve(config, tmp_path, graph=graph).rounds[1].training[0].published
    for group in load(tmp_path / "groups/action-001.json.gz", list[Group]):
        assert "door +2" in max(group.answers, key=lambda a: a.reward).text


def test_the_skill_bank_graph_can_be_changed_too(tmp_path):
    def only_doors(state):
        return {"candidates": [edit for edit in state["candidates"] if "coins" not in str(edit)]}

    graph = coevolution_graph(with_node(skill_bank_graph(), only_doors, after="propose"))
    assert not evolve(EvolveConfig.read(quick()), tmp_path, graph=graph).bank.skills


def approving():
    return with_node(coevolution_graph(), approve_changes, after="skill_bank_agent")


@pytest.mark.parametrize("verdict", [True, False])
def test_a_person_approves_bank_changes_even_in_a_later_sitting(tmp_path, verdict):
    config, questions = EvolveConfig.read(quick(rounds=2)), []
    with pytest.raises(CosplayError, match=r"interrupted with .*coins is highest"):
        evolve(config, tmp_path, graph=approving())
    with pytest.raises(InputError, match="had the node 'approve_changes'"):
        evolve(config, tmp_path)
    unclear = ["yes"]

    def review(question):
        return unclear.pop() if unclear else questions.append(question) or verdict

    evolution = evolve(config, tmp_path, graph=approving(), on_interrupt=review)
    assert bool(evolution.bank.skills) == verdict
    changes = [change["change"] for question in questions for change in question["changes"]]
    assert "coins is highest" in changes[0]
    assert changes.count(changes[0]) == 1


def test_streams_and_callbacks_reach_every_graph_and_model_call(tmp_path):
    async def stream(config):
        nodes, roles = set(), Counter()
        async with open_run(config, tmp_path) as run:
            modes = {"stream_mode": ["updates", "messages"], "subgraphs": True}
            async for _, mode, chunk in (
                coevolution_graph().compile().astream({}, context=run, **modes)
            ):
                nodes |= set(chunk) if mode == "updates" else set()
                roles.update([chunk[1]["cosplay_role"]] if mode == "messages" else [])
        return nodes, roles

    with MockEndpoint(scripted(heaps_player())) as server, get_usage_metadata_callback() as counted:
        settings = quick(game=game("Heaps"), model="m", base_url=server.url, guard="on")
        nodes, roles = asyncio.run(stream(EvolveConfig.read(settings)))
    assert {"validate", "skill_bank_agent", "confirm", "choose_move"} <= nodes
    assert roles == {usage.role: usage.calls for usage in Run(tmp_path).usage}
    assert counted.usage_metadata["m"]["input_tokens"] == 10 * len(server.requests)

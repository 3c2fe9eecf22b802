"""In Avalon, what a model thinks before it speaks reaches no other seat's prompt."""

from itertools import cycle
from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from mock_endpoint import MockEndpoint, completion
from runs import asked, first_option

from cosplay.agents import Seat
from cosplay.evals import EvalConfig, evaluate

SPEECHES = (
    "<reasoning>I am the traitor</reasoning>Trust me.",
    "Thought: Well.\nI am the traitor\nSay: Trust me.",
    '{"reasoning": "I am the traitor", "words": "Trust me."}',
    "Trust me. [thinking: I am the traitor]",
)


class Nothing(TypedDict, total=False):
    unused: int


def own_agent():
    def speak(state, runtime):
        runtime.context.play(0, words=SPEECHES[runtime.context.step % len(SPEECHES)])

    return StateGraph(Nothing, context_schema=Seat).add_node(speak).add_edge(START, "speak")


@pytest.mark.parametrize(
    "agent", ["cosplay", "react", own_agent()], ids=["built-in", "react", "own"]
)
def test_other_seats_hear_the_words_and_no_thought(tmp_path, agent):
    speeches = cycle([completion("Okay, I am the traitor, so", "length"), *SPEECHES])

    def talker(body):
        if "words that you say" in asked(body):
            return next(speeches)
        return f"I am the traitor.\n{first_option(body)}"

    with MockEndpoint(talker) as ours, MockEndpoint(first_option) as theirs:
        game = {"game": "avalon", "options": {"talk": True}, "opponent": f"rival@{theirs.url}"}
        player = {"agent": agent, "model": "m", "base_url": ours.url, "embedder": "lexical"}
        evaluate(EvalConfig(**game, **player, episodes=1, concurrency=1), out=tmp_path)
    heard = "\n".join(map(asked, theirs.requests))
    assert '"Trust me."' in heard
    assert "the traitor" not in heard

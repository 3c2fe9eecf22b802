"""A LangChain agent with a tool, and no game, learns how to handle support tickets.

    python examples/support_desk.py

Nobody tells it that late parcels want a refund and broken ones a replacement. Its model is a
script that guesses unless it is advised: put any chat model with tools in its place.
"""

import re
from random import Random
from statistics import fmean

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from cosplay.agents import Coach
from cosplay.graphs import learn_skills
from cosplay.skillbank import Bank

OPTIONS = ("refund", "replace", "apologise")
REMEDIES = {"late": "refund", "broken": "replace"}
TICKETS, HELD_OUT = (
    [f"Ticket {n} says that a parcel was {Random(n).choice([*REMEDIES])}" for n in numbers]
    for numbers in (range(200), range(200, 260))
)


@tool
def resolve(ticket: int, remedy: str) -> str:
    """Close a ticket with a refund, a replace or an apologise."""
    return f"Ticket {ticket} was closed with: {remedy}"


class Guesser(BaseChatModel):
    """It does as it is advised, however often, and otherwise tries one remedy at random."""

    _llm_type = "guesser"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        ticket, advice, reply = latest_ticket(messages), messages[-1].text, AIMessage("Done.")
        advised = re.findall(r"(?<!not )set remedy to (\w+)", advice)
        if advised or not isinstance(messages[-1], ToolMessage):
            options = [remedy for remedy in OPTIONS if f"not set remedy to {remedy}" not in advice]
            remedy = Random(ticket).choice(advised[:1] or options)
            arguments = {"ticket": int(ticket.split()[1]), "remedy": remedy}
            call = {"name": "resolve", "args": arguments, "id": f"call-{len(messages)}"}
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


MODEL = Guesser()


def latest_ticket(messages):
    asked = (message.text for message in reversed(messages) if isinstance(message, HumanMessage))
    return next(text for text in asked if text.startswith("Ticket")).splitlines()[0]


def facts(messages):
    """Optional. Without it, skills are triggered by the ticket's words."""
    return {"complaint": latest_ticket(messages).split()[-1]}


def score(messages):
    call = next(message for message in messages if isinstance(message, AIMessage)).tool_calls[0]
    return float(call["args"]["remedy"] == REMEDIES[facts(messages)["complaint"]])


def run(ticket, bank):
    desk = create_agent(MODEL, [resolve], middleware=[Coach(bank, facts).middleware])
    messages = desk.invoke({"messages": [ticket]})["messages"]
    return messages, score(messages)


def agent(coach):
    """The same agent as a graph of your own, with a node such as `coach.node` before the model."""
    graph = StateGraph(MessagesState)
    graph.add_node("coach", coach).add_node("tools", ToolNode([resolve]))
    graph.add_node("model", lambda state: {"messages": [MODEL.invoke(state["messages"])]})
    graph.add_edge(START, "coach").add_edge("coach", "model").add_edge("tools", "coach")
    return graph.add_conditional_edges("model", tools_condition).compile()


if __name__ == "__main__":
    learned = learn_skills(run, TICKETS[:40], facts=facts, max_attempts=400)
    for name, bank in (("before", Bank()), ("after", learned.bank)):
        success = fmean(run(ticket, bank)[1] for ticket in HELD_OUT)
        print(f"Success on {len(HELD_OUT)} held-out tickets {name}: {success:.0%}")
    for skill in learned.bank.skills:
        print(skill.summary)

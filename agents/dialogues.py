"""What the writer is told of an agent that converses: the skill language, and conversations."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from ..skillbank.evidence.vocabulary import columns
from ..skillbank.skill import MAX_CODE, MAX_PROSE
from ..traces.records import Episode, Message
from .draft_sensors import MOST_MILLISECONDS
from .wording import clipped

LANGUAGE = f"""\
# Skills
A skill is a JSON object. This one is for another agent, which works at a library:

{{"name": "see-fines-first", "summary": "Check a reader's fines before renewing a loan.",
 "requires": ["said contains \\"renew|extend\\""],
 "plan": [{{"say": "Call get_fines before you renew. If any is unpaid, say so and do not renew."}}],
 "checks": [{{"when": ["tool == renew_loan"], "must": ["called includes get_fines"]}}],
 "sources": [12, 31]}}

- name: a few words. Reuse a name to rewrite that skill.
- say: what the agent reads before its next move, up to {MAX_PROSE} characters. It reads nothing \
else of the skill, and remembers no other conversation. summary is for people.
- requires: the trigger. The skill applies only while all of these hold; with none, always. \
abort: it does not apply while any of these holds.
- checks (optional): contracts, which a program checks on each call while the skill applies. A \
call that meets all of `when` has to meet all of `must`. The agent's owner may have such a call \
refused, so a correct call must never break one. Give a skill a check wherever a program could \
tell.
- sources: the numbers of the conversations that the lesson comes from.
Write rules that the agent's owner would sign, and that hold for tasks that you have not seen. Put \
no single customer's data in a skill.

# Conditions
One test each, or several joined by "or". A test of a fact that is absent does not hold.
- FACT OP VALUE, where OP is one of == != < <= > >=.
- FACT contains "one phrase|another", which holds if any of them occurs, in any case, even inside \
a word; or: FACT does not contain "...".
- called includes TOOL; or: called does not include TOOL.
A trigger may use these facts of the state, and any others that are listed below:
- text: the user's latest message, and the results that tools have just returned.
- said: all that the user has said. If a conversation has only one request, use text.
- called: the tools that have answered without an error so far.
- calls, last_tool, last_failed: the number of calls since the user's latest message, the last of \
them (or none), and whether it failed.
A check may also use the facts of the call: tool (which is answer for a reply to the user), \
arg.NAME for each argument that is no list or object, repeated (the same call was made before) and \
malformed."""

SENSORS = f"""\
# Sensors
Where those facts cannot say what a trigger or a check needs, compute facts that do. A sensor is a \
Python function that the bank carries. Write it in a fenced block of its own, with its name on the \
first line:

```python
# sensor: fines
import json

def sense(view, memory):
    # owes is the sum of the fines last reported. books counts those in a call.
    owes = 0
    for message in view["messages"]:
        if message["role"] == "tool" and message["name"] == "get_fines" and not message["failed"]:
            owes = sum(json.loads(message["content"]))
    moves = []
    for move in view["moves"]:
        is_renewal = move["facts"]["tool"] == "renew_loan" and not move["facts"]["malformed"]
        arguments = json.loads(move["text"].split(": ", 1)[1]) if is_renewal else {{}}
        moves.append({{"books": len(arguments.get("books", []))}})
    return {{"facts": {{"owes": owes}}, "moves": moves}}
```

- view["messages"] has the conversation so far. Each message has a role (system, user, assistant \
or tool) and content, which is text. An assistant's also has tool_calls, each with name and args. \
A tool's also has name and failed.
- view["moves"] is empty when advice is chosen. When a call is checked it holds that call, whose \
text is "TOOL: ARGUMENTS AS JSON". memory is always empty.
- Return "facts" about the state, "moves" with one dict for each of view["moves"], or both: up to \
24 facts, each a number, a bool or a short string. Give a fact for every call that a check covers.
- It runs in a small interpreter. You can import math, re, json, copy, itertools, collections, \
functools and bisect. It has no files, yield or del. It may take {MOST_MILLISECONDS} ms on \
average, and {MAX_CODE:,} characters. People will read it, so keep it plain.
- Reuse a name to rewrite that sensor. A bank holds 8, and drops one that no skill uses."""

FROM_LOGS = """\
These conversations are logs, so nothing can be tried now. A change is kept unless the logs \
contradict it, and its trigger and checks are later measured on tasks that you never see. Each \
round shows you other conversations. Tasks differ in difficulty, so what successes have in common \
may only mark the easy tasks. Draw a lesson from attempts at the same task, from an error, from \
feedback or from the agent's instructions. Giving up, or handing the task to somebody else, always \
looks good in logs, since it makes no mistake. When to do so is the owner's to say, so no skill \
may advise it, not even as a last step. The agent reads few skills at once, so write few, and only \
where it really went wrong."""

SHORTEST_MESSAGE, MOST_INSTRUCTIONS, MOST_TOOLS, RESULT = 120, 10_000, 40, 1_000
_SHARES = {"user": 1.0, "assistant": 0.7, "tool": 1.3}


def instructions(episodes: Sequence[Episode]) -> str:
    """The commonest system prompt."""
    prompts = (m["content"] for e in episodes for m in e.messages[:1] if m["role"] == "system")
    return "".join(clipped(text, MOST_INSTRUCTIONS) for text, _ in Counter(prompts).most_common(1))


def tools(episodes: Sequence[Episode]) -> Iterator[str]:
    """Each tool with its arguments, how often it failed, its commonest error and a usual result."""
    messages = [message for episode in episodes for message in episode.messages]
    calls = [call for message in messages for call in message.get("tool_calls", ())]
    shown = set[str]()
    for name, count in Counter(call["name"] for call in calls).most_common(MOST_TOOLS):
        given = (c["args"] for c in calls if c["name"] == name and isinstance(c["args"], dict))
        errors = Counter(m["content"] for m in messages if m.get("failed") and m["name"] == name)
        line = f"- {name}({', '.join(columns(given))}): {count} calls"
        for error, _ in errors.most_common(1):
            line += f", of which {errors.total()} failed, as with {clipped(error, 160)!r}"
        results = [m["content"] for m in messages if m.get("name") == name and not m["failed"]]
        for result in filter(None, sorted(results, key=len)[len(results) // 2 :][:1]):
            if (start := result[:16]) not in shown:  # Many tools return one kind of record.
                line += f". It returns, for example: {clipped(' '.join(result.split()), RESULT)}"
            shown.add(start)
        yield line


def condensed(episode: Episode, characters: int) -> str:
    """Every message, with the longest cut until all fit. If they still do not, the middle goes."""
    messages = [message for message in episode.messages if message["role"] != "system"]
    end = [f"Feedback: {clipped(episode.feedback, characters // 4)}"] * bool(episode.feedback)
    limit = characters
    while True:
        text = "\n".join([*(line for m in messages for line in _lines(m, limit)), *end])
        if len(text) <= characters or limit <= SHORTEST_MESSAGE:
            return clipped(text, characters)
        limit = limit * 4 // 5


def _lines(message: Message, limit: int) -> Iterator[str]:
    """Line breaks are taken out, so that no message can pass for another."""
    role, words = message["role"], " ".join(message["content"].split())
    if role == "tool":
        title = f"{message['name']} {'FAILED' if message['failed'] else 'returned'}"
        yield f"  {title}: {clipped(words, int(limit * _SHARES[role]))}"
    elif words or not message.get("tool_calls"):
        title = "User" if role == "user" else "Agent"
        yield f"{title}: {clipped(words, int(limit * _SHARES[role]))}"
    for call in message.get("tool_calls", ()):
        arguments = json.dumps(call["args"], ensure_ascii=False, separators=(",", ":"))
        yield f"Agent calls {call['name']}: {clipped(arguments, 2 * limit)}"

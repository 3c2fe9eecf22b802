"""The returns desk, with an actor that only obeys and a writer that only knows what it is shown."""

import json
import re
from pathlib import Path

from lessons import answer, scripted
from runs import asked

DESK = f"{Path(__file__).resolve().parents[1] / 'examples/returns_desk.py'}:make"
TIPS = {"offer-voucher", "offer-refund", "offer-replacement"}


def desk(server, **settings):
    """The settings of a run whose actor and writer are both on this server."""
    models = {"model": "actor", "writer": "writer", "base_url": server.url}
    return {"game": DESK, "embedder": "lexical", "concurrency": 1, **models} | settings


def skill(name, remedy, *words):
    requires = [f'text contains "{"|".join(sorted(words))}"'] if words else []
    return {"name": name, "requires": requires, "plan": [{"say": f"Offer a {remedy}."}]}


HARMFUL = skill("be-generous", "refund", "missing", "plug")


def clerk(body):
    """Offers a repair, which is right one time in four, unless a skill names another remedy."""
    tip = re.search(r"Offer a (\w+)", asked(body))
    return answer(body, tip[1] if tip else "repair")


def reader(prompt):
    """Writes a tip for each remedy that a manager named, and adds one bad idea of its own.

    The trigger has the last word of each such complaint, and those of the tip's earlier versions.
    """
    if "reply KEEP" in prompt:
        return "KEEP"
    summary, *studies = prompt.split("\n## ")
    words = {}
    for study in studies:
        if remedy := re.search(r"At the end: .*We give a (\w+) for that", study):
            words.setdefault(remedy[1], set()).add(re.search(r'(\w+)(\.| \w+!)"', study)[1])
    words.pop("repair", None)  # The clerk offers that unless a skill misleads it.
    for remedy, earlier in re.findall(r'offer-(\w+).*?text contains \\?"([\w|]+)', summary):
        words.get(remedy, set()).update(earlier.split("|"))
    tips = [skill(f"offer-{remedy}", remedy, *words[remedy]) for remedy in words]
    return json.dumps(tips + [HARMFUL] * (f"- {HARMFUL['name']} (" not in summary))


def staff(write=reader):
    """Answers for both models. `write` turns the writer's prompt into its reply."""
    actor = scripted(clerk)
    return lambda body: write(asked(body)) if body["model"] == "writer" else actor(body)


def writers_prompts(server):
    """Those that ask for changes, one a round, without the ones that ask for a revision."""
    prompts = (asked(body) for body in server.requests if body["model"] == "writer")
    return [prompt for prompt in prompts if "First name the causes" in prompt]

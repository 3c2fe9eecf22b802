"""cosplay and GEPA teach one small model the same task, with the same writer and attempts.

    pip install gepa
    python benchmarks/versus_gepa.py {none,cosplay,gepa} AGENT@URL WRITER@URL
    python benchmarks/versus_gepa.py report

The agent routes a help desk's tickets to five teams, whose names say nothing of what they handle.
The test tickets have other wordings than the tickets that are learned from. Each arm resumes in
runs/.
"""

import json
import re
import sys
from pathlib import Path
from random import Random

from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_openai import ChatOpenAI

from cosplay.agents import Coach
from cosplay.graphs import learn_skills
from cosplay.skillbank import Bank
from cosplay.traces.statistics import estimate_score, paired_gap

RECORDS, RUNS = Path(__file__).with_name("versus_gepa"), Path("runs/versus_gepa")
TASKS, ATTEMPTS = 60, 240
PROMPT = (
    "You route help desk tickets to a team: amber, cedar, delta, maple or orion. "
    "Reply with the team's name and nothing else."
)
TOPICS = {
    "cedar": [
        "I forgot my password.",
        "I cannot log in to my account.",
        "My account is locked after three tries.",
        "The sign-in code never reaches my phone.",
        "It says that my password has expired.",
        "I keep getting logged out and cannot get back in.",
        "How do I reset my login?",
        "Two-factor authentication rejects me.",
        "I have lost access to my profile.",
        "My username is not recognised.",
    ],
    "orion": [
        "I was charged twice this month.",
        "My invoice shows the wrong amount.",
        "I would like a refund.",
        "My card payment was declined.",
        "Why did my bill go up?",
        "There is a fee that I do not recognise.",
        "Please send me a receipt for March.",
        "You took money from me after I had paid.",
        "The discount was not applied to my price.",
        "I need to change my credit card.",
    ],
    "amber": [
        "My parcel has not arrived.",
        "The delivery is a week late.",
        "The tracking page has not changed for days.",
        "My order went to the wrong address.",
        "When will my order ship?",
        "The courier never rang the bell.",
        "My package is stuck in customs.",
        "It says delivered, but nothing is here.",
        "Can the driver come on Saturday?",
        "I am still waiting for my shipment.",
    ],
    "maple": [
        "The app crashes when I open it.",
        "The page shows an error when I save.",
        "The screen freezes during an upload.",
        "The search button does nothing.",
        "The site is very slow today.",
        "Since the update the app will not start.",
        "I think that I found a bug in the calendar.",
        "Pictures do not load in the browser.",
        "The export stops at half and hangs.",
        "I only get a blank white screen.",
    ],
    "delta": [
        "Please delete all my personal data.",
        "I want a copy of the data that you hold on me.",
        "Stop sending me marketing emails.",
        "Who do you share my information with?",
        "I withdraw my consent to cookies.",
        "I have a question about your privacy policy.",
        "Unsubscribe me from the newsletter.",
        "How long do you keep my records?",
        "This is a request under the GDPR.",
        "Do not sell my details to advertisers.",
    ],
}
FRAMES = ["Hello. {} Thanks.", "{} Please help.", "Hi there. {}", "{}"]


def split():
    """Six wordings of each topic are learned from, and the other four are tested."""
    rng, learning, testing = Random(0), [], []
    for team, wordings in TOPICS.items():
        shuffled = rng.sample(wordings, len(wordings))
        learning += [(f.format(w), team) for w in shuffled[:6] for f in rng.sample(FRAMES, 2)]
        testing += [(rng.choice(FRAMES).format(w), team) for w in shuffled[6:]]
    return rng.sample(learning, TASKS), testing


def model(name):
    model, _, url = name.partition("@")
    return ChatOpenAI(model=model, base_url=url, api_key="none", temperature=0, timeout=3600)


def attempt(agent, task, prompt=PROMPT, bank=None):
    """The first team that the reply names counts."""
    (ticket, team), coach = task, Coach(bank or Bank())
    router = create_agent(agent, system_prompt=prompt, middleware=[coach.middleware])
    messages = router.invoke({"messages": [f"Ticket: {ticket}\nWhich team?"]})["messages"]
    named = re.findall("|".join(TOPICS), messages[-1].text.lower())[:1]
    return messages, float(named == [team]), f"This ticket belongs to team {team}."


def with_cosplay(agent, writer, tasks):
    learned = learn_skills(
        lambda task, bank: attempt(agent, task, bank=bank),
        tasks,
        writer=writer,
        timeout=3600,
        max_attempts=ATTEMPTS,
        concurrency=1,
        out=RUNS / "cosplay",
    )
    calls = sum(usage.calls for usage in learned.usage if usage.role == "contract")
    return {"bank": learned.bank}, learned.attempts, calls


def with_gepa(agent, writer, tasks):
    import gepa

    class Adapter:
        propose_new_texts = None

        def evaluate(self, batch, candidate, capture_traces=False):
            runs = [attempt(agent, task, candidate["prompt"]) for task in batch]
            traces = [
                {"Inputs": m[0].text, "Generated Outputs": m[-1].text, "Feedback": feedback}
                for m, _, feedback in runs
            ]
            return gepa.EvaluationBatch(traces, [run[1] for run in runs], traces)

        def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
            return {"prompt": eval_batch.trajectories}

    reflector, calls = model(writer), []
    result = gepa.optimize(
        {"prompt": PROMPT},
        trainset=tasks[: TASKS // 2],
        valset=tasks[TASKS // 2 :],
        adapter=Adapter(),
        reflection_lm=lambda prompt: calls.append(prompt) or reflector.invoke(prompt).text,
        max_metric_calls=ATTEMPTS,
        run_dir=str(RUNS / "gepa"),
    )
    return {"prompt": result.best_candidate["prompt"]}, result.total_metric_calls, len(calls)


def run(arm, agent, writer):
    tasks, testing = split()
    # At temperature 0 a repeated request has the same reply. It still counts as an attempt.
    agent = model(agent).model_copy(update={"max_tokens": 12, "cache": InMemoryCache()})
    teach = {"none": lambda *_: ({}, 0, 0), "cosplay": with_cosplay, "gepa": with_gepa}[arm]
    learned, attempts, calls = teach(agent, writer, tasks)
    seen = {w: (w, team) for t, team in tasks for w in TOPICS[team] if w in t}.values()
    scores = {
        name: [attempt(agent, task, **learned)[1] for task in own]
        for name, own in (("new", testing), ("known", [(f"Good day. {w}", t) for w, t in seen]))
    }
    kept = {key: v.model_dump(mode="json") if key == "bank" else v for key, v in learned.items()}
    record = {"attempts": attempts, "writer_calls": calls, "scores": scores, **kept}
    RECORDS.mkdir(exist_ok=True)
    (RECORDS / f"{arm}.json").write_text(json.dumps(record) + "\n", "utf-8")


def report():
    records = {path.stem: json.loads(path.read_text("utf-8")) for path in RECORDS.glob("*.json")}
    for arm, record in sorted(records.items()):
        print(f"{arm}: {record['attempts']} attempts, {record['writer_calls']} calls of the writer")
        for kind, scores in record["scores"].items():
            print(f"  {kind} wordings: {estimate_score(scores, win_or_lose=True)}")
            for other in sorted(records.keys() - {arm}) if arm == "cosplay" else ():
                sides = (dict(enumerate(own)) for own in (records[other]["scores"][kind], scores))
                print(f"    less {other}: {paired_gap(*sides, win_or_lose=True)}")


if __name__ == "__main__":
    report() if sys.argv[1:] == ["report"] else run(*sys.argv[1:])

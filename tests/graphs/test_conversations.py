"""Learning from logged conversations, in the forms that people export."""

import gzip
import json
from random import Random

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from mock_endpoint import MockEndpoint
from runs import Listener

from cosplay.agents import Coach
from cosplay.graphs import Run, mine
from cosplay.skillbank import read_bank, write_bank
from cosplay.traces import Episode, InputError
from cosplay.traces.statistics import share_by_group
from cosplay.traces.storage import load


def openai(request, calls):
    """Each of `calls` is a tool, its arguments and its result."""
    messages = [{"role": "user", "content": request}]
    for id, (name, arguments, result) in enumerate(calls):
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        call = {"id": f"{id}", "type": "function", "function": {"name": name, "arguments": text}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"{id}", "content": result})
    return [*messages, {"role": "assistant", "content": "Done."}]


def responses(request, calls):
    items = [{"role": "user", "content": [{"type": "input_text", "text": request}]}]
    for id, (name, arguments, result) in enumerate(calls):
        call = {"call_id": f"{id}", "name": name, "arguments": json.dumps(arguments)}
        items += [{"type": "reasoning", "summary": []}, {"type": "function_call", **call}]
        items.append({"type": "function_call_output", "call_id": f"{id}", "output": result})
    words = [{"type": "output_text", "text": "Done."}]
    return [*items, {"type": "message", "role": "assistant", "content": words}]


def anthropic(request, calls):
    messages = [{"role": "user", "content": [{"type": "text", "text": request}]}]
    for id, (name, arguments, result) in enumerate(calls):
        use = {"type": "tool_use", "id": f"{id}", "name": name, "input": arguments}
        given = {"type": "tool_result", "tool_use_id": f"{id}"}
        messages.append(
            {"role": "assistant", "content": [{"type": "thinking", "thinking": ""}, use]}
        )
        blocks = [given | {"content": [{"type": "text", "text": result}]}]
        messages.append({"role": "user", "content": blocks})
    return [*messages, {"role": "assistant", "content": [{"type": "text", "text": "Done."}]}]


def langchain(dump):
    def form(request, calls):
        messages = [HumanMessage(request)]
        for id, (name, arguments, result) in enumerate(calls):
            call = {"name": name, "args": arguments, "id": f"{id}"}
            messages += [
                AIMessage("", tool_calls=[call]),
                ToolMessage(result, tool_call_id=f"{id}"),
            ]
        return dump([*messages, AIMessage("Done.")])

    return form


FORMS = {
    "responses": responses,
    "anthropic": anthropic,
    "messages_to_dict": langchain(messages_to_dict),
    "dumpd": langchain(dumpd),
    "model_dump": langchain(lambda messages: [message.model_dump() for message in messages]),
}


def shop(tasks=30, form=openai):
    """Four attempts at each task. A charge succeeds only after a lookup, made by chance."""
    records = []
    for number in range(4 * tasks):
        task, looks = number // 4, Random(number).random() < 0.5
        charge = ("charge", {"amount": task}, "Charged." if looks else "Error: unknown card")
        calls = [*[("find", {"name": f"c{task}"}, "Found.")] * looks, charge]
        messages = form(f"Charge client number {task}, please.", calls)
        records.append({"messages": messages, "score": int(looks), "task": task})
    return records


def saved(folder, records, name="logs.json"):
    (file := folder / name).write_text(json.dumps(records))
    return file


def read(file, **settings):
    """The episodes that learning sees, without the ids of calls."""
    run = file.parent / f"run-{len([*file.parent.iterdir()])}"
    mine(file, out=run, **settings)
    found = (load(path, Episode) for path in sorted(run.glob("episodes/*/*")))
    return [(e.seed, e.task, e.score, e.feedback, e.steps, e.messages) for e in found]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_message_reads_the_same(tmp_path, form):
    expected = read(saved(tmp_path, shop(3)))
    assert len(expected) == 8
    assert read(saved(tmp_path, shop(3, FORMS[form]))) == expected


def lines(records):
    return "".join(json.dumps(record) + "\r\n\r\n" for record in records)


def renamed(records, **names):
    return [{names.get(key, key): value for key, value in r.items()} for r in records]


FILES = {
    "lines": lambda records: lines(records).encode(),
    "gzipped": lambda records: gzip.compress(lines(records).encode()),
    "marked": lambda records: lines(records).encode("utf-8-sig"),
    "utf-16": lambda records: lines(records).encode("utf-16"),
    "indented": lambda records: "".join(json.dumps(r, indent=1) for r in records).encode(),
    "wrapped": lambda records: json.dumps({"count": 12, "data": records}).encode(),
    "aliases": lambda r: lines(renamed(r, messages="traj", score="Reward", task="taskId")).encode(),
    "texts": lambda records: lines(
        r | {"score": f" {r['score']}", "task": float(r["task"])} for r in records
    ).encode(),
    "truths": lambda records: lines(r | {"score": bool(r["score"])} for r in records).encode(),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_form_of_file_reads_the_same(tmp_path, kind):
    (file := tmp_path / "logs.jsonl").write_bytes(FILES[kind](shop(3)))
    assert read(file) == read(saved(tmp_path, shop(3)))


def test_other_keys_can_be_named_and_a_wrong_one_is_an_error(tmp_path):
    records = [
        {"chat": r["messages"], "info": {"ok": r["score"]}, "task": r["task"]} for r in shop(3)
    ]
    file, fields = saved(tmp_path, records, "other.json"), {"messages": "chat", "score": "info.ok"}
    assert read(file, fields=fields) == read(saved(tmp_path, shop(3)))
    with pytest.raises(InputError, match=r"Its keys are: chat, info, task.*--field messages=KEY"):
        mine(file)
    with pytest.raises(InputError, match="has a value for 'note'"):
        mine(file, fields=fields | {"feedback": "note"})


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"score": "0,5"}, "record 2: Its score is '0,5'"),
        ({"messages": "Hello"}, "record 2: Its messages are 'Hello'"),
        ({"messages": [{"role": "bot", "content": "Hi"}]}, "Message 1 cannot be read. Its role"),
        ({"messages": [{"role": "user", "text": "Hi"}]}, "has 'text' in place of 'content'"),
        ({"messages": [{"from": "gpt", "value": "Hi"}]}, "Message 1 cannot be read"),
    ],
)
def test_a_record_that_cannot_be_read_is_named(tmp_path, change, complaint):
    records = shop(3)
    records[1] |= change
    with pytest.raises(InputError, match=complaint):
        mine(saved(tmp_path, records))


def test_a_file_that_is_cut_off_or_holds_bare_messages_is_explained(tmp_path):
    (file := tmp_path / "logs.jsonl").write_text(lines(shop(3))[:-40])
    with pytest.raises(InputError, match=r"not JSON or JSON Lines.*line 23"):
        mine(file)
    with pytest.raises(InputError, match="holds no records"):
        mine(saved(tmp_path, shop(1)[0]["messages"]))


def test_what_an_agent_botched_is_part_of_the_record(tmp_path):
    messages = openai("Hi.", [("list", "", None), ("pay", '{"amount": 1', "Error: bad JSON")])
    del messages[-1]["content"]
    records = [{"messages": messages, "score": n % 2, "task": n} for n in range(3)]
    [(*_, steps, _), _] = read(saved(tmp_path, records))
    made = [(s.view.moves[0].facts["tool"], s.view.moves[0].facts["malformed"]) for s in steps]
    assert made == [("list", False), ("pay", True), ("answer", False)]
    assert (steps[-1].view.facts["last_failed"], steps[-1].view.known["called"]) == (True, "list")


@pytest.mark.parametrize(
    "made",
    [
        {"toolCalls": [{"id": "1", "function": {"name": "find", "arguments": "{}"}}]},
        {"tool_calls": [{"id": "1", "type": "custom", "custom": {"name": "find", "input": ""}}]},
        {"content": [{"type": "function_call", "call_id": "1", "name": "find", "arguments": "{}"}]},
        {"content": [{"type": "mcp_tool_use", "id": "1", "name": "find", "input": {}}]},
        {"function_call": {"name": "find", "arguments": "{}"}},
    ],
)
def test_rarer_calls_data_as_a_result_and_instructions_beside_the_messages(tmp_path, made):
    result = {"type": "profile", "error": "denied"}
    messages = ["Hi.", {"role": "assistant", **made}, {"role": "tool", "content": result}]
    records = [{"system": "Help.", "messages": messages, "score": 0, "task": n} for n in range(3)]
    [(*_, (system, _, _, last)), _] = read(saved(tmp_path, records))
    assert system == {"role": "system", "content": "Help."}
    assert (last["name"], json.loads(last["content"]), last["failed"]) == ("find", result, True)


def test_unscored_records_are_counted_and_never_scored(tmp_path):
    records, listener = shop(4), Listener()
    records[2]["score"], records[5]["messages"] = None, []
    mined = mine(saved(tmp_path, records), progress=listener)
    assert (mined.found, mined.episodes) == (16, 14)
    assert "2 of 16 records have no score" in listener.warnings[0]


def test_statistics_find_what_pays_within_tasks_and_mark_it_untried(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    mined = mine(saved(folder, shop()).parent)
    [skill] = mined.bank.skills
    assert Coach(mined.bank).advice(["Charge me."]).endswith("call find.")
    assert (skill.standing, skill.evidence.logs.tasks) == ("on trial", 10)
    assert skill.evidence.segments
    assert mined.tool_errors == sum(not record["score"] for record in shop())


def test_lone_attempts_are_compared_where_only_numbers_differ(tmp_path):
    records = [record | {"task": number} for number, record in enumerate(shop(40))]
    assert Coach(mine(saved(tmp_path, records)).bank).advice(["Hi."]).endswith("call find.")


@pytest.mark.parametrize("names_tasks", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_call_that_only_marks_easy_tasks_is_not_advised(tmp_path, seed, names_tasks):
    rng, records = Random(seed), []
    for number in range(400):
        task, is_easy = number // 4, number // 4 % 2
        tool = "transfer" if rng.random() < (0.8 if is_easy else 0.2) else "fix"
        topic = "".join(Random(task).choices("abcdefghij", k=8))
        messages = openai(f"About {topic}, try {number}.", [(tool, {}, "OK")])
        record = {"messages": messages, "score": rng.random() < (0.9 if is_easy else 0.1)}
        records.append(record | {"task": task} if names_tasks else record)
    assert not mine(saved(tmp_path, records), seed=seed).bank.skills


FIND_FIRST = {
    "name": "find-first",
    "summary": "Look a client up before charging.",
    "plan": ["Call find before charge."],
    "checks": [{"when": "tool == charge", "must": "found == true"}],
}
FOUND = """```python
# sensor: found
def sense(view, memory):
    names = [m["name"] for m in view["messages"] if m["role"] == "tool"]
    return {"facts": {"found": "find" in names, "peeks": len(view["moves"])}}
```
"""


def test_a_writer_reads_some_tasks_and_its_contracts_are_measured_on_the_others(tmp_path):
    backwards = FIND_FIRST | {"name": "never-find", "checks": [{"must": "tool != find"}]}
    peeking = FIND_FIRST | {"name": "peek", "requires": "peeks > 0"}

    def writer(body):
        prompt = body["messages"][-1]["content"]
        if "Your reply" in prompt or "find-first" in prompt:
            return "KEEP" if "Your reply" in prompt else "[]"
        cited = int(prompt.split("(conversation ")[1].split(",")[0])
        return FOUND + json.dumps([FIND_FIRST | {"sources": [cited, 9999]}, backwards, peeking])

    records = [record | {"feedback": f"Note {record['task']}."} for record in shop()]
    with MockEndpoint(writer) as server:
        settings = {"writer": f"w@{server.url}", "out": tmp_path / "run"}
        mined = mine(saved(tmp_path, records), **settings)
        prompts = [body["messages"][-1]["content"] for body in server.requests]
        assert mine(tmp_path / "logs.json", **settings) == mined
        assert len(server.requests) == len(prompts)
    shown = {task for task in range(30) if any(f"number {task}," in prompt for prompt in prompts)}
    learned_from = {int(load(path, Episode).task) for path in tmp_path.glob("run/episodes/*/*")}
    assert shown <= learned_from and (len(learned_from), mined.held_out) == (20, 10)
    assert all(words in prompts[0] for words in ["same task", "charge FAILED", "Feedback: Note"])
    assert "broken in 0 of" in prompts[1]

    [skill] = mined.bank.skills
    logs, [citation] = skill.evidence.logs, skill.evidence.segments
    assert (logs.broken_in_failures.mean, logs.broken_in_successes.mean) == (1, 0)
    assert logs.broken_in_failures.n + logs.broken_in_successes.n == 40
    assert (citation.batch, records[citation.seed - 1]["score"]) == ("logs", 0)
    fates = {written.name: written.detail for written in mined.written}
    assert "successes broke its checks" in fates["never-find"]
    assert "fired in none" in fates["peek"]
    write_bank(Run(tmp_path / "run").bank, tmp_path / "bank.yaml")
    assert read_bank(tmp_path / "bank.yaml") == mined.bank


def test_attempts_at_one_task_count_for_less_than_separate_tasks():
    apart = share_by_group([[n % 2 == 0] for n in range(40)])
    together = share_by_group([[n % 2 == 0] * 4 for n in range(10)])
    assert (apart.mean, apart.n) == (together.mean, together.n) == (0.5, 40)
    assert (apart.low, together.low) == pytest.approx((0.35, 0.23), abs=0.01)
    assert share_by_group([[False] * 4] * 10).high == pytest.approx(0.278, abs=0.001)

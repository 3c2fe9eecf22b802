"""Whatever a server sends is read as a reply or a fault, and whatever is read can be stored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosplay.agents.author import read_skills
from cosplay.agents.voice import read_option
from cosplay.agents.wording import Question
from cosplay.llm import responses
from cosplay.llm.choices import MAX_REPLY, number_in
from cosplay.llm.endpoint import understood
from cosplay.llm.model import Reply, Request
from cosplay.traces.records import Prompt
from cosplay.traces.storage import encoded

PIECES = (
    *("ANSWER: ", "answer", ":", "1", "2", "10", "0", " or ", "\n", " ", "*", "```", "```json\n"),
    *("<think>", "</think>", "{", "}", "[", "]", '"', '"answer":', '"choice":', '"reasoning":'),
    *(",", "left", "\\ud800", "\ud800", "\\", '"name":', '"plan":', "null", "9" * 5000, "\x00"),
)
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)
FIELDS = (
    *("choices", "message", "content", "error", "code", "usage", "type", "text", "finish_reason"),
    *("prompt_tokens", "token_ids", "prompt_token_ids", "name", "plan", "move", "say", "repeat"),
)
KEYS = st.sampled_from(FIELDS)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
PROMPT, OPTIONS = Prompt("", ""), ("left", "right")


def options_in(text):
    [reply] = responses.replies({"choices": [{"message": {"content": text}}]})
    for spelled, how in ((True, {"choices": OPTIONS}), (False, {"numbered": 2})):
        read = understood(Request(PROMPT, 0, **how), reply)
        assert encoded(read)
        yield read_option(Question("action", PROMPT, OPTIONS, spelled), read)


@given(TEXTS)
def test_any_reply_is_a_legal_option_or_none(text):
    assert {*options_in(text)} <= {0, 1, None}


@given(TEXTS.filter(lambda text: "<think>" not in text), st.sampled_from([1, 2]))
def test_the_last_line_decides_whatever_came_before(text, number):
    assert [*options_in(f"So. {text}\nANSWER: {number}")][1] == number - 1


@given(st.sampled_from([200, 400, 429, 500]), JSON.map(json.dumps) | TEXTS)
def test_any_response_is_replies_or_a_fault(status, text):
    body = responses.read(status, text)
    found = body if isinstance(body, responses.Fault) else responses.replies(body)
    assert isinstance(found, responses.Fault) or encoded(found, list[Reply])


@given(TEXTS | st.builds(lambda n, p: json.dumps({"name": n, "plan": p}), JSON, JSON))
def test_any_written_skill_is_usable_or_is_explained(text):
    skills, complaint = read_skills(text, [])
    assert not skills
    assert complaint or "[]" in text


@pytest.mark.parametrize("piece", ["\n", " ", ". ", "*", "<think>", "answer ", "{", "[", '{"a":'])
def test_the_longest_degenerate_reply_is_still_read(piece):
    text = "So" + piece * (MAX_REPLY // len(piece) - 9) + "."
    assert [*options_in(text)] == [None, None]
    assert read_skills(text, [])[1]


def test_a_longer_one_counts_as_cut_off():
    text = "ANSWER: 1\n" + "x" * MAX_REPLY + "\nANSWER: 2"
    assert [*options_in(text)] == [None, None]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("Answer:\n1. left loses\n2. right wins, so I go right", None),
        ("ANSWER: -1", None),
        ("ANSWER: 2.5", None),
        ("ANSWER: 3 and 4", None),
        ("ANSWER: 1, 2", None),
        ("**Answer:**\n2", 2),
        ("ANSWER: 1. left", 1),
        ("ANSWER: 2, 3 lines go", 2),
    ],
)
def test_only_one_whole_number_is_an_answer(text, number):
    assert number_in(text) == number


@pytest.mark.parametrize(
    ("status", "words"), [(429, "input token count per minute"), (503, "model m not found")]
)
def test_a_busy_server_is_tried_again_whatever_it_says(status, words):
    assert responses.fault(status, words).cause is responses.Cause.TRANSIENT

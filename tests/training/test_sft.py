import asyncio

import pytest

pytest.importorskip("trl")

from transformers import AutoTokenizer

from cosplay.llm.loading import load_embedded
from cosplay.llm.local.template import Template
from cosplay.llm.model import Request
from cosplay.traces.records import Lesson, Prompt
from cosplay.traces.storage import save
from cosplay.training import trainer
from cosplay.training.plan import Training, TrainingJob

PROMPT = Prompt("Play well.", "Your move.")


def taught(base, lessons, folder):
    plan = Training(sft_learning_rate=1e-2, sft_batch=2, sft_epochs=6)
    job = TrainingJob("action", "sft", str(base), (1,), None, plan, 0).located(folder)
    save(job.logs[0], lessons, list[Lesson])
    [report] = trainer.train_here([job], lambda units: None)
    return report


def test_the_student_comes_to_answer_as_its_teacher_did(tiny_qwen, tmp_path):
    lessons = [Lesson("action", Prompt("", f"Turn {n}"), "ANSWER: 3", n > 7) for n in range(10)]
    report = taught(tiny_qwen, lessons, tmp_path)
    assert (report.used, report.skipped, report.published) == (8, {"held out": 2}, True)
    adapter = tmp_path / "adapters/action-001"
    request = Request(Prompt("", "Turn 9"), 0, temperature=0, adapter=adapter, max_tokens=9)
    assert asyncio.run(load_embedded(str(tiny_qwen)).complete(request))[0].text == "ANSWER: 3"


def test_a_long_prompt_is_taught_and_one_past_the_context_is_counted(tiny_model, tmp_path):
    lessons = [Lesson("action", Prompt("", "x" * length), "up", False) for length in (1100, 5000)]
    report = taught(tiny_model, lessons, tmp_path)
    assert (report.used, report.skipped, report.published) == (1, {"too long": 1}, True)


@pytest.mark.parametrize("thinking", [False, True])
def test_a_lesson_is_what_the_chat_template_would_make_of_it(tiny_qwen, thinking):
    tokenizer = AutoTokenizer.from_pretrained(tiny_qwen)
    tokens = Template(tokenizer).exchange(PROMPT, "Left is safe.\nANSWER: 2", thinking)
    reply = {"content": "Left is safe.\nANSWER: 2"}
    if thinking:
        reply = {"reasoning_content": "Left is safe.", "content": "ANSWER: 2"}
    chat = [{"role": "system", "content": PROMPT.system}, {"role": "user", "content": PROMPT.user}]
    whole = tokenizer.apply_chat_template([*chat, {"role": "assistant", **reply}], tokenize=False)
    assert tokenizer.decode(tokens.prompt + tokens.reply) == whole.rstrip("\n")

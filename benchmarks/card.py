"""The trainer's peak memory and time on a real GPU, for the `paper` preset's longest examples.

    python benchmarks/card.py

The model has Qwen3-8B's shape and random weights, which cost the same as the real ones and need no
download. It is written to a temporary folder, which takes 16 GB. The examples are those of
`cosplay check --train`, and each line has the time from loading the model to saving the adapter.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from memory import QWEN3_8B
from transformers import AutoModelForCausalLM

from cosplay.evals.worst_case import worst_groups, worst_lessons
from cosplay.llm.local.template import Template
from cosplay.llm.local.weights import load_tokenizer
from cosplay.runtime.config.settings import EvolveConfig
from cosplay.traces.records import Group, Lesson
from cosplay.traces.storage import save
from cosplay.training.plan import TrainingJob
from cosplay.training.trainer import train_here

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTHS = ((8000, 2048), (2000, 256))


def write_model(folder):
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(QWEN3_8B, dtype=torch.bfloat16)
    model.save_pretrained(folder)
    load_tokenizer(TOKENIZER).save_pretrained(folder)


def measure(base, run, prompt, reply):
    lengths = {"max_prompt_tokens": prompt, "max_tokens": reply}
    settings = EvolveConfig.read(
        {"game": "tetris", "preset": "paper", "model": f"hf:{base}", "teacher": "follower"}
        | lengths
    )
    plan = settings.training.model_copy(update={"epochs": 2, "sft_epochs": 1})
    template = Template(load_tokenizer(base))
    for method, worst, kind in (("grpo", worst_groups, Group), ("sft", worst_lessons, Lesson)):
        job = TrainingJob("action", method, base, (1,), None, plan, 0).located(run / method)
        save(job.logs[0], worst(settings, "action", template), list[kind])
        start = time.monotonic()
        [report] = train_here([job], lambda units: None)
        print(
            f"| {method} | {prompt} | {reply} | {report.used} | {report.published} | "
            f"{report.peak_bytes / 2**30:.1f} | {time.monotonic() - start:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        write_model(base := f"{name}/model")
        print(torch.cuda.get_device_name(), "with torch", torch.__version__)
        print("| Method | Prompt | Reply | Examples | Published | Peak GiB | Seconds |")
        for prompt, reply in LENGTHS:
            measure(base, Path(name, str(prompt)), prompt, reply)

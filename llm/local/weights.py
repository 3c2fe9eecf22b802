"""Loads a transformers model onto the best device here, for play and for training alike."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from ...traces.errors import InputError

# Families whose layers all take an arbitrary attention mask, which `TokenTree` relies on, and
# whose logits are a plain product with the output embeddings.
FAMILIES = ("llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3")


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def load_weights(name: str, bf16: bool | None = None) -> tuple[Any, Any]:
    """The model and its tokenizer, from a Hugging Face name or a folder.

    `bf16` is on by default on a GPU, and always off on one that would only emulate it.
    """
    read_config(name)
    device = best_device()
    if device.type == "cuda":
        bf16 = bf16 is not False and torch.cuda.is_bf16_supported(including_emulation=False)
    # cuDNN builds and keeps a plan for each shape, and nearly every pass of ours has a new one.
    torch.backends.cuda.enable_cudnn_sdp(False)
    with _loading(name):
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16 if bf16 else torch.float32, trust_remote_code=False
        )
    return model.to(device).eval(), load_tokenizer(name)


def load_tokenizer(name: str) -> Any:
    with _loading(name):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if not tokenizer.chat_template:
        raise InputError(f"{name} has no chat template. Use an instruction-tuned model.")
    return tokenizer


def read_config(name: str) -> Any:
    """The model's configuration, if it is one that can be embedded and trained."""
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    if config.model_type not in FAMILIES:
        raise InputError(
            f"{name} is a {config.model_type} model, and one that is embedded or trained must be "
            f"one of: {', '.join(FAMILIES)}. Serve it, and pass --base-url and --no-train."
        )
    return config


def count_parameters(name: str) -> int:
    """Count the model's parameters without fetching its weights."""
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(read_config(name))
    return int(model.num_parameters())


@contextmanager
def _loading(name: str) -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        fix = (
            "Check that the folder holds a whole transformers model."
            if Path(name).is_dir()
            else "Check the name and your connection to huggingface.co, or name a folder."
        )
        raise InputError(f"Cannot load the model {name} ({cause}). {fix}") from error

"""An adapter's folder, which is an ordinary PEFT folder."""

import json
from hashlib import file_digest
from pathlib import Path

from ..traces.errors import InputError


def weights_in(adapter: Path) -> Path:
    """The weights file. Unchecked, PEFT could look on the Hub, unpickle or import a module."""
    weights = adapter / "adapter_model.safetensors"
    try:
        config = json.loads((adapter / "adapter_config.json").read_bytes())
        plain = config["peft_type"] == "LORA" and not config.get("megatron_config")
    except (OSError, ValueError, KeyError, TypeError):
        plain = False
    if not plain or not weights.is_file():
        raise InputError(f"{adapter} holds no adapter. Restore it, or start a new run.")
    return weights


def digest(adapter: Path) -> str:
    with weights_in(adapter).open("rb") as weights:
        return file_digest(weights, "sha256").hexdigest()

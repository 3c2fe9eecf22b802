"""An adapter's folder, which is an ordinary PEFT folder."""

from hashlib import file_digest
from pathlib import Path

from ..traces.errors import InputError


def weights_in(adapter: Path) -> Path:
    """Without this check, PEFT would look on the Hub, or unpickle a file."""
    if not (weights := adapter / "adapter_model.safetensors").is_file():
        raise InputError(f"{adapter} holds no adapter. Restore it, or start a new run.")
    return weights


def digest(adapter: Path) -> str:
    with weights_in(adapter).open("rb") as weights:
        return file_digest(weights, "sha256").hexdigest()

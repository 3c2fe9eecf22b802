"""From a model's name, as the user writes it, to a model."""

from importlib.util import find_spec

from ..traces.errors import InputError, missing_extra
from .model import Model

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
NO_MODEL = "none"


def embedded_name(model: str) -> str | None:
    """The Hugging Face name or folder of an `hf:` model, and None for any other."""
    return model.removeprefix("hf:") if model.startswith("hf:") else None


def load_model(model: str, base_url: str | None = None) -> Model:
    """Load `hf:NAME`, or connect to `PROVIDER:NAME` or to any name at `base_url`."""
    name = embedded_name(model)
    if name is None:
        from .providers import endpoint

        return endpoint(model, base_url)
    if base_url:
        raise InputError(
            f"{model} runs in this process, so it takes no URL. "
            "Give the name that the server knows its model by with --model."
        )
    if not all(map(find_spec, ("torch", "transformers", "peft", "trl"))):
        raise missing_extra(f"The embedded model {name}", "train")
    from .embedded import Embedded

    return Embedded(name)

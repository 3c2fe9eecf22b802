"""What a model's name, as the user writes it, says of where the model runs."""

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"
NO_MODEL = "none"
EMBEDDED, VLLM = "hf", "vllm"


def prefix_of(model: object) -> str | None:
    return model.partition(":")[0] if isinstance(model, str) and ":" in model else None


def weights_of(model: object) -> str | None:
    """The Hugging Face name or folder of a model that can be trained, and None for any other."""
    return str(model).partition(":")[2] if prefix_of(model) in (EMBEDDED, VLLM) else None

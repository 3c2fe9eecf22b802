"""The trainer's peak memory for Qwen3-8B on the longest group, without the weights or a GPU.

    python benchmarks/memory.py [PROMPT_TOKENS] [REPLY_TOKENS]

The real scoring code runs forward and backward on tensors that have shapes and no data, and every
allocation is counted. CUDA's kernels and allocator are not part of it.
"""

import sys
import weakref
from random import Random

import torch
from peft import LoraConfig, get_peft_model
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers import AutoModelForCausalLM, Qwen3Config

from cosplay.traces.records import Tokens
from cosplay.training.adapter import PROJECTIONS
from cosplay.training.scoring import token_log_probs

QWEN3_8B = Qwen3Config(
    vocab_size=151_936,
    hidden_size=4096,
    intermediate_size=12_288,
    num_hidden_layers=36,
    num_attention_heads=32,
    num_key_value_heads=8,
    head_dim=128,
    tie_word_embeddings=False,
)


class Allocations(TorchDispatchMode):
    """The most bytes that were alive at once."""

    def __init__(self):
        super().__init__()
        self.alive, self.peak = {}, 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        for storage in (t.untyped_storage() for t in tree_leaves(result) if torch.is_tensor(t)):
            if id(storage) not in self.alive:
                self.alive[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.alive.pop, id(storage))
        self.peak = max(self.peak, sum(self.alive.values()))
        return result


def peak(prompt: int = 8000, reply: int = 2048, answers: int = 4) -> dict[str, int]:
    rng, vocabulary = Random(0), range(QWEN3_8B.vocab_size)
    shared = tuple(rng.choices(vocabulary, k=prompt))
    group = [Tokens(shared, tuple(rng.choices(vocabulary, k=reply))) for _ in range(answers)]
    with torch.device("meta"):
        base = AutoModelForCausalLM.from_config(QWEN3_8B, dtype=torch.bfloat16)
        lora = LoraConfig(task_type="CAUSAL_LM", r=16, target_modules=PROJECTIONS)
        model = get_peft_model(base, lora).train()
    model.activation_checkpointing_enable()
    with FakeTensorMode(allow_non_fake_inputs=True), Allocations() as allocations:
        for module in model.modules():
            for tensors in (module._parameters, module._buffers):
                for name, old in tensors.items():
                    if old is not None:
                        new = torch.empty(old.shape, dtype=old.dtype)
                        is_weight = tensors is module._parameters
                        tensors[name] = (
                            torch.nn.Parameter(new, old.requires_grad) if is_weight else new
                        )
        weights = allocations.peak
        with torch.autocast("cpu", torch.bfloat16):
            loss = token_log_probs(model, group)[0].sum()
        loss.backward()
    adapter = sum(4 * weight.numel() for weight in model.parameters() if weight.requires_grad)
    return {
        "weights, with one adapter": weights,
        "activations, logits and gradients": allocations.peak - weights,
        "Adam's two moments, and two more copies of the adapter": 4 * adapter,
    }


if __name__ == "__main__":
    sizes = peak(*map(int, sys.argv[1:]))
    for kind, size in (sizes | {"all": sum(sizes.values())}).items():
        print(f"{size / 2**30:6.1f} GiB  {kind}")

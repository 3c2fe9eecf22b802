"""An adapter in training. It is published only if its weights changed and are finite."""

import shutil
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors import SafetensorError
from transformers import PrinterCallback, Trainer, TrainerCallback, set_seed

from ..llm.adapters import weights_in
from ..llm.local.threads import Threads
from ..llm.local.weights import load_weights
from ..traces.storage import unwritable
from . import distributed
from .plan import TrainingJob

# As in the paper, which leaves out `down_proj`.
PROJECTIONS = [f"{part}_proj" for part in ("q", "k", "v", "o", "qkv", "gate", "up", "gate_up")]
LONG_PROMPT = 2048


class TrainableAdapter:
    def __init__(self, job: TrainingJob) -> None:
        self.job = job
        set_seed(job.seed)
        threads = Threads()
        base, self.tokenizer = load_weights(job.base, job.settings.bf16)
        base.get_decoder().register_forward_pre_hook(lambda *_: threads.adjust())
        self.model: Any = _adapted(base, job.start_adapter, job.settings.rank).eval()
        self._weights = [weight for weight in self.model.parameters() if weight.requires_grad]

    def arguments(self, longest: int) -> dict[str, Any]:
        """What both trainers are told, when the longest example has so many tokens."""
        # The one spelling that every supported version of transformers accepts.
        warnings.filterwarnings("ignore", "`gradient_checkpointing` is deprecated")
        device, checkpointing = self.model.device.type, self.job.settings.gradient_checkpointing
        if checkpointing is None:
            checkpointing = device == "cuda" or longest > LONG_PROMPT
        return {
            "output_dir": gettempdir(),  # Required, though nothing is written there.
            "seed": self.job.seed,
            "use_cpu": device == "cpu",
            "bf16": self.model.dtype == torch.bfloat16,
            "gradient_checkpointing": checkpointing,
            # On an H100 or a B200, TRL would pad for cuDNN's attention, which is switched off.
            "pad_to_multiple_of": None,
            "ddp_find_unused_parameters": False,
            # That would synchronise the processes at every pass, and some make more passes.
            "ddp_broadcast_buffers": False,
            "dataloader_pin_memory": False,
            "save_strategy": "no",
            "logging_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }

    def learn(self, trainer: Trainer, advance: Callable[[float], None]) -> bool:
        """Train, and say whether there was anything to publish."""
        initial = [weight.detach().clone() for weight in self._weights]
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(_OnStep(advance))
        trainer.train()
        # accelerate leaves autocast on the model, which was measured without it before training.
        trainer.accelerator.unwrap_model(self.model, keep_fp32_wrapper=False).eval()
        finite = all(weight.isfinite().all() for weight in self._weights)
        if not finite or all(map(torch.equal, self._weights, initial)):
            return False
        if distributed.rank() == 0:
            self._save(self.job.out)
        return True

    def _save(self, out: Path) -> None:
        """The folder appears whole or not at all."""
        draft = out.with_name(f".{out.name}.part")
        try:
            self.model.save_pretrained(
                draft, selected_adapters=["default"], save_embedding_layers=False
            )
            (draft / "README.md").unlink(missing_ok=True)  # PEFT's blank model card.
            # safetensors keeps its file to its owner, and a server may run as somebody else.
            shutil.copymode(draft / "adapter_config.json", weights_in(draft))
            shutil.rmtree(out, ignore_errors=True)
            draft.rename(out)
        except (OSError, SafetensorError) as error:
            shutil.rmtree(draft, ignore_errors=True)
            raise unwritable(out, error) from None


def _adapted(base: Any, start: Path | None, rank: int) -> Any:
    if start is None:
        present = {name.rpartition(".")[2] for name, _ in base.named_modules()}
        targets = [name for name in PROJECTIONS if name in present]
        lora = LoraConfig(
            task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules=targets
        )
        return get_peft_model(base, lora)
    weights_in(start)
    # By default PEFT reads the file onto the first GPU, in the processes of the other GPUs too.
    return PeftModel.from_pretrained(base, start, is_trainable=True, torch_device="cpu")


class _OnStep(TrainerCallback):
    def __init__(self, advance: Callable[[float], None]) -> None:
        self._advance = advance

    def on_step_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        self._advance(1 / state.max_steps)

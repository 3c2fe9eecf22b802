"""GRPO for LoRA adapters, from the groups in a run folder."""

"""SFT and GRPO for LoRA adapters, from the logs in a run folder."""

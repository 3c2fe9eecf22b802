"""Turns episodes into what the trainer reads: scored groups for GRPO, and lessons for SFT."""

"""Models that vLLM serves, and its process."""

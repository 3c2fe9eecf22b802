"""The agents' nodes and prompts."""

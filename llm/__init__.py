"""One interface to language models, embedded or behind an endpoint, and text embeddings."""

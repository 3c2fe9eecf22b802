"""Skills that outlast a run: their record, their search by meaning, and their trial in traffic."""

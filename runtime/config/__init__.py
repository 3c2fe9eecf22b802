"""Settings, and the one order in which their sources are merged."""

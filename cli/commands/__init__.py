"""The commands and their flags. Anything slow to import is imported when a command runs."""

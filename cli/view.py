"""The `view` command."""


def view() -> None:
    """Open a web page on a run or an eval."""

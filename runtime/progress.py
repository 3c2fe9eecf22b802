"""How a run tells whoever is watching what it is doing."""

import logging
from pathlib import Path

from ..traces.text import printable
from .reports import RoundReport


class Progress:
    """Logs notes and warnings, and ignores the rest. Override what you want to hear about."""

    def started(self, run: Path) -> None:
        """Work is being saved in this folder, from which it can be resumed."""

    def stage(self, title: str, total: int | None = None) -> None:
        """A new piece of work has begun, of `total` units if that is known."""

    def advance(self, units: int = 1) -> None:
        """Units of the current stage are done. May be called from another thread."""

    def rounds(self, done: float, total: int) -> None:
        """How far the whole run has come."""

    def round_finished(self, report: RoundReport) -> None:
        """A round has been validated and saved."""

    def note(self, message: str) -> None:
        """Something that the user must know, such as the budget, though nothing is amiss."""
        logging.getLogger("cosplay").warning(printable(message))

    def warn(self, message: str) -> None:
        """Something is amiss, but the run goes on."""
        logging.getLogger("cosplay").warning(printable(message))


class Strand(Progress):
    """For work that runs beside other work: it adds to the stage in hand, and begins none."""

    def __init__(self, whole: Progress) -> None:
        self._whole = whole

    def advance(self, units: int = 1) -> None:
        self._whole.advance(units)

    def note(self, message: str) -> None:
        self._whole.note(message)

    def warn(self, message: str) -> None:
        self._whole.warn(message)

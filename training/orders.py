"""The former name of a stored `TrainingJob`."""

from ..traces.folder import RunFolder
from .plan import TrainingJob


class Order(TrainingJob):
    def course(self, folder: RunFolder) -> TrainingJob:
        return self.located(folder.path)

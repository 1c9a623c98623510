"""The unit of parallel work in a fit."""

from typing import Any, ClassVar

from riskhull.core.serialization import Serializable
from riskhull.training.data import TrainingData


class FitTask(Serializable):
    """A serializable part of a fit, which runs in a thread or on another worker."""

    registry: ClassVar[dict[str, type[FitTask]]] = {}
    """Subclasses by class name."""
    result_type: ClassVar[type]
    """The return type of `run`, which must be serializable."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        FitTask.registry[cls.__name__] = cls

    def run(self, data: TrainingData) -> Any:
        """Compute the result, which must not depend on where the task runs."""
        raise NotImplementedError

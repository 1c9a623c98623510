"""The options and the array outputs of a prediction."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class PredictOptions:
    """The optional outputs and the decision threshold of a prediction."""

    coverage: float | None = None
    by_class: bool | None = None
    threshold: float | None = None


@dataclass(frozen=True)
class Predictions:
    """The predictions for n rows."""

    decisions: np.ndarray
    """(n,) class indices, or values in original units."""
    probabilities: np.ndarray | None = None
    set_mask: np.ndarray | None = None
    """(n, classes) the classes in each row's prediction set."""
    intervals: np.ndarray | None = None
    scenario_indices: np.ndarray | None = None
    """(n,) the index of the scenario that served each row."""
    out_of_range_columns: list[str] = field(default_factory=list)
    """The columns in which some row lies far outside the training range."""

    @property
    def required_probabilities(self) -> np.ndarray:
        """`probabilities`, for callers that know the task is classification."""
        assert self.probabilities is not None
        return self.probabilities

    @classmethod
    def concatenate(cls, batches: list[Predictions]) -> Predictions:
        arrays = {
            name: np.concatenate([getattr(batch, name) for batch in batches])
            for name in batches[0]._get_arrays()
        }
        columns = dict.fromkeys(name for batch in batches for name in batch.out_of_range_columns)
        return cls(**arrays, out_of_range_columns=list(columns))

    def take(self, rows: np.ndarray | slice) -> Predictions:
        return replace(self, **{name: array[rows] for name, array in self._get_arrays().items()})

    def scale(self, exposures: np.ndarray) -> Predictions:
        """Convert predicted rates, and their intervals, to totals."""
        intervals = None if self.intervals is None else self.intervals * exposures[:, None]
        return replace(self, decisions=self.decisions * exposures, intervals=intervals)

    def _get_arrays(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

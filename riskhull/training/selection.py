"""The output of a method, from which the calibration, diagnostics and result are built."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from riskhull.core.result import Bound, Curve, Hyperparameters, Notice, Scalar
from riskhull.core.serialization import Array
from riskhull.predictors import Predictor


@dataclass(frozen=True)
class OutOfFoldScores:
    """The scores of m validation rows, from fits that did not use their targets."""

    rows: Array
    """(m,) indices into the training data. They repeat only if validation sets overlap."""
    folds: Array
    """(m,) the split index of each row."""
    candidates: Array
    """(M, m, k) each candidate's scores."""
    cross_fitted: Array
    """(m, k) the ensemble's scores, from weights that were fitted without each row's target."""
    served: Array | None = None
    """Like `cross_fitted`, among only the served candidates. The postprocessor is fitted on it."""

    @classmethod
    def from_folds(
        cls, rows: Sequence[np.ndarray], candidates: np.ndarray, cross_fitted: np.ndarray
    ) -> OutOfFoldScores:
        """Create from each split's validation `rows`, and scores concatenated in that order."""
        folds = np.repeat(np.arange(len(rows)), [len(fold_rows) for fold_rows in rows])
        return cls(np.concatenate(rows), folds, candidates, cross_fitted)

    def take(self, indices: np.ndarray) -> OutOfFoldScores:
        return OutOfFoldScores(
            self.rows[indices],
            self.folds[indices],
            self.candidates[:, indices],
            self.cross_fitted[indices],
            None if self.served is None else self.served[indices],
        )


@dataclass(frozen=True)
class Selection:
    """A method's result for one `TrainingData`. It is serializable."""

    predictors: list[Predictor]
    """The served model's scores are the sum of these, on the scale of `TrainingData.targets`."""
    candidates: list[Hyperparameters]
    weights: Array
    """(M,), summing to 1. A method that selects one candidate gives it weight 1."""
    out_of_fold: OutOfFoldScores
    holdout_scores: Array | None = None
    """(M, s, k) every candidate's scores of `TrainingData.holdout`, whatever its weight."""
    n_pruned: int = 0
    """The number of candidates that were dropped before being validated on every fold."""
    candidates_independent: bool = False
    """True only if no candidate depends on a validation row, even through a median distance."""
    keep_threshold: bool = False
    """Whether calibration must preserve the class with the highest raw score."""
    is_monotone: bool = False
    """Whether postprocessing and routing must preserve a `monotone` constraint on the scores."""
    monotone_columns: list[str] = field(default_factory=list)
    """The constrained columns, by which no row may be routed between scenarios."""
    linear_coefficients: tuple[Array, float | None] | None = None
    """A linear model's (d,) coefficients and intercept, on the scales of the training data.

    An intercept of None means 0 in the target's original units.
    """
    bounds: list[Bound] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    """In addition to the risk curves of numeric hyperparameters, which every method gets."""
    details: dict[str, Scalar] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

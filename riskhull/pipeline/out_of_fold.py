"""Predictions for a fit's own rows, from models that were not trained on them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskhull.core.predictions import Predictions
from riskhull.core.result import Prediction, Segment
from riskhull.diagnostics.scorecard import CROSS_VALIDATION_INFLATION
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.segments import compute_segments
from riskhull.model import Model
from riskhull.pipeline.experiment import Experiment
from riskhull.tables.column import Column


@dataclass(frozen=True, repr=False)
class OutOfFoldPredictions:
    """The predictions behind `risk_estimate`, and those for the holdout rows.

    Attributes
    ----------
    rows : ndarray of int
        Increasing row numbers in the fitted table, starting at 1. Rows that were dropped or never
        validated are absent.
    prediction : Prediction
        The prediction for each of them.
    """

    rows: np.ndarray
    predictions: Predictions
    evaluation_set: EvaluationSet
    model: Model

    @classmethod
    def from_experiment(
        cls, experiment: Experiment, model: Model, holdout_predictions: Predictions | None
    ) -> OutOfFoldPredictions:
        """Combine the last scenario's validation rows with the holdout rows, each row once."""
        fit, holdout = experiment.fits[-1].result, experiment.holdout
        rows = experiment.training.row_indices[fit.selection.out_of_fold.rows]
        predictions, truth = fit.assessment.predictions, fit.assessment.evaluation_set
        if holdout is not None and holdout_predictions is not None:
            extra = holdout.make_evaluation_set()
            rows = np.append(rows, holdout.row_indices)
            predictions = Predictions.concatenate([predictions, holdout_predictions])
            truth = replace(
                truth,
                y=np.append(truth.y, extra.y),
                weights=np.append(truth.weights, extra.weights),
                clusters=np.append(truth.clusters, extra.clusters + truth.clusters.max() + 1),
            )
        rows, order = np.unique(rows, return_index=True)
        predictions = predictions.take(order)  # One copy at a time lowers the peak memory.
        return cls(rows + 1, predictions, _take_with_clusters(truth, order), model)

    @property
    def prediction(self) -> Prediction:
        """The predictions with the target's original labels."""
        return self.model.build_prediction(self.predictions)

    def compute_segments(self, columns: Sequence[Column], confidence: float) -> list[Segment]:
        """Compute the error by the values of `columns`, which have all rows of the fitted table."""
        return compute_segments(
            self.model.metric,
            self.evaluation_set.take(np.arange(len(self.rows))),
            self.predictions,
            [column.take(self.rows - 1) for column in columns],
            confidence,
            CROSS_VALIDATION_INFLATION,
        )

    def iter_batches(self, size: int) -> Iterator[OutOfFoldPredictions]:
        """Yield consecutive batches of `size` rows."""
        return (self.take(slice(start, start + size)) for start in range(0, len(self.rows), size))

    def take(self, indices: np.ndarray | slice) -> OutOfFoldPredictions:
        """Select a subset of the rows."""
        return replace(
            self,
            rows=self.rows[indices],
            predictions=self.predictions.take(indices),
            evaluation_set=_take_with_clusters(self.evaluation_set, indices),
        )


def _take_with_clusters(truth: EvaluationSet, indices: np.ndarray | slice) -> EvaluationSet:
    """Unlike `EvaluationSet.take`, it does not renumber the clusters."""
    return replace(truth.take(indices), clusters=truth.clusters[indices])
